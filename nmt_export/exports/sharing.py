"""Variants of one model share their weights on disk, yet each can be copied alone."""

from __future__ import annotations

import os
import shutil


def share(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> None:
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)

"""Text files in and out."""

from __future__ import annotations

import contextlib
import os
import uuid
from pathlib import Path
from typing import Iterator, TextIO

from .limits import MAX_ROW_BYTES


def open_text(file: str | int) -> TextIO:
    """Lines end at LF alone, as for `wc` and `paste`; bytes that are not UTF-8 stay detectable."""
    closes = not isinstance(file, int)
    return open(file, encoding="utf-8-sig", errors="surrogateescape", newline="\n", closefd=closes)


def read_lines(file: TextIO) -> Iterator[str]:
    """Lines without their ends. One that is far too long to translate is never held whole."""
    most = MAX_ROW_BYTES + 3
    for number, line in enumerate(iter(lambda: file.readline(most), "")):
        rest = line
        while len(rest) == most and not rest.endswith("\n"):
            rest = file.readline(most)
        # A stray CR must not shift a corpus, so CR ends lines only in a file that has no LF.
        has_no_lf = number == 0 and len(line) < most and not line.endswith("\n")
        yield from line.rstrip("\r\n").split("\r" if has_no_lf else "\n")


def is_text(line: str) -> bool:
    """False for bytes that are not UTF-8, and for the NULs of UTF-16."""
    return "\0" not in line and line.encode("utf-8", "replace").decode() == line


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a file that takes the place of `path` only once it is complete."""
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
            yield file
        if path.exists():
            partial.chmod(path.stat().st_mode)
        os.replace(partial, path)
    finally:
        if partial.exists():
            partial.unlink()

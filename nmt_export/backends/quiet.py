"""For processes of our own: import TensorFlow quickly, and without its start-up chatter."""

from __future__ import annotations

import gc
import logging
import os
import warnings
from pathlib import Path

from ..exports.flags import SAVED_MODEL
from ..exports.manifest import Manifest


def import_engine_quietly(version_dir: Path) -> None:
    """Call before opening an export. Only TensorFlow has anything to silence."""
    if Manifest.read(version_dir).format == SAVED_MODEL:
        import_tensorflow_quietly()


def import_tensorflow_quietly() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.simplefilter("ignore")
    # Some lines are written before TensorFlow has read its log level.
    stderr = os.dup(2)
    gc.disable()  # collecting among the import's objects, now and at exit, would take a second
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        from .tensorflow import compat  # noqa: F401
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        gc.freeze()
        gc.enable()
    logging.getLogger("tensorflow").setLevel(logging.CRITICAL)

"""For processes of our own: keep TensorFlow's start-up chatter off the terminal."""

from __future__ import annotations

import logging
import os
import warnings


def import_tensorflow_quietly() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.simplefilter("ignore")
    # Some lines are written before TensorFlow has read its log level.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        from . import tfcompat  # noqa: F401
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    logging.getLogger("tensorflow").setLevel(logging.CRITICAL)

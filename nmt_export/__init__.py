"""Export tensorflow/nmt checkpoints as SavedModels that return the trainer's exact beams.

Importing this package does not import TensorFlow; the functions that need it do.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from .errors import (
    LoadError,
    ModelError,
    NmtExportError,
    OptionError,
    PublishError,
    ServerError,
    VerificationError,
)
from .runtime.results import Beam, Score, Translation
from .version import __version__

if TYPE_CHECKING:
    from .runtime.local import LocalTranslator
    from .runtime.remote import RemoteTranslator

__all__ = [
    "Beam",
    "LoadError",
    "ModelError",
    "NmtExportError",
    "OptionError",
    "PublishError",
    "Score",
    "ServerError",
    "Translation",
    "VerificationError",
    "__version__",
    "connect",
    "export",
    "load",
]


def export(
    model_dir_or_hparams: Any = None, export_path: str | os.PathLike[str] | None = None, **flags: Any
) -> str:
    """Write a new, verified version of a model and return its directory.

    Args:
        model_dir_or_hparams: a training directory, or a trainer's live HParams object or dict.
        export_path: the base that holds the versions; by default `export` in the training directory.
        **flags: the command line's flags, such as `beam_width=10`, `ckpt="best_bleu"`,
            `keep_versions=3` or `model_creator=MyModel`.

    Raises:
        NmtExportError: with the cause and the remedy. Nothing has then been published.
    """
    from . import exporter

    return str(exporter.export(model_dir_or_hparams, export_path, flags))


def load(export: str | os.PathLike[str]) -> LocalTranslator:
    """Open a version directory, or the newest version of a base, in this process."""
    from .runtime.local import LocalTranslator

    return LocalTranslator(export)


def connect(url: str, timeout: float = 60.0) -> RemoteTranslator:
    """A client of a served export, such as `http://localhost:8501/v1/models/nmt`.

    It has the methods of what `load` returns, and needs no TensorFlow. `timeout` is in seconds.
    """
    from .runtime.remote import RemoteTranslator

    return RemoteTranslator(url, timeout)

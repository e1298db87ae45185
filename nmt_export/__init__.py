"""Export tensorflow/nmt checkpoints as SavedModels that return the trainer's exact beams.

Importing this package does not import TensorFlow; the functions that need it do.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from .backends.missing import require_full_project
from .errors import (
    EngineError,
    LoadError,
    ModelError,
    NmtExportError,
    OptionError,
    PublishError,
    ServerError,
    VerificationError,
)
from .runtime.glossary import Glossary
from .runtime.results import Beam, Score, Translation
from .version import __version__

if TYPE_CHECKING:
    from .runtime.local import LocalTranslator
    from .runtime.remote import RemoteTranslator
    from .sweeping.results import SweepResult

__all__ = [
    "Beam",
    "EngineError",
    "Glossary",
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
    "sweep",
    "sweep_results",
]


def export(
    model_dir_or_hparams: Any = None,
    export_path: str | os.PathLike[str] | None = None,
    **flags: Any,
) -> str:
    """Write a new, verified version of a model and return its directory.

    Args:
        model_dir_or_hparams: a training directory, or a trainer's live HParams object or dict.
        export_path: the base of the versions; by default `export` in the training directory.
        **flags: the command line's flags, such as `beam_width=10`, `ckpt="best_bleu"`,
            `keep_versions=3` or `model_creator=MyModel`.

    Raises:
        NmtExportError: with the cause and the remedy. Nothing has then been published.
    """
    require_full_project("exporting", "sacremoses")
    from .exports import exporter

    return str(exporter.export(model_dir_or_hparams, export_path, flags))


def load(export: str | os.PathLike[str], threads: int | None = None) -> LocalTranslator:
    """Open a version directory, or the newest version of a base, in this process.

    It runs on `threads` threads; by default one for each core that the process may use.
    """
    from .runtime.local import LocalTranslator

    return LocalTranslator(export, threads)


def sweep(
    runs_dir: str | os.PathLike[str], export_path: str | os.PathLike[str], **flags: Any
) -> SweepResult:
    """Export every training directory below `runs_dir`, once for each combination of options.

    Args:
        **flags: those of the `sweep` command. Checkpoints, decoding options and formats may be
            lists, as in `beam_width=[2, 5]`. `inference_input_file` and `inference_ref_file` rank
            the exports.

    A run that cannot be exported does not raise; it is listed in the result's `failures`.
    """
    require_full_project("a sweep", "plotly")
    from .sweeping.driver import run_sweep

    return run_sweep(runs_dir, export_path, **flags)


def sweep_results(export_path: str | os.PathLike[str]) -> SweepResult:
    """What the latest sweep into `export_path` returned, whichever release made it."""
    from .sweeping.results import SweepResult

    return SweepResult.read(export_path)


def connect(url: str, timeout: float = 60.0, retries: int = 5) -> RemoteTranslator:
    """A client of a served export, such as `http://localhost:8501/v1/models/nmt`.

    It has the methods of what `load` returns, and needs no TensorFlow. `timeout` is in seconds.
    A request is sent up to `retries` more times while the server is busy or out of reach.
    """
    from .runtime.remote import RemoteTranslator

    return RemoteTranslator(url, timeout, retries)

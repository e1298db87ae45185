"""An export that is ready to be called, whatever engine runs it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from typing_extensions import Protocol

from ..errors import OptionError
from ..options import Decoding
from .flags import ONNX
from .manifest import Manifest

if TYPE_CHECKING:
    from numpy import ndarray


class OpenExport(Protocol):
    """Several threads may call it at once."""

    manifest: Manifest

    def call(
        self,
        signature: str,
        inputs: Mapping[str, Any],
        outputs: Sequence[str] | None = None,
        decoding: Decoding | None = None,
        best_only: bool = False,
    ) -> dict[str, ndarray]:
        """A signature's outputs, whose strings are `str`.

        Args:
            inputs: arrays or lists of `str` or `bytes`.
            outputs: all of the signature's by default. `contract.STEPS` and
                `contract.TOKEN_COUNTS` may be among them.
            decoding: options in place of the export's own.
            best_only: the caller will ignore all beams but the first.

        Raises:
            OptionError: if the inputs do not fit the signature.
            EngineError: if the engine fails.
        """

    def close(self) -> None: ...


def open_export(version_dir: Path, threads: int | None = None) -> OpenExport:
    """`threads` is by default the number of cores that this process may use."""
    manifest = Manifest.read(version_dir)
    check_threads(threads)
    if manifest.format == ONNX:
        from ..backends.onnx.opened import OnnxExport

        return OnnxExport(version_dir, manifest, threads or usable_cores())
    from ..backends.tensorflow.servable import SavedExport

    return SavedExport.open(version_dir, manifest, threads or usable_cores())


def check_threads(threads: int | None) -> None:
    if threads is not None and not (isinstance(threads, int) and 0 < threads <= 1024):
        raise OptionError(f"--threads is {threads!r}; pass a whole number from 1 to 1024.")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

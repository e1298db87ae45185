"""The variables in a checkpoint's .index and .data files."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from ..backends.tensorflow.compat import literal_prefix, tf
from ..errors import ModelError
from . import checkpoints, slices
from .variables import Shape

# What TensorFlow's reader raises for a damaged file depends on the version and the damage.
_READ_ERRORS = (tf.errors.OpError, OSError, RuntimeError, IndexError, ValueError)


class Bundle:
    def __init__(self, prefix: Path, reader: Any) -> None:
        self.prefix = prefix
        self._reader = reader
        self.shapes: dict[str, Shape] = {
            name: tuple(shape) for name, shape in reader.get_variable_to_shape_map().items()
        }
        self._partitions = slices.count(Path(f"{prefix}.index").read_bytes())

    def read(self, name: str) -> np.ndarray:
        with _explained(self.prefix):
            return np.asarray(self._reader.get_tensor(name))

    def partitions(self, name: str) -> int:
        return self._partitions.get(name, 1)


@contextlib.contextmanager
def open_bundle(prefix: Path) -> Iterator[Bundle]:
    with contextlib.ExitStack() as stack:
        with _explained(prefix):
            reader = tf.train.NewCheckpointReader(stack.enter_context(literal_prefix(prefix)))
            bundle = Bundle(prefix, reader)
        yield bundle


@contextlib.contextmanager
def _explained(prefix: Path) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        files = (
            [file.name for file in checkpoints.files_of(prefix)] if prefix.parent.is_dir() else []
        )
        if f"{prefix.name}.index" not in files or not any(".data-" in name for name in files):
            raise ModelError(
                f"the .index or .data file of {prefix} is missing. A running trainer deletes old "
                "checkpoints: run again, or copy all of the checkpoint's files."
            ) from error
        detail = str(getattr(error, "message", error)).splitlines()[0]
        raise ModelError(
            f"the checkpoint {prefix} is truncated or damaged ({detail}). "
            "Copy it again, or choose another with --ckpt."
        ) from error

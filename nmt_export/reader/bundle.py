"""The variables in a checkpoint's .index and .data files."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from ..backends.tensorflow.compat import literal_prefix, tf
from ..errors import ModelError
from . import checkpoints, names, slices

# What TensorFlow's reader raises for a damaged file depends on the version and the damage.
_READ_ERRORS = (tf.errors.OpError, OSError, RuntimeError, IndexError, ValueError)


class Bundle:
    """A checkpoint's weights, under tensorflow/nmt's names for them if it `renames`."""

    def __init__(self, prefix: Path, reader: Any, renames: bool) -> None:
        self.prefix = prefix
        self.renames = renames
        self._reader = reader
        stored = {name: tuple(shape) for name, shape in reader.get_variable_to_shape_map().items()}
        names.refuse_other_kinds(stored)
        integers = [n for n, kind in reader.get_variable_to_dtype_map().items() if kind.is_integer]
        self.training_state = {n for n in stored if names.is_training_state(n, stored, integers)}
        weights = sorted(stored.keys() - self.training_state)
        self._stored_as = names.by_stock_name(weights) if renames else {n: n for n in weights}
        self.shapes = {name: stored[stored_as] for name, stored_as in self._stored_as.items()}
        self._partitions = slices.count(Path(f"{prefix}.index").read_bytes())

    def read(self, name: str) -> np.ndarray:
        with _explained(self.prefix):
            return np.asarray(self._reader.get_tensor(self._stored_as[name]))

    def partitions(self, name: str) -> int:
        return self._partitions.get(self._stored_as[name], 1)


@contextlib.contextmanager
def open_bundle(prefix: Path, renames: bool = True) -> Iterator[Bundle]:
    with contextlib.ExitStack() as stack:
        with _explained(prefix):
            reader = tf.train.NewCheckpointReader(stack.enter_context(literal_prefix(prefix)))
            bundle = Bundle(prefix, reader, renames)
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

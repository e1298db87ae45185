"""Embedding matrices in vocabulary order, however the trainer stored them."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import numpy as np

from ..errors import ModelError, listing
from ..text.files import read_lines


def in_vocabulary_order(matrix: np.ndarray, partitions: int) -> np.ndarray:
    """Undo partitioning, which keeps id `i` in partition `i % partitions`."""
    if partitions == 1:
        return matrix
    ids_as_stored = np.argsort(np.arange(len(matrix)) % partitions, kind="stable")
    return matrix[np.argsort(ids_as_stored)]


def with_pretrained(
    trained: np.ndarray, words: Sequence[str], candidates: Sequence[Path]
) -> np.ndarray:
    """The checkpoint's few rows, then the rest from the one text file that fits."""
    fitting: dict[Path, np.ndarray] = {}
    faults = []
    for path in candidates:
        try:
            rows = _read(path, words[len(trained) :], trained.shape[1])
        except (ModelError, OSError, ValueError) as error:
            faults.append(f"{path}: {str(error).rstrip('.')}.")
            continue
        if not any(np.array_equal(rows, other) for other in fitting.values()):
            fitting[path] = rows
    if len(fitting) != 1:
        cause = f"{listing(fitting)} differ and fit equally" if fitting else "no file fits"
        remedy = "Name the files used in training with --embed_prefix."
        head = f"the model needs its pretrained embedding file, but {cause}."
        raise ModelError("\n".join([head, *faults, remedy]))
    return np.vstack([trained, *fitting.values()])


def _read(path: Path, words: Sequence[str], width: int) -> np.ndarray:
    wanted, vectors = set(words), {}
    for number, line in enumerate(read_lines(path)):
        word, _, rest = line.rstrip().partition(" ")
        is_word2vec_header = number == 0 and " " not in rest
        if word in wanted and not is_word2vec_header and rest.count(" ") == width - 1:
            vectors[word] = np.array(rest.split(" "), np.float32)
    missing = [word for word in words if word not in vectors]
    if missing:
        raise ModelError(f"it has no vector of {width} numbers for {listing(missing)}")
    rows = np.array([vectors[word] for word in words], np.float32).reshape(-1, width)
    if not np.isfinite(rows).all():
        raise ModelError("it holds NaN or infinite values")
    return rows

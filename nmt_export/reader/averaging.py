"""The weights of one checkpoint, or the mean of several."""

from __future__ import annotations

import contextlib
from typing import Sequence

import numpy as np

from ..errors import ModelError, listing
from .bundle import Bundle, open_bundle
from .run import Run


def read_weights(run: Run, newest: Bundle) -> dict[str, np.ndarray]:
    """Every variable but the training state. Besides the result, one variable is in memory."""
    with contextlib.ExitStack() as stack:
        earlier = [stack.enter_context(open_bundle(p, newest.renames)) for p in run.prefixes[:-1]]
        for bundle in earlier:
            _check_alike(bundle, newest)
        weights = {name: _mean(name, [*earlier, newest]) for name in sorted(newest.shapes)}
    broken = [
        name
        for name, array in weights.items()
        if array.dtype.kind == "f" and not np.isfinite(array).all()
    ]
    if broken:
        raise ModelError(
            f"there are NaN or infinite weights in {listing(broken, 3)}. Training diverged: "
            "choose an earlier checkpoint with --ckpt."
        )
    return weights


def _mean(name: str, bundles: Sequence[Bundle]) -> np.ndarray:
    newest = bundles[-1].read(name)
    if len(bundles) == 1 or newest.dtype.kind != "f":
        return newest
    total = np.zeros(newest.shape, np.float64)  # as the trainer's avg_ckpts sums
    for bundle in bundles[:-1]:
        total += bundle.read(name)
    total += newest
    total /= len(bundles)
    return total.astype(newest.dtype)


def _check_alike(bundle: Bundle, newest: Bundle) -> None:
    differing = [
        name
        for name in sorted({*bundle.shapes, *newest.shapes})
        if bundle.shapes.get(name) != newest.shapes.get(name)
        or bundle.partitions(name) != newest.partitions(name)
    ]
    if differing:
        raise ModelError(
            f"{bundle.prefix.name} and {newest.prefix.name} are not of one model: they differ in "
            f"{listing(differing, 3)}. Choose the checkpoints with --average_steps."
        )

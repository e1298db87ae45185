"""Outputs are padded to a call's longest row. A reply is as wide as it would be alone."""

from __future__ import annotations

from typing import Dict, Mapping, Sequence

import numpy as np

from ..exports import contract
from ..exports.tensors import SOURCE, TIME, output_of

Outputs = Dict[str, np.ndarray]


def with_widths(signature: str, keys: Sequence[str]) -> list[str]:
    """What to fetch, so that `share` can cut these outputs."""
    timed = any(TIME in output_of(signature, key).axes for key in keys)
    return [*keys, contract.STEPS] if timed else list(keys)


def share(signature: str, batch: Outputs, rows: slice, keys: Sequence[str]) -> Outputs:
    """Some rows of a batch, without the padding that the others caused."""
    widths = {}
    if contract.STEPS in batch:
        widths[TIME] = batch[contract.STEPS][rows].max(initial=1)
    if "source_lengths" in batch:
        widths[SOURCE] = batch["source_lengths"][rows].max(initial=0)
    own = {}
    for key in keys:
        inner = [slice(widths.get(axis)) for axis in output_of(signature, key).axes[1:]]
        own[key] = batch[key][(rows, *inner)]
    return own


def joined(
    parts: Sequence[Outputs], rows: Sequence[Sequence[int]], fillers: Mapping[str, str]
) -> Outputs:
    """One reply, in which `parts[i]` has the `rows[i]`. Numbers are padded with 0."""
    reply = {}
    for key, first in parts[0].items():
        widest = np.max([part[key].shape[1:] for part in parts], axis=0).astype(int)
        whole = np.zeros((sum(map(len, rows)), *widest), first.dtype)
        if first.dtype == object:
            whole.fill(fillers.get(key, ""))
        for part, own_rows in zip(parts, rows):
            unpadded = whole[(slice(None), *map(slice, part[key].shape[1:]))]
            unpadded[own_rows] = part[key]
        reply[key] = whole
    return reply

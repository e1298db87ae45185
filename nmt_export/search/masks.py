"""Rule tokens out. A cell is a place in flat logits: row * columns + token."""

from __future__ import annotations

import math

from ..backends.ops import Array, NetworkOps
from ..network.ragged import gather_flat


def with_cells(ops: NetworkOps, logits: Array, cells: Array, values: Array) -> Array:
    flat = ops.scatter(ops.reshape(logits, [-1]), cells, values)
    return ops.reshape(flat, [ops.length(logits), -1])


def without(ops: NetworkOps, logits: Array, cells: Array) -> Array:
    return with_cells(ops, logits, cells, ops.fill([ops.length(cells)], -math.inf))


def only(ops: NetworkOps, logits: Array, narrowed_rows: Array, cells: Array) -> Array:
    """In the rows that the mask names, leave nothing but `cells`."""
    emptied = logits + ops.where(narrowed_rows, -math.inf, 0.0)[:, None]
    return with_cells(ops, emptied, cells, gather_flat(ops, logits, cells))

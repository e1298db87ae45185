"""GatherTree, which stock servers lack, in core ops."""

from __future__ import annotations

from ....network.ragged import gather_flat
from ....search.beams import trace_back
from ...ops import Array, NetworkOps

GATHER_TREE_OPS = ("GatherTree", "Addons>GatherTree")


def gather_tree(
    ops: NetworkOps, step_ids: Array, parent_ids: Array, max_lengths: Array, end_token: Array
) -> Array:
    """Each final beam's tokens, [time, batch, beam]."""
    steps, batch, width = (ops.length(step_ids, axis) for axis in range(3))
    used = ops.range(steps)[:, None, None] < max_lengths[:, None]
    parents = ops.where(used, parent_ids, ops.range(width)) + ops.range(batch)[:, None] * width
    paths = trace_back(ops, parents, ops.reshape(ops.range(batch * width), [batch, width]))
    tokens = ops.where(used, gather_flat(ops, step_ids, paths), end_token)
    ended = ops.cumsum(ops.cast(ops.equal(tokens, end_token), int)) > 0
    return ops.where(ended, end_token, tokens)

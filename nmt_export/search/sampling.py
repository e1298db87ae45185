"""Draw each token at random: a search of width 1 in which a single token is allowed."""

from __future__ import annotations

from ..backends.ops import Array, NetworkOps
from ..network.ragged import Ragged, gather_flat
from ..network.rows import Rows
from ..options import NO_SEED
from . import masks
from .candidates import Proposer
from .request import RowOptions
from .rules import Rules

_PRIME = 46337  # its square fits in 32 bits, and cubing permutes the numbers below it
_FAR_BELOW = -1e30
_BELOW_ONE = 1 - 2e-7


class Sampler:
    def __init__(
        self, ops: NetworkOps, rules: Rules, propose: Proposer, options: RowOptions, source: Ragged
    ) -> None:
        self._ops, self._rules, self._propose = ops, rules, propose
        self._temperatures = options.sampling_temperature
        self._top_p = options.sampling_topp
        top_k, columns = options.sampling_topk, propose.columns
        self._top_k = ops.where(top_k > 0, ops.minimum(top_k, columns), columns)
        self._truncates = (self._top_k < columns) | (self._top_p < 1.0)  # [sentences]
        self.is_used = ops.any(self._temperatures > 0.0)

        # An engine's own generator would give a row other numbers in another batch.
        fresh = ops.cast(ops.random_like(self._temperatures) * float(2**30), int)
        self._seeds = ops.where(ops.equal(options.random_seed, NO_SEED), fresh, options.random_seed)
        tokens = source.padded(ops, source.lengths[0], 0) % 1009
        self._fingerprints = ops.sum(tokens * (ops.range(source.lengths[0]) + 1) % 1009, 1)

    def narrowed(self, logits: Array, rows: Rows, time: Array) -> Array:
        ops, propose = self._ops, self._propose
        temperatures = ops.gather(self._temperatures, rows.sentences)
        samples = temperatures > 0.0
        too_short = time < ops.gather(self._rules.min_length, rows.sentences)
        allowed = logits + propose.bans + ops.where(too_short, propose.end_ban, 0.0)
        # With the best at 0, even a tiny temperature leaves one weight above 0.
        best = ops.maximum(ops.max(allowed, 1, keepdims=True), _FAR_BELOW)
        weights = ops.exp((allowed - best) / ops.where(samples, temperatures, 1.0)[:, None])
        weights = ops.cond(
            ops.any(self._truncates), lambda: self._truncated(weights, rows), lambda: weights
        )
        below = ops.cumsum(weights, 1)  # [rows, columns]
        drawn = ops.gather(self._uniform(time), rows.sentences)[:, None] * below[:, -1:]
        tokens = ops.minimum(ops.sum(ops.cast(below <= drawn, int), 1), propose.columns - 1)
        return masks.only(ops, logits, samples, ops.range(rows.count) * propose.columns + tokens)

    def _truncated(self, weights: Array, rows: Rows) -> Array:
        """Keep the top k, and of those the fewest that make up top p (Holtzman et al., 2020)."""
        ops = self._ops
        depth = ops.max(ops.where(self._truncates, self._top_k, 1))
        top_k, top_p, truncates = (
            ops.gather(values, rows.sentences)[:, None]
            for values in (self._top_k, self._top_p, self._truncates)
        )
        highest, _ = ops.top_k(weights, depth)  # [rows, depth]
        in_top_k = ops.range(depth) < top_k
        total = ops.sum(ops.where(in_top_k, highest, 0.0), 1, keepdims=True)
        kept = in_top_k & (ops.cumsum(highest, 1, exclusive=True) <= top_p * total)
        last_kept = ops.range(rows.count) * depth + ops.sum(ops.cast(kept, int), 1) - 1
        lowest = gather_flat(ops, highest, last_kept)[:, None]
        return ops.where(truncates & (weights < lowest), 0.0, weights)

    def _uniform(self, time: Array) -> Array:
        """[sentences]: a function of seed, source and time alone, by a small Feistel cipher."""
        left, right = self._seeds % _PRIME, self._seeds // _PRIME
        for key in (self._fingerprints, time, 12345, time, 321):
            mixed = (right + key) % _PRIME
            left, right = right, (left + mixed * mixed % _PRIME * mixed) % _PRIME
        ops, size = self._ops, float(_PRIME)
        return ops.minimum(
            (ops.cast(right, float) + ops.cast(left, float) / size) / size, _BELOW_ONE
        )

"""The options that every search honours, each as a small piece that the loop calls."""

from __future__ import annotations

import math

from ..backends.ops import Array, NetworkOps
from ..text.vocabularies import Text
from .request import RowOptions


def output_limits(ops: NetworkOps, text: Text, source_lengths: Array, fixed: Array) -> Array:
    """The most steps that each sentence may take."""
    return ops.where(fixed > 0, fixed, ops.maximum(2 * source_lengths, text.tgt_max_len + 1))


class Rules:
    """For the sentences of one piece, which have the same beam width and `ban_unk`."""

    def __init__(
        self, ops: NetworkOps, text: Text, options: RowOptions, limits: Array, best_only: Array
    ) -> None:
        self._ops = ops
        self.sos, self.eos = text.target_id(text.sos), text.target_id(text.eos)
        self.sentences, self.width = ops.length(limits), options.beam_width[0]
        self.bans_unknown = options.ban_unk[0]
        # All [sentences, 1], to broadcast over beams.
        self.last_time = limits[:, None] - 1
        self.min_length = options.min_length[:, None]
        self._coverage_weight = options.coverage_penalty_weight[:, None]
        length_weight = options.length_penalty_weight[:, None]
        no_penalties = ops.equal(length_weight, 0.0) & ops.equal(self._coverage_weight, 0.0)
        self._keeps_all = ~(no_penalties & best_only)
        lengths = ops.cast(ops.range(ops.max(limits) + 1), float)
        self._length_penalties = ((lengths[:, None, None] + 5.0) / 6.0) ** length_weight

    def length_penalty(self, length: Array) -> Array:
        """What a log-probability is divided by (Wu et al., 2016)."""
        return self._ops.gather(self._length_penalties, length)

    def coverage_penalty(self, coverage: Array, rows: Array) -> Array:
        """What is added to finished beams' scores: [sentences, beam], as `rows` is.

        `coverage` is each row's attention summed over its steps, [rows, source].
        """
        ops = self._ops
        capped = ops.minimum(coverage, 1.0)
        logs = ops.log(capped + ops.cast(ops.equal(capped, 0.0), float))  # padding adds 0
        return self._coverage_weight * ops.gather(ops.sum(logs, 1), rows)

    def early_end_penalty(self, time: Array) -> Array:
        return self._ops.where(time < self.min_length, -math.inf, 0.0)

    def worth_growing(self, scores: Array, grows: Array) -> Array:
        """Without penalties scores only fall, so a beam behind a finished one stays behind it."""
        ops = self._ops
        best_finished = ops.max(ops.where(grows, -math.inf, scores), 1, keepdims=True)
        return grows & (self._keeps_all | (scores >= best_finished))

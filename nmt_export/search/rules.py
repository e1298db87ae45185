"""The search options, each as a small piece that the loop calls."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable

from ..backends.tensorflow.compat import Tensor, tf
from ..network.rows import Rows
from .candidates import Proposer


@dataclass(frozen=True)
class Rules:
    """Scalar tensors, unless a shape is given."""

    width: Tensor
    limits: Tensor  # [sentences]: the most steps that each may take
    length_penalty_weight: Tensor
    coverage_penalty_weight: Tensor
    min_length: Tensor
    ban_unk: Tensor
    prunes: Tensor  # whether to drop beams that cannot become the best
    temperature: Tensor  # above 0 to sample
    forced: Tensor  # whether to follow `targets`
    targets: Tensor  # [sentences, time]: ids, each row ending in the end symbol

    def length_penalty(self, length: Tensor) -> Tensor:
        """What a log-probability is divided by (Wu et al., 2016)."""
        return ((5 + tf.cast(length, tf.float32)) / 6) ** self.length_penalty_weight

    def coverage_penalty(self, coverage: Tensor) -> Tensor:
        """What is added to a finished beam's score, from its summed attention, [rows, source]."""
        capped = tf.minimum(coverage, 1.0)
        logs = tf.log(capped + tf.cast(tf.equal(capped, 0.0), tf.float32))  # padding adds 0
        return self.coverage_penalty_weight * tf.reduce_sum(logs, 1)

    def early_end_penalty(self, time: Tensor) -> Tensor:
        return tf.where_v2(time < self.min_length, -math.inf, 0.0)

    def worth_growing(self, scores: Tensor, grows: Tensor) -> Tensor:
        """Without penalties scores only fall, so a beam behind a finished one stays behind it."""
        best_finished = tf.reduce_max(tf.where_v2(grows, -math.inf, scores), 1, keepdims=True)
        return grows & (~self.prunes | (scores >= best_finished))

    def narrowing(self, proposer: Proposer, time: Tensor, rows: Rows) -> Callable[[Tensor], Tensor]:
        """Sampling and scoring are searches of width 1 in which a single token is allowed."""

        def only_one(logits: Tensor) -> Tensor:
            token = tf.cond(
                self.forced,
                lambda: tf.gather(self.targets[:, time], rows.sentences),
                lambda: self._sample(logits, proposer, time),
            )
            return logits + tf.one_hot(token, proposer.size, 0.0, -math.inf)

        narrows = self.forced | (self.temperature > 0)
        return lambda logits: tf.cond(narrows, lambda: only_one(logits), lambda: logits)

    def _sample(self, logits: Tensor, proposer: Proposer, time: Tensor) -> Tensor:
        allowed = (
            logits + proposer.bans + tf.where_v2(time < self.min_length, proposer.end_ban, 0.0)
        )
        # With the best at 0, even a tiny temperature leaves one finite value.
        scaled = (allowed - tf.reduce_max(allowed, 1, keepdims=True)) / self.temperature
        return tf.random.categorical(scaled, 1, dtype=tf.int32)[:, 0]

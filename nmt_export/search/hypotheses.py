"""What a search found for a whole request, before it becomes text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..backends.tensorflow.compat import Tensor, tf
from ..backends.tensorflow.loops import in_row_order
from ..options import NO_HYPOTHESIS

NO_TOKEN = -1


def flatten_piece(
    rows: Tensor, scores: Tensor, log_probs: Tensor, tokens: Tensor, eos: int
) -> tuple[list[Tensor], Tensor]:
    """One piece's share of `Hypotheses`, and the coordinates in `tokens` of what was kept.

    `rows` are the request's rows that the piece holds; `tokens` is [time, sentences, beam].
    """
    ends_before = tf.cumsum(tf.cast(tf.equal(tokens, eos), tf.int32), exclusive=True)
    kept = tf.equal(ends_before, 0) & (tokens > NO_TOKEN) & (log_probs > NO_HYPOTHESIS)
    coordinates = tf.cast(tf.where(kept), tf.int32)
    time, sentence, beam = tf.unstack(coordinates, 3, axis=1)
    places = tf.stack([tf.gather(rows, sentence), beam, time], 1)
    return [rows, scores, log_probs, places, tf.gather_nd(tokens, coordinates)], coordinates


def empty_piece(width: Tensor) -> list[Tensor]:
    no_ids, no_scores = tf.zeros([0], tf.int32), tf.zeros([0, width])
    return [no_ids, no_scores, no_scores, tf.zeros([0, 3], tf.int32), no_ids]


@dataclass(frozen=True)
class Hypotheses:
    """Tokens are flat: the end symbol is among them, and a beam's tokens come in order."""

    scores: Tensor  # [batch, beam]
    log_probs: Tensor  # [batch, beam]
    places: Tensor  # [tokens, 3]: row, beam and time
    ids: Tensor  # [tokens]

    @classmethod
    def from_pieces(cls, pieces: Sequence[Tensor], batch: Tensor) -> Hypotheses:
        """Rows that were in no piece get empty beams."""
        rows, scores, log_probs, places, ids = pieces

        def by_row(values: Tensor) -> Tensor:
            values = in_row_order(values, rows, batch, NO_HYPOTHESIS)
            return tf.where_v2(values > NO_HYPOTHESIS, values, NO_HYPOTHESIS)

        return cls(by_row(scores), by_row(log_probs), places, ids)

    def slots(self) -> Tensor:
        """[tokens]: row * beam + place"""
        return self.places[:, 0] * tf.shape(self.scores)[1] + self.places[:, 1]

    def count(self, mask: Tensor) -> Tensor:
        """[batch, beam]: how many of each beam's tokens `mask` holds for."""
        counts = tf.unsorted_segment_sum(
            tf.cast(mask, tf.int32), self.slots(), tf.size(self.scores)
        )
        return tf.reshape(counts, tf.shape(self.scores))

    def padded(self, values: Tensor, filler: object) -> Tensor:
        """[tokens, ...] to [batch, beam, time, ...]"""
        steps = tf.maximum(tf.reduce_max(self.places[:, 2]), 0) + 1
        shape = tf.concat([tf.shape(self.scores), [steps]], 0)
        cells = self.slots() * steps + self.places[:, 2]
        flat = in_row_order(values, cells, tf.reduce_prod(shape), filler)
        padded = tf.reshape(flat, tf.concat([shape, tf.shape(values)[1:]], 0))
        padded.set_shape([None] * (values.shape.ndims + 2))
        return padded

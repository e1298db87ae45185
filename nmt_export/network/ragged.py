"""Rows of unequal length, kept flat so that one long row does not pad all the others."""

from __future__ import annotations

from dataclasses import dataclass

from ..backends.tensorflow.compat import Tensor, tf


def true_at(mask: Tensor) -> Tensor:
    """The flat indices of a mask's true values."""
    return tf.cast(tf.reshape(tf.where(tf.reshape(mask, [-1])), [-1]), tf.int32)


def join_rows(strings: Tensor, rows: Tensor, row_count: Tensor, separator: str) -> Tensor:
    joined = tf.raw_ops.UnsortedSegmentJoin(
        inputs=strings, segment_ids=rows, num_segments=row_count, separator=separator
    )
    joined.set_shape([None])
    return joined


@dataclass(frozen=True)
class Ragged:
    values: Tensor  # flat
    starts: Tensor  # [rows]
    lengths: Tensor  # [rows]

    def take(self, rows: Tensor) -> Ragged:
        return Ragged(self.values, tf.gather(self.starts, rows), tf.gather(self.lengths, rows))

    def at(self, rows: Tensor, positions: Tensor) -> Tensor:
        return tf.gather(self.values, tf.gather(self.starts, rows) + positions)

    def padded(self, width: Tensor, filler: object) -> Tensor:
        """[rows, width]"""
        inside = tf.cast(tf.sequence_mask(self.lengths, width), tf.int32)
        positions = self.starts[:, None] + tf.range(width)
        return tf.gather(tf.concat([[filler], self.values], 0), (positions + 1) * inside)

    def longest(self) -> Tensor:
        return tf.maximum(tf.reduce_max(self.lengths), 0)

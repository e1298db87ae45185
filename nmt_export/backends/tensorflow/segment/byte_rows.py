"""Several rows of text as one flat tensor of bytes."""

from __future__ import annotations

from typing import Any

from ..compat import Tensor, tf
from ..loops import loop
from ..text_ops import join

ROW_END = 0xFF  # never part of UTF-8
BYTE_STRINGS = [bytes([byte]) for byte in range(ROW_END)] + [b""]


class ByteRows:
    """Every tensor here has a value for each byte, a closing ROW_END for each row included."""

    def __init__(self, rows: Tensor) -> None:
        joined = tf.reduce_join(rows + tf.constant(bytes([ROW_END])))
        self.data = tf.cast(tf.reshape(tf.decode_raw(joined, tf.uint8), [-1]), tf.int32)
        self.size, self.row_count = tf.size(self.data), tf.size(rows)
        self.ends_row = tf.equal(self.data, ROW_END)
        self.row = tf.cumsum(tf.cast(self.ends_row, tf.int32), exclusive=True)
        self.starts_character = tf.not_equal(self.data // 64, 0b10)

    def strings(self) -> Tensor:
        return tf.gather(BYTE_STRINGS, self.data)

    def join(self, strings: Tensor) -> Tensor:
        return join(strings, self.row, self.row_count, "")

    def insert(self, separator: str, positions: Tensor) -> Tensor:
        """The rows, with `separator` before the bytes at `positions`."""
        table = BYTE_STRINGS + [separator.encode() + string for string in BYTE_STRINGS]
        return self.join(tf.gather(table, self.data + 256 * self.marks(positions)))

    def marks(self, positions: Tensor) -> Tensor:
        """1 at `positions`, else 0."""
        return tf.unsorted_segment_sum(tf.ones_like(positions), positions, self.size)

    def inside(self, starts: Tensor, lengths: Tensor) -> Tensor:
        """Whether a byte is in one of these spans, past its first byte."""
        return tf.cumsum(self.marks(starts + 1) - self.marks(starts + lengths)) > 0


def shifted(values: Tensor, first: object) -> Tensor:
    """Each value's predecessor."""
    return tf.concat([[first], values], 0)[:-1]


def follow(successors: Tensor, firsts: Tensor) -> Tensor:
    """Every index on the chains that start at `firsts`, in log(length) rounds and in no order.

    A chain ends at the index `len(successors)`.
    """
    end = tf.size(successors)

    def unfinished(indices: Tensor) -> Tensor:
        return tf.boolean_mask(indices, indices < end)

    def double(carried: Any) -> Any:
        reached, latest, jumps = carried
        reached = tf.concat([reached, latest], 0)
        return reached, unfinished(tf.gather(jumps, reached)), tf.gather(jumps, jumps)

    first = (firsts[:0], unfinished(firsts), tf.concat([successors, [end]], 0))
    return loop(lambda carried: tf.size(carried[1]) > 0, double, first)[0]

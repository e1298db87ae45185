"""Several rows of text as one flat tensor of bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ops import Array, Operand
from ..text_ops import GraphText

ROW_END = 0xFF  # never part of UTF-8
BYTE_STRINGS = [bytes([byte]) for byte in range(ROW_END)] + [b""]


class ByteRows:
    """Every array here has a value for each byte, a closing ROW_END for each row included."""

    def __init__(self, ops: GraphText, rows: Array) -> None:
        self._ops, byte = ops, np.dtype(np.uint8)
        joined = ops.join_along(rows + ops.constant(bytes([ROW_END])), 0)
        self.data = ops.cast(ops.node("DecodeRaw", [joined], byte, out_type=byte), int)
        self.size, self.row_count = ops.length(self.data), ops.length(rows)
        self.ends_row = ops.equal(self.data, ROW_END)
        self.row = ops.cumsum(ops.cast(self.ends_row, int), exclusive=True)
        self.starts_character = ~ops.equal(self.data // 64, 0b10)

    def join(self, strings: Array) -> Array:
        return self._ops.join(strings, self.row, self.row_count, "")

    def insert(self, separator: str, positions: Array) -> Array:
        """The rows, with `separator` before the bytes at `positions`."""
        table = BYTE_STRINGS + [separator.encode() + string for string in BYTE_STRINGS]
        return self.join(self._ops.gather(table, self.data + 256 * self.marks(positions)))

    def marks(self, positions: Array) -> Array:
        """1 at `positions`, else 0."""
        ops = self._ops
        return ops.group_sum(ops.fill([ops.length(positions)], 1), positions, self.size)

    def inside(self, starts: Array, lengths: Array) -> Array:
        """Whether a byte is in one of these spans, past its first byte."""
        return self._ops.cumsum(self.marks(starts + 1) - self.marks(starts + lengths)) > 0


def shifted(ops: GraphText, values: Array, first: Operand) -> Array:
    """Each value's predecessor."""
    return ops.concat([ops.fill([1], first), values])[:-1]


def only(ops: GraphText, values: Array, mask: Array) -> Array:
    return ops.gather(values, ops.true_at(mask))


def follow(ops: GraphText, successors: Array, firsts: Array) -> Array:
    """Every index on the chains that start at `firsts`, in log(length) rounds and in no order.

    A chain ends at the index `len(successors)`.
    """
    end = ops.length(successors)

    def unfinished(indices: Array) -> Array:
        return only(ops, indices, indices < end)

    def double(_: Array, carried: Any) -> Any:
        reached, latest, jumps = carried
        reached = ops.concat([reached, latest])
        return (reached, unfinished(ops.gather(jumps, reached)), ops.gather(jumps, jumps)), []

    first = (firsts[:0], unfinished(firsts), ops.concat([successors, end[None]]))
    return ops.loop(lambda _, carried: ops.length(carried[1]) > 0, double, first)[0][0]

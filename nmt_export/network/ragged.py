"""Rows of unequal length, kept flat so that one long row does not pad all the others."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.ops import Array, ArrayOps, Operand, Size


def gather_flat(ops: ArrayOps, values: Array, indices: Array) -> Array:
    return ops.gather(ops.reshape(values, [-1]), indices)


def highest(ops: ArrayOps, counts: Array) -> Array:
    """The highest of some counts, or 0 if there are none."""
    return ops.max(ops.concat([counts, ops.constant([0])]))


def places_of(ops: ArrayOps, indices: Array, count: Size) -> Array:
    """[count]: 1 + where each number stands in `indices`, which differ; 0 if it is absent."""
    return ops.group_sum(ops.range(ops.length(indices)) + 1, indices, count)


def placed(ops: ArrayOps, values: Array, indices: Array, count: Size, filler: Operand) -> Array:
    """[count], with `values[i]` at `indices[i]` and `filler` elsewhere."""
    return ops.gather(ops.concat([ops.fill([1], filler), values]), places_of(ops, indices, count))


def owners(ops: ArrayOps, counts: Array) -> Array:
    """Each place, as many times as its count says: [2, 0, 1] gives [0, 0, 2]."""
    total, ones = ops.sum(counts), ops.fill([ops.length(counts)], 1)
    return ops.cumsum(ops.group_sum(ones, ops.cumsum(counts), total + 1))[:total]


class Ragged(NamedTuple):
    values: Array  # flat
    starts: Array  # [rows]
    lengths: Array  # [rows]

    @classmethod
    def of_padded(cls, ops: ArrayOps, padded: Array, lengths: Array) -> Ragged:
        starts = ops.range(ops.length(padded)) * ops.length(padded, 1)
        return cls(ops.reshape(padded, [-1]), starts, lengths)

    def take(self, ops: ArrayOps, rows: Array) -> Ragged:
        return Ragged(self.values, ops.gather(self.starts, rows), ops.gather(self.lengths, rows))

    def at(self, ops: ArrayOps, rows: Array, positions: Array) -> Array:
        return ops.gather(self.values, ops.gather(self.starts, rows) + positions)

    def flat(self, ops: ArrayOps) -> Array:
        """The rows' values in order, without any that lie between rows."""
        rows = owners(ops, self.lengths)
        before = ops.gather(ops.cumsum(self.lengths, exclusive=True), rows)
        return self.at(ops, rows, ops.range(ops.length(rows)) - before)

    def padded(self, ops: ArrayOps, width: Size, filler: Operand) -> Array:
        """[rows, width]"""
        columns = ops.range(width)
        inside = ops.cast(columns < self.lengths[:, None], int)
        after_filler = self.starts[:, None] + columns + 1
        return ops.gather(ops.concat([ops.fill([1], filler), self.values]), after_filler * inside)

    def longest(self, ops: ArrayOps) -> Array:
        return highest(ops, self.lengths)

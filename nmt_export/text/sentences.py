"""Rows to sentences."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.ops import Array, TextOps
from ..network.ragged import owners
from .patterns import CUT, KEEP
from .recipe import Rule, Splitting
from .rewriting import Rewriter


class Parts(NamedTuple):
    """The sentences of all rows, in order. Every row has at least one, which may be empty."""

    texts: Array  # [sentences]
    rows: Array  # [sentences]
    offsets: Array  # [sentences]: the UTF-8 byte of its row at which it starts
    before: Array  # [sentences]: what stands before its translation in the row's, and after it
    after: Array


class Splitter:
    def __init__(self, ops: TextOps, splitting: Splitting) -> None:
        self._ops, self._separator = ops, splitting.separator
        self._lines = Rewriter(ops, "lines", splitting.lines)
        self._with_capitals = Rewriter(ops, "with_capitals", splitting.with_capitals)
        self._without_capitals = Rewriter(ops, "without_capitals", splitting.without_capitals)
        # A mark in each part, or the empty ones would be lost in splitting.
        self._sentences = Rewriter(ops, "sentences", [*splitting.sentences, Rule(CUT, KEEP + CUT)])
        self._gaps = Rewriter(ops, "gaps", splitting.gaps)

    def __call__(self, rows: Array, splits: Array) -> Parts:
        """A row for which `splits` is false is one sentence, as it stands."""
        ops = self._ops

        def whole() -> Parts:
            batch = ops.length(rows)
            nothing = ops.fill([batch], "")
            return Parts(rows, ops.range(batch), ops.fill([batch], 0), nothing, nothing)

        return ops.cond(ops.any(splits), lambda: self._split(rows, splits), whole)

    def _split(self, rows: Array, splits: Array) -> Parts:
        ops = self._ops
        marked, part_counts = ops.split_at(self._cut(ops.where(splits, rows, "")), CUT)
        parts = ops.replace(marked, KEEP, "")
        # A row of n sentences has n + 1 gaps.
        row_of = owners(ops, part_counts // 2)
        places = 2 * ops.range(ops.length(row_of)) + row_of + 1
        row_start = ops.gather(ops.cumsum(part_counts, exclusive=True), row_of)
        is_first = ops.equal(places, row_start + 1)
        is_last = ops.equal(places, row_start + ops.gather(part_counts, row_of) - 2)

        before = self._gaps(ops.gather(parts, places - 1))
        shares_a_line = ~is_first & ops.equal(ops.byte_lengths(before), 0)
        offsets = ops.cumsum(ops.byte_lengths(parts), exclusive=True)
        texts = ops.gather(parts, places)
        return Parts(
            texts=ops.where(ops.gather(splits, row_of), texts, ops.gather(rows, row_of)),
            rows=row_of,
            offsets=ops.gather(offsets, places) - ops.gather(offsets, row_start),
            before=ops.where(shares_a_line, self._separator, before),
            after=self._gaps(ops.where(is_last, ops.gather(parts, places + 1), "")),
        )

    def _cut(self, rows: Array) -> Array:
        ops, lines = self._ops, self._lines(rows)
        has_none = ops.matches(rows, r"\P{Lu}*")
        marked = self._with_capitals.where(~has_none, self._without_capitals.where(has_none, lines))
        return self._sentences(marked)

"""Byte-pair merging (Sennrich et al., 2016), for subword-nmt and SentencePiece alike.

The libraries make one merge at a time, lowest rank first. A merge can only be forestalled by a
lower one within a piece's length of it, so all merges that have none that near are made at once.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from ....network.ragged import placed
from ...ops import Array
from ..text_ops import GraphText
from .byte_rows import ByteRows, shifted
from .trie import Automaton, Trie

NEVER = np.iinfo(np.int32).max


class Merger:
    def __init__(
        self, ops: GraphText, ranks: Mapping[tuple[str, str], int], alphabet: Iterable[str]
    ):
        """`alphabet` holds the symbols that there are before any merge."""
        self._ops = ops
        initial = sorted(set(alphabet))
        self.symbols = list(
            dict.fromkeys([*initial, *(s for a, b in ranks for s in (a, b, a + b))])
        )
        self._other = len(self.symbols)  # the id of a symbol that never merges
        ids = {symbol: number for number, symbol in enumerate(self.symbols)}
        pairs = np.array([self._key(ids[left], ids[right]) for left, right in ranks], np.int64)
        results = [ids[left + right] for left, right in ranks]
        self._alphabet = Trie(ops, "subwords/alphabet", Automaton.of(initial))
        self._find = ops.store.table(
            "subwords/merges",
            ops.stored("subwords/pairs", pairs),
            ops.range(len(ranks)),
            len(ranks),
        )
        self._ranks = ops.stored("subwords/ranks", np.array([*ranks.values(), NEVER], np.int32))
        self._results = ops.stored("subwords/results", np.array([*results, self._other], np.int32))
        self._reach = max(len(symbol.encode()) for symbol in self.symbols)

    def _key(self, left: Any, right: Any) -> Any:
        return left * (self._other + 1) + right

    def __call__(
        self, text: ByteRows, is_start: Array, starts_word: Array, frozen: Array
    ) -> tuple[Array, Array]:
        """Each final symbol's first byte and id. The arguments are masks over the bytes."""
        ops, found = self._ops, self._alphabet.matches(text)
        ends_at_a_start = ops.gather(is_start, found.starts + found.lengths)
        found = found.where(ops, ends_at_a_start & ~ops.gather(frozen, found.starts))
        starts = ops.true_at(is_start)
        ids = ops.gather(placed(ops, found.values, found.starts, text.size, self._other), starts)
        # Zones that are next to each other cover the reach; those of two words never are.
        zones = ops.range(text.size) // self._reach + 2 * ops.cumsum(ops.cast(starts_word, int)) + 1
        zone_count = zones[-1] + 2

        def merge(_: Array, carried: Any) -> Any:
            _, starts, ids = carried
            left, right = (
                ops.cast(each, np.int64) for each in (shifted(ops, ids, self._other), ids)
            )
            merges = self._find(self._key(left, right))  # of each symbol with the one before it
            ranks = ops.gather(self._ranks, merges)
            joins = _safe(ops, ranks, ops.gather(zones, starts), zone_count)
            merged = ops.where(joins, ops.gather(self._results, merges), ids)
            kept = ops.true_at(~joins)
            last_parts = ops.concat([kept[1:], ops.length(ids)[None]]) - 1
            return (ops.any(joins), ops.gather(starts, kept), ops.gather(merged, last_parts)), []

        first = (ops.constant(True), starts, ids)
        return ops.loop(lambda _, carried: carried[0], merge, first)[0][1:]


def _safe(ops: GraphText, ranks: Array, zones: Array, zone_count: Array) -> Array:
    lowest = ops.group_min(ranks, zones, zone_count)
    lowest_near = ops.minimum(ops.minimum(lowest[:-2], lowest[1:-1]), lowest[2:])
    unthreatened = (ranks <= ops.gather(lowest_near, zones - 1)) & (ranks < NEVER)
    # In a run such as "aaaaa" every other pair merges, counted from a start that will stay.
    starts_run = ~ops.equal(ranks, shifted(ops, ranks, -1))
    run_starts = ops.gather(ops.true_at(starts_run), ops.cumsum(ops.cast(starts_run, int)) - 1)
    even = ops.equal((ops.range(ops.length(ranks)) - run_starts) % 2, 0)
    return unthreatened & ops.gather(unthreatened, run_starts) & even

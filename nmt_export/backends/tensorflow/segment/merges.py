"""Byte-pair merging (Sennrich et al., 2016), for subword-nmt and SentencePiece alike.

The libraries make one merge at a time, lowest rank first. A merge can only be forestalled by a
lower one within a piece's length of it, so all merges that have none that near are made at once.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from ....network.ragged import placed
from ..array_ops import GraphArrays, true_at
from ..compat import Tensor, tf
from ..loops import loop
from ..store import Store
from .byte_rows import ByteRows, shifted
from .trie import Automaton, Trie

NEVER = np.iinfo(np.int32).max


class Merger:
    def __init__(self, store: Store, ranks: Mapping[tuple[str, str], int], alphabet: Iterable[str]):
        """`alphabet` holds the symbols that there are before any merge."""
        self._ops = GraphArrays(store)
        initial = sorted(set(alphabet))
        self.symbols = list(
            dict.fromkeys([*initial, *(s for a, b in ranks for s in (a, b, a + b))])
        )
        self._other = len(self.symbols)  # the id of a symbol that never merges
        ids = {symbol: number for number, symbol in enumerate(self.symbols)}
        pairs = np.array([self._key(ids[left], ids[right]) for left, right in ranks], np.int64)
        results = [ids[left + right] for left, right in ranks]
        self._alphabet = Trie(store, "subwords/alphabet", Automaton.of(initial))
        numbers = tf.range(len(ranks), dtype=tf.int64)
        self._find = store.table(
            "subwords/merges", store.variable("subwords/pairs", pairs), numbers, len(ranks)
        )
        self._ranks = store.variable("subwords/ranks", np.array([*ranks.values(), NEVER], np.int32))
        self._results = store.variable(
            "subwords/results", np.array([*results, self._other], np.int32)
        )
        self._reach = max(len(symbol.encode()) for symbol in self.symbols)

    def _key(self, left: Any, right: Any) -> Any:
        return left * (self._other + 1) + right

    def __call__(
        self, text: ByteRows, is_start: Tensor, starts_word: Tensor, frozen: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each final symbol's first byte and id. The arguments are masks over the bytes."""
        found = self._alphabet.matches(text)
        whole = tf.gather(is_start, found.starts + found.lengths) & ~tf.gather(frozen, found.starts)
        found, starts = found.where(whole), true_at(is_start)
        ids = tf.gather(
            placed(self._ops, found.values, found.starts, text.size, self._other), starts
        )
        # Zones that are next to each other cover the reach; those of two words never are.
        zones = (
            tf.range(text.size) // self._reach + 2 * tf.cumsum(tf.cast(starts_word, tf.int32)) + 1
        )
        zone_count = zones[-1] + 2

        def merge(carried: Any) -> Any:
            _, starts, ids = carried
            pairs = self._key(tf.cast(shifted(ids, self._other), tf.int64), tf.cast(ids, tf.int64))
            merges = self._find(pairs)  # of each symbol with the one before it
            joins = _safe(tf.gather(self._ranks, merges), tf.gather(zones, starts), zone_count)
            merged = tf.where(joins, tf.gather(self._results, merges), ids)
            kept = true_at(~joins)
            last_parts = tf.concat([kept[1:], [tf.size(ids)]], 0) - 1
            return tf.reduce_any(joins), tf.gather(starts, kept), tf.gather(merged, last_parts)

        return loop(lambda carried: carried[0], merge, (True, starts, ids))[1:]


def _safe(ranks: Tensor, zones: Tensor, zone_count: Tensor) -> Tensor:
    lowest = tf.unsorted_segment_min(ranks, zones, zone_count)
    lowest_near = tf.minimum(tf.minimum(lowest[:-2], lowest[1:-1]), lowest[2:])
    unthreatened = (ranks <= tf.gather(lowest_near, zones - 1)) & (ranks < NEVER)
    # In a run such as "aaaaa" every other pair merges, counted from a start that will stay.
    starts_run = tf.not_equal(ranks, shifted(ranks, -1))
    run_starts = tf.gather(true_at(starts_run), tf.cumsum(tf.cast(starts_run, tf.int32)) - 1)
    even = tf.equal((tf.range(tf.size(ranks)) - run_starts) % 2, 0)
    return unthreatened & tf.gather(unthreatened, run_starts) & even

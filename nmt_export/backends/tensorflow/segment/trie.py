"""Find all occurrences of many strings at once: every position walks a trie in step."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

import numpy as np

from ..array_ops import true_at
from ..compat import Tensor, tf
from ..loops import Tapes, loop
from ..store import Store
from .byte_rows import ByteRows, follow


class Automaton(NamedTuple):
    edges: np.ndarray  # state * 256 + byte
    targets: np.ndarray  # the state that each edge leads to
    values: np.ndarray  # by state: the number of the string that ends there, or -1
    root: int

    @classmethod
    def of(cls, strings: Iterable[str]) -> Automaton:
        targets: dict[int, int] = {}
        ends = []
        for string in strings:
            state = 0
            for byte in string.encode():
                state = targets.setdefault(state * 256 + byte, len(targets) + 1)
            ends.append(state)
        values = np.full(len(targets) + 1, -1)
        values[ends] = np.arange(len(ends))
        return cls(np.array(list(targets)), np.array(list(targets.values())), values, 0)


class Matches(NamedTuple):
    starts: Tensor
    lengths: Tensor  # in bytes
    values: Tensor

    def where(self, mask: Tensor) -> Matches:
        return self.at(true_at(mask))

    def at(self, indices: Tensor) -> Matches:
        return Matches(*(tf.gather(part, indices) for part in self))


class Trie:
    def __init__(self, store: Store, name: str, automaton: Automaton) -> None:
        edges, targets, self._values = (
            store.variable(f"{name}/{part}", getattr(automaton, part).astype(np.int32))
            for part in ("edges", "targets", "values")
        )
        self._next = store.table(name, tf.cast(edges, tf.int64), tf.cast(targets, tf.int64), -1)
        self._root = automaton.root

    def matches(self, text: ByteRows) -> Matches:
        """Shorter ones first."""
        tapes = Tapes([tf.int32] * 3)

        def descend(carried: Any) -> Any:
            depth, starts, states, flows = carried
            states = self._next(
                tf.cast(states * 256 + tf.gather(text.data, starts + depth), tf.int64)
            )
            alive = true_at(states >= 0)
            starts, states = tf.gather(starts, alive), tf.gather(states, alive)
            reached = [
                starts,
                tf.fill(tf.shape(starts), depth + 1),
                tf.gather(self._values, states),
            ]
            return depth + 1, starts, states, tapes.write(flows, depth, reached)

        starts = true_at(text.starts_character)
        first = (0, starts, tf.fill(tf.shape(starts), self._root), tapes.flows)
        reached = Matches(*tapes.join(loop(lambda c: tf.size(c[1]) > 0, descend, first)[3]))
        return reached.where(reached.values >= 0)


def leftmost(text: ByteRows, matches: Matches) -> Matches:
    """What a scan from the left takes. Of matches with one start, it takes the one listed last."""
    last = tf.unsorted_segment_max(tf.range(tf.size(matches.starts)), matches.starts, text.size)
    matches = matches.at(tf.boolean_mask(last, last >= 0))
    starts_before = tf.cumsum(text.marks(matches.starts), exclusive=True)
    return matches.at(
        follow(tf.gather(starts_before, matches.starts + matches.lengths), tf.constant([0]))
    )

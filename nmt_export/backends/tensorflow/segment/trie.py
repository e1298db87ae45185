"""Find all occurrences of many strings at once: every position walks a trie in step."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

import numpy as np

from ...ops import Array
from ..text_ops import GraphText
from .byte_rows import ByteRows, follow, only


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
    starts: Array
    lengths: Array  # in bytes
    values: Array

    def where(self, ops: GraphText, mask: Array) -> Matches:
        return self.at(ops, ops.true_at(mask))

    def at(self, ops: GraphText, indices: Array) -> Matches:
        return Matches(*(ops.gather(part, indices) for part in self))


class Trie:
    def __init__(self, ops: GraphText, name: str, automaton: Automaton) -> None:
        edges, targets, self._values = (
            ops.stored(f"{name}/{part}", getattr(automaton, part).astype(np.int32))
            for part in ("edges", "targets", "values")
        )
        self._next = ops.store.table(name, edges, targets, -1)
        self._ops, self._root = ops, automaton.root

    def matches(self, text: ByteRows) -> Matches:
        """Shorter ones first."""
        ops = self._ops

        def descend(depth: Array, carried: Any) -> Any:
            starts, states = carried
            states = self._next(states * 256 + ops.gather(text.data, starts + depth))
            starts, states = only(ops, starts, states >= 0), only(ops, states, states >= 0)
            lengths = ops.fill([ops.length(starts)], depth + 1)
            return (starts, states), [starts, lengths, ops.gather(self._values, states)]

        starts = ops.true_at(text.starts_character)
        first = (starts, ops.fill([ops.length(starts)], self._root))
        _, columns = ops.loop(lambda _, c: ops.length(c[0]) > 0, descend, first, [int] * 3)
        reached = Matches(*columns)
        return reached.where(ops, reached.values >= 0)


def leftmost(ops: GraphText, text: ByteRows, matches: Matches) -> Matches:
    """What a scan from the left takes. Of matches with one start, it takes the one listed last."""
    last = ops.group_max(ops.range(ops.length(matches.starts)), matches.starts, text.size)
    matches = matches.at(ops, only(ops, last, last >= 0))
    starts_before = ops.cumsum(text.marks(matches.starts), exclusive=True)
    successors = ops.gather(starts_before, matches.starts + matches.lengths)
    return matches.at(ops, follow(ops, successors, ops.constant([0])))

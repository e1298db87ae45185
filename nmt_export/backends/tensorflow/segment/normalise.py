"""SentencePiece's normalisation."""

from __future__ import annotations

import numpy as np

from ....text.subwords import SPACE_MARK, SentencePieces
from ...ops import Array
from ..text_ops import GraphText
from .byte_rows import BYTE_STRINGS, ByteRows
from .trie import Automaton, Matches, Trie, leftmost


def read_character_map(blob: bytes) -> tuple[Automaton, list[bytes]]:
    """The rules' automaton and their replacements.

    The blob is a size, a darts-clone double array of that size, and NUL-terminated replacements.
    A unit at index i with label c is the edge on c out of the state i ^ c.
    """
    size = int.from_bytes(blob[:4], "little")
    units = np.frombuffer(blob[4 : 4 + size], "<u4").astype(np.int64)
    index, labels = np.arange(len(units)), units & 0xFF
    targets = index ^ ((units >> 10) << ((units & 0x200) >> 6))
    is_edge = (units >> 31 == 0) & (labels > 0) & (targets < len(units))
    accepting = targets[is_edge & (units & 0x100 > 0)]
    offsets, numbers = np.unique(units[accepting] & 0x7FFFFFFF, return_inverse=True)
    values = np.full(len(units), -1)
    values[accepting] = numbers
    strings = blob[4 + size :]
    replacements = [strings[offset : strings.index(b"\0", offset)] for offset in offsets]
    edges = (index ^ labels) * 256 + labels
    return Automaton(edges[is_edge], targets[is_edge], values, int(targets[0])), replacements


class Normaliser:
    def __init__(self, ops: GraphText, model: SentencePieces, user_symbols: Trie | None) -> None:
        self._ops, self._model = ops, model
        self._user_symbols = user_symbols
        self._rules = None
        if model.character_map:
            automaton, replacements = read_character_map(model.character_map)
            self._rules = Trie(ops, "subwords/rules", automaton)
            self._strings = ops.store.variable("subwords/replacements", BYTE_STRINGS + replacements)

    def __call__(self, rows: Array) -> Array:
        replace = self._ops.replace
        if self._rules:
            rows = self._rewrite(self._rules, ByteRows(self._ops, rows))
        if self._model.remove_extra_whitespaces:
            rows = replace(replace(rows, "^ +", ""), "  +", " ")
        rows = replace(" " + rows if self._model.add_dummy_prefix else rows, " ", SPACE_MARK)
        return (
            replace(rows, f"{SPACE_MARK}+$", "") if self._model.remove_extra_whitespaces else rows
        )

    def _rewrite(self, rules: Trie, text: ByteRows) -> Array:
        ops, matches = self._ops, rules.matches(text)
        if self._user_symbols:  # they win over the rules, and stay as they are
            symbols = self._user_symbols.matches(text)
            kept = symbols._replace(values=ops.fill([ops.length(symbols.values)], -1))
            matches = Matches(*map(ops.concat, zip(matches, kept)))
        taken = leftmost(ops, text, matches)
        taken = taken.where(ops, taken.values >= 0)
        replaced = ops.group_max(taken.values + len(BYTE_STRINGS), taken.starts, text.size)
        strings = ops.gather(self._strings, ops.maximum(replaced, text.data))
        return text.join(ops.where(text.inside(taken.starts, taken.lengths), "", strings))

"""subword-nmt's apply-bpe."""

from __future__ import annotations

from ....text.subwords import WORD_END, BpeCodes
from ...ops import Array
from ..text_ops import GraphText
from .byte_rows import ByteRows, only, shifted
from .merges import Merger


class CodesSegmenter:
    def __init__(self, ops: GraphText, codes: BpeCodes, delimiter: str) -> None:
        ranks: dict[tuple[str, str], int] = {}
        for rank, pair in enumerate(codes.merges):
            ranks.setdefault(pair, rank)
        characters = {character for pair in ranks for character in "".join(pair)}
        finals = set() if codes.end_is_symbol else {c + WORD_END for c in characters}
        self._ops, self._merger = ops, Merger(ops, ranks, characters | finals)
        self._end_is_symbol, self._delimiter = codes.end_is_symbol, delimiter

    def __call__(self, rows: Array) -> Array:
        ops = self._ops
        text = ByteRows(ops, ops.replace(ops.replace(rows + " ", "  +", " "), "^ ", ""))
        ends_word = ops.equal(text.data, ord(WORD_END))
        starts_word = shifted(ops, ends_word | text.ends_row, True)
        is_start = (
            text.starts_character if self._end_is_symbol else text.starts_character & ~ends_word
        )
        starts, _ = self._merger(text, is_start, starts_word, frozen=text.ends_row)
        inner = only(ops, starts, ~ops.gather(starts_word | ends_word, starts))
        return text.insert(self._delimiter + " ", inner)

"""SentencePiece's encoder: normalise, cut into pieces, join neighbouring unknown pieces."""

from __future__ import annotations

import numpy as np

from ....text.subwords import SPACE_MARK, SentencePieces
from ...ops import Array
from ..text_ops import GraphText
from .byte_rows import ByteRows, only, shifted
from .merges import Merger
from .normalise import Normaliser
from .trie import Automaton, Trie, leftmost
from .unigram import Unigram


class PieceSegmenter:
    def __init__(self, ops: GraphText, model: SentencePieces) -> None:
        symbols = model.user_symbols
        trie = Trie(ops, "subwords/user_symbols", Automaton.of(symbols)) if symbols else None
        self._ops, self._normalise = ops, Normaliser(ops, model, trie)
        self._cut = (
            Unigram(ops, model) if model.algorithm == "unigram" else Merges(ops, model, trie)
        )

    def __call__(self, rows: Array) -> Array:
        ops = self._ops
        text = ByteRows(ops, self._normalise(rows))
        starts, unknown = self._cut(text)
        return text.insert(" ", only(ops, starts, ~(unknown & shifted(ops, unknown, False))))


class Merges:
    """A BPE model: any two symbols that spell a piece merge, the highest score first."""

    def __init__(self, ops: GraphText, model: SentencePieces, user_symbols: Trie | None) -> None:
        pieces = model.scores
        rank_of = {
            score: rank for rank, score in enumerate(sorted(set(pieces.values()), reverse=True))
        }
        ranks = {
            (piece[:cut], piece[cut:]): rank_of[score]
            for piece, score in pieces.items()
            for cut in range(1, len(piece))
            if all(len(part) == 1 or part in pieces for part in (piece[:cut], piece[cut:]))
        }
        self._ops, self._merger = ops, Merger(ops, ranks, "".join(pieces))
        known = [symbol in pieces for symbol in self._merger.symbols]
        self._known = ops.stored("subwords/known", np.array([*known, False]))
        self._user_symbols = user_symbols
        self._pieces_span_words = any(SPACE_MARK in piece[1:] for piece in pieces)

    def __call__(self, text: ByteRows) -> tuple[Array, Array]:
        """The byte at which each piece starts, and whether that piece is unknown."""
        ops = self._ops
        is_start: Array = text.starts_character
        frozen: Array = text.ends_row
        if self._user_symbols:
            taken = leftmost(ops, text, self._user_symbols.matches(text))
            is_start &= ~text.inside(taken.starts, taken.lengths)
            frozen |= text.marks(taken.starts) > 0
        starts_word = text.ends_row
        if not self._pieces_span_words:
            ahead = ops.concat([text.data, [0, 0]])
            three_bytes = (ahead[:-2] * 256 + ahead[1:-1]) * 256 + ahead[2:]
            starts_word |= ops.equal(three_bytes, int.from_bytes(SPACE_MARK.encode(), "big"))
        starts, ids = self._merger(text, is_start, starts_word, frozen)
        return starts, ~(ops.gather(self._known, ids) | ops.gather(frozen, starts))

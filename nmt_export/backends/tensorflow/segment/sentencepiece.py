"""SentencePiece's encoder: normalise, cut into pieces, join neighbouring unknown pieces."""

from __future__ import annotations

import numpy as np

from ....text.subwords import SPACE_MARK, SentencePieces
from ..compat import Tensor, tf
from ..store import Store
from .byte_rows import ByteRows, shifted
from .merges import Merger
from .normalise import Normaliser
from .trie import Automaton, Trie, leftmost
from .unigram import Unigram


class PieceSegmenter:
    def __init__(self, store: Store, model: SentencePieces) -> None:
        symbols = model.user_symbols
        trie = Trie(store, "subwords/user_symbols", Automaton.of(symbols)) if symbols else None
        self._normalise = Normaliser(store, model, trie)
        self._cut = (
            Unigram(store, model) if model.algorithm == "unigram" else Merges(store, model, trie)
        )

    def __call__(self, rows: Tensor) -> Tensor:
        text = ByteRows(self._normalise(rows))
        starts, unknown = self._cut(text)
        return text.insert(" ", tf.boolean_mask(starts, ~(unknown & shifted(unknown, False))))


class Merges:
    """A BPE model: any two symbols that spell a piece merge, the highest score first."""

    def __init__(self, store: Store, model: SentencePieces, user_symbols: Trie | None) -> None:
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
        self._merger = Merger(store, ranks, "".join(pieces))
        known = [symbol in pieces for symbol in self._merger.symbols]
        self._known = store.variable("subwords/known", np.array([*known, False]))
        self._user_symbols = user_symbols
        self._pieces_span_words = any(SPACE_MARK in piece[1:] for piece in pieces)

    def __call__(self, text: ByteRows) -> tuple[Tensor, Tensor]:
        """The byte at which each piece starts, and whether that piece is unknown."""
        is_start, frozen = text.starts_character, text.ends_row
        if self._user_symbols:
            taken = leftmost(text, self._user_symbols.matches(text))
            is_start &= ~text.inside(taken.starts, taken.lengths)
            frozen |= text.marks(taken.starts) > 0
        starts_word = text.ends_row
        if not self._pieces_span_words:
            ahead = tf.pad(text.data, [[0, 2]])
            three_bytes = (ahead[:-2] * 256 + ahead[1:-1]) * 256 + ahead[2:]
            starts_word |= tf.equal(three_bytes, int.from_bytes(SPACE_MARK.encode(), "big"))
        starts, ids = self._merger(text, is_start, starts_word, frozen)
        return starts, ~(tf.gather(self._known, ids) | tf.gather(frozen, starts))

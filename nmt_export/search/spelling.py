"""Which tokens can spell a request's phrases, and where words part."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backends.ops import Array, NetworkOps
from ..text import spellings
from ..text.vocabularies import Text
from .request import NO_PIECE, PhraseTable


class WordEdges(NamedTuple):
    ends: Array  # [columns]: whether a word may begin after each token
    breaks: Array | None  # [columns]: whether a word is over before it; None if `ends` tells all
    first_letter: int  # a phrase's node that lies before its first letter

    @classmethod
    def of(cls, ops: NetworkOps, text: Text, columns: int) -> WordEdges:
        tokens = [*text.target_vocabulary, *[text.eos] * (columns - len(text.target_vocabulary))]
        ends = ops.stored("words/ends", np.array([spellings.ends_word(text, t) for t in tokens]))
        if not spellings.marks_word_starts(text):
            return cls(ends, None, first_letter=0)
        breaks = np.array([spellings.breaks_word(text, token) for token in tokens])
        return cls(ends, ops.stored("words/breaks", breaks), first_letter=1)


def first_nodes(ops: NetworkOps, phrases: PhraseTable) -> Array:
    """[phrases]"""
    return ops.cumsum(phrases.lengths + 1, exclusive=True)


def spellable(ops: NetworkOps, phrases: PhraseTable, edges: WordEdges) -> tuple[PhraseTable, Array]:
    """Without dead ends and phrases that cannot be spelled; also which sentences lost one."""
    pieces, numbers = phrases.pieces, phrases.of_sentence

    def pruned() -> tuple[Array, Array, Array]:
        nodes, firsts = ops.length(pieces), first_nodes(ops, phrases)
        heads = ops.range(nodes)[:, None] + ops.range(ops.length(pieces, 1)) + 1
        heads = ops.minimum(heads, nodes - 1)  # [nodes, reach]

        def leads_on(reaches_end: Array) -> Array:
            return (pieces > NO_PIECE) & ops.gather(reaches_end, heads)

        def spread(
            _: Array, carried: tuple[Array, Array]
        ) -> tuple[tuple[Array, Array], list[Array]]:
            fresh = ops.any(leads_on(carried[0]), 1) & ~carried[0]
            return (carried[0] | fresh, ops.any(fresh)), []

        is_end = ops.group_max(firsts, firsts + phrases.lengths, nodes) >= 0
        (reaches_end, _), _ = ops.loop(lambda _, c: c[1], spread, (is_end, ops.constant(True)))
        # Without its mark, a phrase can still stand at the start or after punctuation.
        from_letter = ops.gather(
            reaches_end, firsts + ops.minimum(phrases.lengths, edges.first_letter)
        )
        known = ops.gather(ops.gather(reaches_end, firsts) | from_letter, numbers)
        useful = ops.where(leads_on(reaches_end), pieces, NO_PIECE)
        return useful, ops.where(known, numbers, 0), ops.any(~known, 1)

    pieces, numbers, lost = ops.cond(
        ops.length(phrases.lengths) > 1,
        pruned,
        lambda: (pieces, numbers, ops.fill([ops.length(numbers)], False)),
    )
    return phrases._replace(pieces=pieces, of_sentence=numbers), lost

"""A request's phrases, as the tokens that can spell them and the sentences that they hold for."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..backends.ops import Array, TextOps
from ..network.ragged import placed
from ..search.request import NO_PIECE, PREFIX, REQUIRED, PhraseTable
from . import spellings
from .guiding import AskedPhrases
from .limits import MAX_PHRASE_BYTES, MAX_ROW_BYTES
from .option_lines import ANYWHERE
from .sentences import Parts
from .subwords import SPACE_MARK
from .vocabularies import Text

_END = "\r"  # stands at a phrase's last node. No token holds it, so none reaches past there.


class Speller:
    """The unit of a phrase is a character for a subword model, and else a word."""

    def __init__(self, ops: TextOps, text: Text, words: Callable[[Array, Array], Array]) -> None:
        """`words` tokenizes those target texts that are raw."""
        self._ops, self._text, self._words = ops, text, words
        ids = spellings.spellings(text)
        self._place = ops.table("target/spellings", list(ids), len(ids))
        self._ids = ops.stored("target/spelled", np.array([*ids.values(), NO_PIECE], np.int32))
        longest = min(max(map(len, ids), default=1), MAX_PHRASE_BYTES + 1)
        self._reach = longest if text.subword_option else 1

    def __call__(self, asked: AskedPhrases, raw: Array, parts: Parts) -> tuple[PhraseTable, Array]:
        """`raw` is [batch]. Also gives the rows in which it is unclear where a phrase belongs."""
        ops = self._ops

        def spelled() -> tuple[PhraseTable, Array]:
            pieces, lengths = self._pieces(self._words(asked.texts, ops.gather(raw, asked.rows)))
            of_sentence, unclear = _shared_out(ops, asked, parts, ops.length(raw))
            none = PhraseTable.empty(ops, ops.length(parts.rows))
            table = PhraseTable(
                pieces=ops.concat([ops.fill([1, self._reach], NO_PIECE), pieces]),
                lengths=ops.concat([none.lengths, lengths]),
                roles=ops.concat([none.roles, asked.roles]),
                of_sentence=of_sentence,
            )
            return table, unclear

        def empty() -> tuple[PhraseTable, Array]:
            none_unclear = ops.fill([ops.length(raw)], False)
            return PhraseTable.empty(ops, ops.length(parts.rows)), none_unclear

        return ops.cond(ops.length(asked.rows) > 0, spelled, empty)

    def _pieces(self, words: Array) -> tuple[Array, Array]:
        """[nodes, reach], and each phrase's length in units."""
        ops = self._ops
        if spellings.marks_word_starts(self._text):
            spelled = SPACE_MARK + ops.replace(words, " ", SPACE_MARK)
        else:
            spelled = words + " "
        unit = "(.)" if self._text.subword_option else "( )"
        units, counts = ops.split_at(ops.replace(spelled, unit, "\\1\n") + _END, "\n")
        nodes, ahead = ops.length(units), ops.concat([units, ops.fill([self._reach], _END)])
        spans = [units]
        for distance in range(1, self._reach):
            spans.append(spans[-1] + ahead[distance : nodes + distance])
        places = ops.concat([self._place(span)[:, None] for span in spans], 1)
        return ops.cast(ops.gather(self._ids, places), int), counts - 1


def _shared_out(
    ops: TextOps, asked: AskedPhrases, parts: Parts, batch: Array
) -> tuple[Array, Array]:
    """A prefix goes to a row's first sentence, a ban to all, and a placed phrase to its own."""
    count = ops.length(asked.rows)
    per_row = ops.group_sum(ops.fill([count], 1), asked.rows, batch)
    most, firsts = ops.max(per_row), ops.cumsum(per_row, exclusive=True)
    cells = asked.rows * most + ops.range(count) - ops.gather(firsts, asked.rows)
    of_row = ops.reshape(placed(ops, ops.range(count) + 1, cells, batch * most, 0), [batch, most])
    numbers = ops.gather(of_row, parts.rows)  # [sentences, most]
    roles, offsets = (
        ops.gather(ops.concat([ops.fill([1], ANYWHERE), column]), numbers)
        for column in (asked.roles, asked.offsets)
    )

    edge = ops.fill([1], -1)
    is_first = ~ops.equal(parts.rows, ops.concat([edge, parts.rows[:-1]]))[:, None]
    is_last = ~ops.equal(parts.rows, ops.concat([parts.rows[1:], edge]))[:, None]
    stops = ops.concat([parts.offsets[1:], ops.fill([1], MAX_ROW_BYTES)])[:, None]
    is_inside = (is_first | (offsets >= parts.offsets[:, None])) & (is_last | (offsets < stops))
    is_anywhere = ops.equal(offsets, ANYWHERE)
    holds = (is_first | ~ops.equal(roles, PREFIX)) & (is_anywhere | is_inside)
    unclear = ops.any(ops.equal(roles, REQUIRED) & is_anywhere & ~is_first, 1)
    unclear_rows = ops.group_sum(ops.cast(unclear, int), parts.rows, batch) > 0
    return ops.where(holds, numbers, 0), unclear_rows

"""Follow each hypothesis through its sentence's prefix, required and banned phrases.

A hypothesis stands at every node of a phrase that its last tokens spell their way to, and at the
phrase's start. So a match that fails halfway never hides one that began inside it.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..backends.ops import Array, NetworkOps
from ..network.ragged import gather_flat
from ..network.rows import Rows
from .request import BANNED, NO_PIECE, PREFIX, REQUIRED, PhraseTable
from .rules import Rules
from .spelling import WordEdges, first_nodes


class Progress(NamedTuple):
    """Of some slots or rows."""

    at: Array  # [holders, phrases, nodes], bool
    met: Array  # [holders, phrases]
    pending: Array  # [holders, phrases]: spelled out, if the next token does not lengthen the word

    def take(self, ops: NetworkOps, holders: Array) -> Progress:
        return Progress(*(ops.gather(part, holders) for part in self))


class Moves(NamedTuple):
    """The tokens that would lead on through a phrase. All flat."""

    holders: Array  # the slot or row that would move
    pairs: Array  # holder * phrases + which of its phrases
    tokens: Array
    heads: Array  # the node reached
    roles: Array
    begins: Array  # whether it leaves the phrase's start
    completes: Array

    def cells(self, ops: NetworkOps, chosen: Array, columns: Array) -> Array:
        return ops.gather(self.holders * columns + self.tokens, ops.true_at(chosen))


class PhraseTracker:
    def __init__(
        self, ops: NetworkOps, table: PhraseTable, numbers: Array, edges: WordEdges, rules: Rules
    ) -> None:
        """`numbers` are each sentence's phrases, [sentences, phrases]."""
        self._ops, self._pieces, self._edges, self._rules = ops, table.pieces, edges, rules
        self._roles = ops.gather(table.roles, numbers)
        self._lengths = ops.gather(table.lengths, numbers)
        self._first_nodes = ops.gather(first_nodes(ops, table), numbers)
        self._phrases, self._nodes = ops.length(numbers, 1), ops.max(self._lengths) + 1
        self._slot_sentences = ops.range(rules.sentences * rules.width) // rules.width
        self._slot_roles = ops.gather(self._roles, self._slot_sentences)  # [slots, phrases]
        self.is_used = ops.any(numbers > 0)
        self._bans = ops.any(ops.equal(self._roles, BANNED))
        self.requires = ops.any(ops.equal(self._roles, REQUIRED))

    def first(self) -> Progress:
        ops = self._ops
        starts = ops.range(self._nodes) <= self._edges.first_letter
        nothing = self._slot_roles < 0
        return Progress((self._slot_roles > 0)[:, :, None] & starts, nothing, nothing)

    def moves(self, progress: Progress, sentences: Array) -> Moves:
        """`sentences` are those of the holders."""
        ops, reach = self._ops, self._ops.length(self._pieces, 1)
        standing = ops.true_at(progress.at)
        pairs, nodes = standing // self._nodes, standing % self._nodes
        phrases = ops.gather(sentences, pairs // self._phrases) * self._phrases
        phrases += pairs % self._phrases  # flat in [sentences, phrases]
        pieces = ops.gather(self._pieces, gather_flat(ops, self._first_nodes, phrases) + nodes)
        found = ops.true_at(pieces > NO_PIECE)  # flat in [standing, reach]
        pairs, nodes, phrases = (
            ops.gather(each, found // reach) for each in (pairs, nodes, phrases)
        )
        heads = nodes + found % reach + 1
        return Moves(
            holders=pairs // self._phrases,
            pairs=pairs,
            tokens=gather_flat(ops, pieces, found),
            heads=heads,
            roles=gather_flat(ops, self._roles, phrases),
            begins=nodes <= self._edges.first_letter,
            completes=ops.equal(heads, gather_flat(ops, self._lengths, phrases)),
        )

    def followed(self, parents: Progress, tokens: Array) -> Progress:
        """The slots' progress, from that of their parents and their new tokens, [slots]."""
        ops, edges = self._ops, self._edges
        moves = self.moves(parents, self._slot_sentences)
        made = ops.equal(moves.tokens, ops.gather(tokens, moves.holders))
        pair_count = ops.length(tokens) * self._phrases

        def marked(cells: Array, mask: Array, count: Array) -> Array:
            return ops.group_sum(ops.cast(mask, int), cells, count) > 0

        reached = marked(moves.pairs * self._nodes + moves.heads, made, pair_count * self._nodes)
        spelled = ops.reshape(
            marked(moves.pairs, made & moves.completes, pair_count), [-1, self._phrases]
        )
        tokens = ops.maximum(tokens, 0)  # a finished slot has none
        word_is_over = ops.gather(edges.ends, tokens)[:, None]
        node = ops.range(self._nodes)
        starts = (node < edges.first_letter) | (ops.equal(node, edges.first_letter) & word_is_over)
        floats = (self._slot_roles > PREFIX)[:, :, None]  # may begin anywhere
        return Progress(
            at=ops.reshape(reached, [-1, self._phrases, self._nodes]) | (floats & starts[:, None]),
            met=self.met_after(parents, tokens) | (spelled & word_is_over),
            pending=spelled & ~word_is_over,
        )

    def met_after(self, progress: Progress, tokens: Array) -> Array:
        """[holders, phrases]: met already, or pending and now closed by the holder's token."""
        if self._edges.breaks is None:
            return progress.met
        closes = self._ops.gather(self._edges.breaks, tokens)[:, None]
        return progress.met | (progress.pending & closes)

    def in_prefix(self, progress: Progress, sentences: Array) -> Array:
        """[holders]: whether the prefix has yet to be spelled out."""
        return self._lacks(progress, self._ops.equal(self._roles, PREFIX), sentences)

    def unmet(self, progress: Progress, sentences: Array | None = None) -> Array:
        """Likewise it or a required phrase. The holders are by default the slots."""
        is_wanted = (self._roles > 0) & ~self._ops.equal(self._roles, BANNED)
        sentences = self._slot_sentences if sentences is None else sentences
        return self._lacks(progress, is_wanted, sentences)

    def _lacks(self, progress: Progress, wanted: Array, sentences: Array) -> Array:
        ops = self._ops
        return ops.any(ops.gather(wanted, sentences) & ~(progress.met | progress.pending), 1)

    def required_count(self, met: Array, sentences: Array) -> Array:
        ops = self._ops
        required = ops.gather(ops.equal(self._roles, REQUIRED), sentences)
        return ops.sum(ops.cast(required & met, int), 1)

    def banned_cells(
        self, progress: Progress, moves: Moves, rows: Rows, columns: Array, time: Array
    ) -> Array:
        """The tokens that would complete a banned phrase, or end a row that lacks a phrase."""
        ops = self._ops
        early_ends = ops.true_at(self.unmet(progress, rows.sentences)) * columns + self._rules.eos

        def completing() -> Array:
            is_last = time >= gather_flat(ops, self._rules.last_time, rows.sentences)
            ends_word = ops.gather(self._edges.ends, moves.tokens)
            word_is_over = ends_word | ops.gather(is_last, moves.holders)
            banned = ops.equal(moves.roles, BANNED) & moves.completes & word_is_over
            return moves.cells(ops, banned, columns)

        return ops.concat([ops.cond(self._bans, completing, lambda: ops.fill([0], 0)), early_ends])

    def waits(self, progress: Progress, rows: Rows) -> Array:
        """Whether `after_pending` has anything to rule out."""
        if self._edges.breaks is None:
            return self._ops.constant(False)
        roles = self._ops.gather(self._roles, rows.sentences)
        return self._ops.any(progress.pending & ~self._ops.equal(roles, REQUIRED))

    def after_pending(self, logits: Array, progress: Progress, rows: Rows) -> Array:
        """A prefix ends with a whole word, and a banned word may only be the start of another."""
        ops, breaks = self._ops, self._edges.breaks
        if breaks is None:
            return logits
        roles = ops.gather(self._roles, rows.sentences)
        must_break = ops.any(progress.pending & ops.equal(roles, PREFIX), 1, keepdims=True)
        must_go_on = ops.any(progress.pending & ops.equal(roles, BANNED), 1, keepdims=True)
        return ops.where((must_break & ~breaks) | (must_go_on & breaks), -math.inf, logits)

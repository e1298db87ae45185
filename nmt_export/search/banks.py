"""Dynamic beam allocation (Post and Vilar, 2018): share the beam among degrees of progress.

Candidates are the likeliest words, each row's own best word, and every token that leads on
through a required phrase. Each falls in a bank by how far it gets, and the banks take turns to
fill the beam (Hu et al., 2019), so the beam's width does not depend on the number of phrases.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..backends.ops import Array, NetworkOps
from ..network.output import Logits
from ..network.ragged import gather_flat, placed
from ..network.rows import Rows
from ..text.limits import MAX_PHRASES
from .beams import Beams
from .candidates import Candidates, Proposer
from .phrases import Moves, PhraseTracker, Progress
from .request import REQUIRED
from .rules import Rules

# How far a token takes a phrase. With finer banks, subwords would crowd out the unforced beams.
BEGINS, CONTINUES, COMPLETES = 1, 2, 3
BANKS = COMPLETES * (MAX_PHRASES + 1) + 1


class Pool(NamedTuple):
    """Candidates of all sentences, flat."""

    cells: Array  # row * columns + token
    gains: Array
    log_probs: Array

    def take(self, ops: NetworkOps, indices: Array) -> Pool:
        return Pool(*(ops.gather(part, indices) for part in self))


class Allocator:
    def __init__(
        self, ops: NetworkOps, rules: Rules, propose: Proposer, tracker: PhraseTracker
    ) -> None:
        self._ops, self._rules, self._propose, self._tracker = ops, rules, propose, tracker

    def __call__(
        self,
        logits: Logits,
        beams: Beams,
        progress: Progress,
        moves: Moves,
        rows: Rows,
        time: Array,
    ) -> Candidates:
        """`progress` and `moves` are the rows'."""
        ops, rules, columns = self._ops, self._rules, self._propose.columns
        hurried = self._hurried(beams, progress, rows, time)
        likeliest = self._propose(logits, ops.where(hurried, -math.inf, beams.log_probs), rows)
        pool = self._pool(likeliest, logits, beams.log_probs, hurried, progress, moves, rows)
        row, tokens = pool.cells // columns, pool.cells % columns
        sentences = ops.gather(rows.sentences, row)
        met = self._tracker.met_after(progress.take(ops, row), tokens)
        banks = COMPLETES * self._tracker.required_count(met, sentences) + pool.gains

        # In each turn the furthest bank goes first, and the others by likelihood.
        turns = _ranks(ops, sentences * BANKS + banks, rules.sentences * BANKS)
        furthest = ops.gather(ops.group_max(banks, sentences, rules.sentences), sentences)
        order = _ascending(ops, 2 * turns + ops.cast(banks < furthest, int))
        sentences = ops.gather(sentences, order)
        places = _ranks(ops, sentences, rules.sentences)
        admitted = ops.true_at(places < rules.width)
        winners = pool.take(ops, ops.gather(order, admitted))
        slots = ops.gather(sentences * rules.width + places, admitted)

        def by_slot(values: Array, filler: float) -> Array:
            flat = placed(ops, values, slots, rules.sentences * rules.width, filler)
            return ops.reshape(flat, [rules.sentences, rules.width])

        cells = by_slot(winners.cells, 0)
        log_probs = by_slot(winners.log_probs, -math.inf)
        return Candidates(log_probs, cells % columns, cells // columns, likeliest.end_log_probs)

    def _hurried(self, beams: Beams, progress: Progress, rows: Rows, time: Array) -> Array:
        """[sentences, beam]: those that may now only take tokens that lead through a phrase.

        A hypothesis that lacks one cannot end, and would ramble on to the output limit. In a full
        beam it is hurried once it is behind a finished one.
        """
        ops = self._ops
        lacks = ops.gather(self._tracker.unmet(progress, rows.sentences), rows.of_slot)
        best_finished = ops.max(ops.where(beams.live, -math.inf, beams.scores), 1, keepdims=True)
        is_behind = beams.log_probs / self._rules.length_penalty(time) < best_finished
        return lacks & is_behind & (beams.log_probs[:, -1:] > -math.inf)

    def _pool(
        self,
        likeliest: Candidates,
        logits: Logits,
        so_far: Array,
        hurried: Array,
        progress: Progress,
        moves: Moves,
        rows: Rows,
    ) -> Pool:
        """Every possible candidate once, with its highest gain, likeliest first."""
        ops, columns = self._ops, self._propose.columns
        is_real = ops.true_at(likeliest.log_probs > -math.inf)
        best = gather_flat(ops, likeliest.rows * columns + likeliest.tokens, is_real)
        own_best = ops.range(rows.count) * columns + self._propose.best_of_each(logits, rows)
        own_best = ops.gather(own_best, ops.true_at(~gather_flat(ops, hurried, rows.slots)))
        needed = ops.equal(moves.roles, REQUIRED) & ~gather_flat(ops, progress.met, moves.pairs)
        gains = ops.where(moves.completes, COMPLETES, ops.where(moves.begins, BEGINS, CONTINUES))
        onward = ops.true_at(needed)
        cells = ops.concat(
            [ops.gather(moves.holders * columns + moves.tokens, onward), best, own_best]
        )
        no_gains = ops.fill([ops.length(best) + ops.length(own_best)], 0)
        gains = ops.concat([ops.gather(gains, onward), no_gains])

        offsets = gather_flat(ops, self._propose.offsets(logits, so_far, rows), rows.slots)
        log_probs = gather_flat(ops, logits.values, cells) + ops.gather(offsets, cells // columns)
        log_probs += ops.gather(self._propose.not_words, cells % columns)
        count = ops.length(cells)
        claims = gains * count + ops.range(count)  # of equal cells, the highest claim stays
        _, group = ops.distinct(cells)
        stays = ops.equal(ops.gather(ops.group_max(claims, group, count), group), claims)
        pool = Pool(cells, gains, log_probs).take(ops, ops.true_at(stays & (log_probs > -math.inf)))
        return pool.take(ops, _ascending(ops, -pool.log_probs))


def _ascending(ops: NetworkOps, values: Array) -> Array:
    """The indices that sort `values`, keeping equal ones in order."""
    return ops.top_k(-values, ops.length(values))[1]


def _ranks(ops: NetworkOps, groups: Array, group_count: Array) -> Array:
    """How many earlier items are in each item's group."""
    count, order = ops.length(groups), _ascending(ops, groups)
    starts = ops.cumsum(ops.group_sum(ops.fill([count], 1), groups, group_count), exclusive=True)
    return ops.group_sum(ops.range(count), order, count) - ops.gather(starts, groups)

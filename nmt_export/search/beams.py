"""Beam search with the trainer's ranking, computing live beams only.

A finished beam keeps its slot and competes with one candidate, itself. On the step that a beam
ends it is ranked without the end symbol in its length and without the coverage penalty; from the
next step on both count. A sentence keeps the order and scores of its own last step.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..backends.ops import Array, NetworkOps
from ..network.decoder import Parents
from ..network.model import Step
from ..network.output import Logits
from ..network.ragged import gather_flat
from ..network.rows import Rows
from .candidates import Candidates, Proposer
from .hypotheses import NO_TOKEN
from .pieces import Paths
from .rules import Rules


class Beams(NamedTuple):
    """All [sentences, beam], best first."""

    live: Array  # bool
    tokens: Array  # the last token
    rows: Array  # the row of the last step that each grew from
    log_probs: Array  # -inf where a slot holds no hypothesis
    scores: Array  # what a slot that is not live competes with


class Outcome(NamedTuple):
    slots: Array  # [sentences, beam]: the last step's slots, best first
    scores: Array  # [sentences, beam]
    log_probs: Array  # [sentences, beam]
    unmet: Array  # [sentences]


class Guide:
    """Leads a search to the likeliest words. `steering.Steering` has other aims too."""

    def __init__(self, ops: NetworkOps, rules: Rules, columns: Array) -> None:
        self._ops, self._rules = ops, rules
        self._propose = Proposer(ops, rules, columns)

    def first_state(self) -> Any:
        return ()

    def candidates(
        self, state: Any, logits: Logits, beams: Beams, rows: Rows, time: Array
    ) -> Candidates:
        return self._propose(logits, beams.log_probs, rows)

    def followed(self, state: Any, logits: Logits, beams: Beams, parent_slots: Array) -> Any:
        """The state of the next beams, which grew from `parent_slots` by these logits."""
        return ()

    def outcome(self, state: Any, beams: Beams) -> Outcome:
        all_met = self._ops.fill([self._rules.sentences], False)
        slots = own_slots(self._ops, self._rules)
        return Outcome(slots, beams.scores, beams.log_probs, all_met)


class Carried(NamedTuple):
    beams: Beams
    model_state: Any
    guide_state: Any
    coverage: Array  # [rows, source]: attention summed over a row's steps


def search(
    ops: NetworkOps, step: Step, model_state: Any, source_width: Array, rules: Rules, guide: Guide
) -> Paths:
    select = Selector(ops, rules)

    def advance(time: Array, carried: Carried) -> tuple[Carried, list[Array]]:
        beams = carried.beams
        rows = Rows(ops, beams.live, rules.sentences, rules.width)
        parents = Parents(ops, gather_flat(ops, beams.rows, rows.slots))
        tokens = gather_flat(ops, beams.tokens, rows.slots)
        logits, alignments, state = step(carried.model_state, parents, tokens, rows)
        coverage = parents.inherited(carried.coverage) + alignments
        candidates = guide.candidates(carried.guide_state, logits, beams, rows, time)
        beams, parent_slots = select(beams, candidates, rows, coverage, time)
        guide_state = guide.followed(carried.guide_state, logits, beams, parent_slots)
        log_probs = last_log_probs(ops, logits, beams)
        record = [parent_slots, beams.tokens, log_probs, ops.gather(alignments, beams.rows)]
        return Carried(beams, state, guide_state, coverage), record

    no_coverage = ops.fill([rules.sentences, source_width], 0.0)
    first = Carried(_first_beams(ops, rules), model_state, guide.first_state(), no_coverage)
    last, (parent_slots, tokens, log_probs, alignments) = ops.loop(
        lambda _, carried: ops.any(carried.beams.live),
        advance,
        first,
        collects=(int, int, float, float),
        even=True,
    )

    outcome = guide.outcome(last.guide_state, last.beams)
    by_time = ops.reshape(parent_slots, [-1, rules.sentences, rules.width])
    paths = trace_back(ops, by_time, outcome.slots)
    return Paths(
        scores=outcome.scores,
        log_probs=outcome.log_probs,
        unmet=outcome.unmet,
        tokens=gather_flat(ops, tokens, paths),
        token_log_probs=gather_flat(ops, log_probs, paths),
        alignment_rows=paths,
        alignments=ops.reshape(alignments, [-1, source_width]),
    )


def last_log_probs(ops: NetworkOps, logits: Logits, beams: Beams) -> Array:
    """[sentences, beam]: of each beam's newest token, by the model alone."""
    cells = beams.rows * ops.length(logits.values, 1) + ops.maximum(beams.tokens, 0)
    return gather_flat(ops, logits.values, cells) - ops.gather(logits.log_totals, beams.rows)


def own_slots(ops: NetworkOps, rules: Rules) -> Array:
    """[sentences, beam]: sentence * beam + place"""
    return ops.reshape(ops.range(rules.sentences * rules.width), [rules.sentences, rules.width])


def _first_beams(ops: NetworkOps, rules: Rules) -> Beams:
    """One live slot a sentence, whose row is the sentence's in the model's first state."""
    slots = own_slots(ops, rules)
    live = ops.equal(slots % rules.width, 0)
    log_probs = ops.where(live, 0.0, -math.inf)
    tokens = ops.fill([rules.sentences, rules.width], rules.sos)
    return Beams(live, tokens, slots // rules.width, log_probs, log_probs)


class Selector:
    """Fills the slots from 2 × beam candidates: the best words, then each slot's ending.

    The ending of a live slot is new, and that of any other is the slot as it stands.
    """

    def __init__(self, ops: NetworkOps, rules: Rules) -> None:
        self._ops, self._rules = ops, rules
        self._own_slots = own_slots(ops, rules)
        self._first_candidate = 2 * self._own_slots[:, :1]  # [sentences, 1]

    def __call__(
        self, beams: Beams, words: Candidates, rows: Rows, coverage: Array, time: Array
    ) -> tuple[Beams, Array]:
        """The next beams, and the slots that they came from. All arrays are [sentences, beam]."""
        ops, rules = self._ops, self._rules

        # Rank. A new ending's length leaves the end symbol out, so it is one less than a word's.
        word_penalty, end_penalty = rules.length_penalty(time + 1), rules.length_penalty(time)
        ending = words.end_log_probs + rules.early_end_penalty(time)
        end_scores = ops.where(beams.live, ending / end_penalty, beams.scores)
        ranked = ops.concat([words.log_probs / word_penalty, end_scores], 1)
        scores, best = ops.top_k(ranked, rules.width)
        chosen = best + self._first_candidate  # flat in [sentences, 2 * beam]

        # Take over what the winners bring.
        def pick(of_words: Array, of_endings: Array) -> Array:
            return gather_flat(ops, ops.concat([of_words, of_endings], 1), chosen)

        parent_slots = pick(ops.gather(rows.slots, words.rows), self._own_slots)
        parent_rows = gather_flat(ops, rows.of_slot, parent_slots)
        tokens = pick(words.tokens, ops.where(beams.live, rules.eos, NO_TOKEN))
        log_probs = pick(words.log_probs, ops.where(beams.live, ending, beams.log_probs))

        # A sentence goes on while a word won a slot and there is room for another.
        grows = rules.worth_growing(scores, (best < rules.width) & (scores > -math.inf))
        goes_on = ops.any(grows, 1, keepdims=True) & (time < rules.last_time)

        # If it does, a beam that has just ended competes from now on with its full penalties.
        settled = log_probs / word_penalty + rules.coverage_penalty(coverage, parent_rows)
        is_new = gather_flat(ops, beams.live, parent_slots)
        scores = ops.where(is_new & goes_on, settled, scores)
        return Beams(grows & goes_on, tokens, parent_rows, log_probs, scores), parent_slots


def trace_back(ops: NetworkOps, parent_slots: Array, last_slots: Array) -> Array:
    """The paths that end in `last_slots`, as flat indices into [time, sentences, beam].

    `parent_slots` has that shape, and both hold sentence * beam + place.
    """
    steps, flat = ops.length(parent_slots), ops.reshape(parent_slots, [-1])
    slot_count, last_time = ops.length(flat) // steps, steps - 1

    def retreat(back: Array, slots: Array) -> tuple[Array, list[Array]]:
        indices = (last_time - back) * slot_count + slots
        return ops.gather(flat, indices), [indices]

    first = last_slots[None]
    _, (backwards,) = ops.loop(lambda back, _: back < steps, retreat, first, [int], even=True)
    return ops.gather(backwards, last_time - ops.range(steps))

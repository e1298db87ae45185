"""Beam search with the trainer's ranking, computing live beams only.

A finished beam keeps its slot and competes with one candidate, itself. On the step that a beam
ends it is ranked without the end symbol in its length and without the coverage penalty; from the
next step on both count. A sentence keeps the order and scores of its own last step.
"""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Sequence, Tuple

from ..backends.tensorflow.compat import Tensor, tf
from ..backends.tensorflow.loops import Tapes, loop
from ..network.rows import Rows
from .candidates import Proposer, gather_flat
from .hypotheses import NO_TOKEN
from .rules import Rules

# (state, each row's parent row, each row's last token, rows)
#     -> (logits [rows, vocabulary] in column tiles, alignments [rows, source], state)
Step = Callable[[Any, Tensor, Tensor, Rows], Tuple[Sequence[Tensor], Tensor, Any]]


class Symbols(NamedTuple):
    words: int  # the size of the target vocabulary
    sos: int
    eos: int


class Beams(NamedTuple):
    """All [sentences, beam], best first."""

    live: Tensor  # bool
    tokens: Tensor  # int32: the last token
    rows: Tensor  # int32: the row of the last step that each grew from
    log_probs: Tensor  # -inf where a slot holds no hypothesis
    scores: Tensor  # what a slot that is not live competes with


class Carried(NamedTuple):
    time: Tensor
    beams: Beams
    model_state: Any
    coverage: Tensor  # [rows, source]: attention summed over a row's steps
    rows_so_far: Tensor
    flows: Sequence[Tensor]


class Found(NamedTuple):
    scores: Tensor  # [sentences, beam]
    log_probs: Tensor  # [sentences, beam]
    tokens: Tensor  # [time, sentences, beam], then NO_TOKEN once a beam has ended or stopped
    token_log_probs: Tensor  # [time, sentences, beam]
    alignment_rows: Tensor  # [time, sentences, beam]: rows of `alignments`
    alignments: Tensor  # [rows of all steps, source]


def search(
    step: Step, model_state: Any, source_width: Tensor, symbols: Symbols, rules: Rules
) -> Found:
    sentences = tf.size(rules.limits)
    proposer = Proposer(symbols.words, symbols.eos, rules.ban_unk, sentences, rules.width)
    select = Selector(rules, symbols.eos)
    tapes = Tapes([tf.int32, tf.int32, tf.float32, tf.int32, tf.float32])

    def advance(carried: Carried) -> Carried:
        time, beams = carried.time, carried.beams
        rows = Rows(beams.live, rules.width)
        parents, tokens = gather_flat(beams.rows, rows.slots), gather_flat(beams.tokens, rows.slots)
        logits, alignments, state = step(carried.model_state, parents, tokens, rows)
        coverage = tf.gather(carried.coverage, parents) + alignments
        candidates = proposer(logits, beams.log_probs, rows, rules.narrowing(proposer, time, rows))
        beams, parent_slots = select(beams, candidates, rows, coverage, time)
        record = (parent_slots, beams.tokens, beams.log_probs, beams.rows + carried.rows_so_far)
        flows = tapes.write(carried.flows, time, [*record, alignments])
        return Carried(
            time + 1, beams, state, coverage, carried.rows_so_far + tf.size(tokens), flows
        )

    no_coverage = tf.zeros([sentences, source_width])
    first = Carried(
        0,
        _first_beams(sentences, rules.width, symbols.sos),
        model_state,
        no_coverage,
        0,
        tapes.flows,
    )
    last = loop(lambda carried: tf.reduce_any(carried.beams.live), advance, first)

    parent_slots, tokens, log_probs, alignment_rows, alignments = tapes.join(last.flows)
    paths = trace_back(tf.reshape(parent_slots, [last.time, sentences, rules.width]))
    running = gather_flat(log_probs, paths)
    return Found(
        scores=last.beams.scores,
        log_probs=last.beams.log_probs,
        tokens=gather_flat(tokens, paths),
        token_log_probs=running - tf.pad(running[:-1], [[1, 0], [0, 0], [0, 0]]),
        alignment_rows=gather_flat(alignment_rows, paths),
        alignments=alignments,
    )


def _first_beams(sentences: Tensor, width: Tensor, sos: int) -> Beams:
    zeros = tf.zeros([sentences, width], tf.int32)
    live = tf.equal(zeros, tf.range(width))
    log_probs = tf.where_v2(live, 0.0, -math.inf)
    return Beams(live, zeros + sos, zeros + tf.range(sentences)[:, None], log_probs, log_probs)


class Selector:
    """Fills the slots from the best words and from each slot's ending, old or new."""

    def __init__(self, rules: Rules, eos: int) -> None:
        self._rules = rules
        sentences = tf.size(rules.limits)
        self._own_slots = tf.reshape(tf.range(sentences * rules.width), [sentences, rules.width])
        self._first_candidate = 2 * self._own_slots[:, :1]
        self._eos = eos
        self._limits = rules.limits[:, None]

    def __call__(
        self, beams: Beams, words: Any, rows: Rows, coverage: Tensor, time: Tensor
    ) -> tuple[Beams, Tensor]:
        """The next beams, and the slots that they came from."""
        rules = self._rules
        penalty, end_penalty = rules.length_penalty(time + 1), rules.length_penalty(time)
        ending = words.end_log_probs + rules.early_end_penalty(time)
        end_scores = tf.where(beams.live, ending / end_penalty, beams.scores)
        scores, best = tf.math.top_k(
            tf.concat([words.log_probs / penalty, end_scores], 1), rules.width
        )
        chosen = best + self._first_candidate

        def pick(of_words: Tensor, of_ends: Tensor) -> Tensor:
            return gather_flat(tf.concat([of_words, of_ends], 1), chosen)

        parent_slots = pick(tf.gather(rows.slots, words.rows), self._own_slots)
        parent_rows = gather_flat(rows.of_slot, parent_slots)
        log_probs = pick(words.log_probs, tf.where(beams.live, ending, beams.log_probs))
        grows = rules.worth_growing(scores, (best < rules.width) & (scores > -math.inf))
        goes_on = tf.reduce_any(grows, 1, keepdims=True) & (time + 1 < self._limits)
        settled = log_probs / penalty + tf.gather(rules.coverage_penalty(coverage), parent_rows)
        scores = tf.where(gather_flat(beams.live, parent_slots) & goes_on, settled, scores)
        tokens = pick(words.tokens, tf.where_v2(beams.live, self._eos, NO_TOKEN))
        return Beams(grows & goes_on, tokens, parent_rows, log_probs, scores), parent_slots


def trace_back(parent_slots: Tensor) -> Tensor:
    """The path of each final beam, as flat indices into [time, sentences, beam].

    `parent_slots` has that shape and holds sentence * beam + place.
    """
    shape = tf.shape(parent_slots)
    slot_count = shape[1] * shape[2]
    tapes = Tapes([tf.int32])

    def retreat(carried: Any) -> Any:
        time, slots, flows = carried
        indices = time * slot_count + slots
        return time - 1, gather_flat(parent_slots, indices), tapes.write(flows, time, [indices])

    last = (shape[0] - 1, tf.range(slot_count), tapes.flows)
    (paths,) = tapes.join(loop(lambda carried: carried[0] >= 0, retreat, last)[2])
    return tf.reshape(paths, shape)

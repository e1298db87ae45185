"""The rules that only some rows use, put together. A piece runs only those that its rows need."""

from __future__ import annotations

import functools
import math
import operator
from typing import NamedTuple

from ..backends.ops import Array, NetworkOps
from ..network.output import Logits
from ..network.ragged import gather_flat
from ..network.rows import Rows
from . import masks
from .banks import Allocator
from .beams import Beams, Guide, Outcome, last_log_probs, own_slots
from .candidates import Candidates
from .hypotheses import NO_TOKEN
from .phrases import Moves, PhraseTracker, Progress
from .repeats import History, Repeats
from .request import PREFIX, Request
from .rules import Rules
from .sampling import Sampler
from .spelling import WordEdges


def needs_steering(ops: NetworkOps, request: Request) -> Array:
    """[sentences]"""
    options = request.options
    repeats = (options.no_repeat_ngram_size > 0) | ~ops.equal(options.repetition_penalty, 1.0)
    has_phrases = ops.any(request.phrases.of_sentence > 0, 1)
    return repeats | has_phrases | (options.sampling_temperature > 0.0) | request.scoring


class Steered(NamedTuple):
    """What each slot carries."""

    progress: Progress
    history: History
    model_log_probs: Array  # [sentences, beam]; the search's own include the repetition penalty


class Steering(Guide):
    def __init__(
        self,
        ops: NetworkOps,
        rules: Rules,
        columns: Array,
        request: Request,
        rows: Array,
        edges: WordEdges,
    ) -> None:
        """`rows` are the request's sentences that the piece holds."""
        super().__init__(ops, rules, columns)
        options, phrases = request.options.take(ops, rows), request.phrases
        numbers = ops.gather(phrases.of_sentence, rows)
        self._phrases = PhraseTracker(ops, phrases, numbers, edges, rules)
        self._allocate = Allocator(ops, rules, self._propose, self._phrases)
        self._own_slots = own_slots(ops, rules)
        self._repeats = Repeats(ops, options)
        self._sampler = Sampler(ops, rules, self._propose, options, request.source.take(ops, rows))
        self._scoring, targets = request.scoring, request.targets.take(ops, rows)
        self._targets = ops.transpose(
            targets.padded(ops, targets.longest(ops) + 1, rules.eos), [1, 0]
        )

    def first_state(self) -> Steered:
        rules = self._rules
        history = self._repeats.first(rules.sentences * rules.width)
        nothing_yet = self._ops.fill([rules.sentences, rules.width], 0.0)
        return Steered(self._phrases.first(), history, nothing_yet)

    def candidates(
        self, state: Steered, logits: Logits, beams: Beams, rows: Rows, time: Array
    ) -> Candidates:
        """A ruled-out token's probability is not shared out: the others keep their own."""
        ops, phrases = self._ops, self._phrases
        progress = state.progress.take(ops, rows.slots)
        moves = phrases.moves(progress, rows.sentences)
        allowed = self._allowed(logits, state.history, progress, moves, rows, time)
        return ops.cond(
            phrases.requires,
            lambda: self._allocate(allowed, beams, progress, moves, rows, time),
            lambda: self._propose(allowed, beams.log_probs, rows),
        )

    def _allowed(
        self,
        logits: Logits,
        history: History,
        progress: Progress,
        moves: Moves,
        rows: Rows,
        time: Array,
    ) -> Logits:
        ops, phrases, repeats = self._ops, self._phrases, self._repeats
        columns, in_prefix = self._propose.columns, phrases.in_prefix(progress, rows.sentences)
        repeated = ops.cond(
            repeats.bans,
            lambda: repeats.banned_cells(history, rows, columns, exempt=in_prefix),
            lambda: ops.fill([0], 0),
        )
        banned = ops.concat([phrases.banned_cells(progress, moves, rows, columns, time), repeated])

        def along_prefix(values: Array) -> Array:
            onward = moves.cells(ops, ops.equal(moves.roles, PREFIX), columns)
            return masks.only(ops, values, in_prefix, onward)

        of_whole_rows = [
            (phrases.waits(progress, rows), lambda v: phrases.after_pending(v, progress, rows)),
            (ops.any(in_prefix), along_prefix),
            (self._sampler.is_used, lambda v: self._sampler.narrowed(v, rows, time)),
            (self._scoring, lambda v: self._forced(v, rows, time)),
        ]

        def by_every_rule() -> Logits:
            values, log_totals = ops.cond(
                repeats.penalises, lambda: repeats.penalised(logits, history, rows), lambda: logits
            )
            values = masks.without(ops, values, banned)
            for is_used, narrowed in of_whole_rows:
                values = ops.cond(is_used, lambda: narrowed(values), lambda: values)  # noqa: B023
            return Logits(values, log_totals)

        # In ONNX even a branch that leaves the logits alone copies them, so most steps skip all.
        return ops.cond(
            functools.reduce(operator.or_, (used for used, _ in of_whole_rows), repeats.penalises),
            by_every_rule,
            lambda: logits._replace(values=masks.without(ops, logits.values, banned)),
        )

    def _forced(self, logits: Array, rows: Rows, time: Array) -> Array:
        ops = self._ops
        tokens = ops.gather(ops.gather(self._targets, time), rows.sentences)
        cells = ops.range(rows.count) * self._propose.columns + tokens
        return masks.only(ops, logits, ops.fill([rows.count], True), cells)

    def followed(
        self, state: Steered, logits: Logits, beams: Beams, parent_slots: Array
    ) -> Steered:
        ops, phrases, repeats = self._ops, self._phrases, self._repeats
        # A slot that holds no hypothesis may name a parent in another sentence.
        parent_slots = ops.where(beams.log_probs > -math.inf, parent_slots, self._own_slots)
        parents, tokens = ops.reshape(parent_slots, [-1]), ops.reshape(beams.tokens, [-1])

        def unpenalised() -> Array:
            own = last_log_probs(ops, logits, beams)
            so_far = gather_flat(ops, state.model_log_probs, parent_slots)
            total = so_far + ops.where(beams.tokens > NO_TOKEN, own, 0.0)
            return ops.where(beams.log_probs > -math.inf, total, -math.inf)

        return Steered(
            progress=ops.cond(
                phrases.is_used,
                lambda: phrases.followed(state.progress.take(ops, parents), tokens),
                lambda: state.progress,
            ),
            history=ops.cond(
                repeats.bans | repeats.penalises,
                lambda: repeats.followed(state.history, parents, tokens),
                lambda: state.history,
            ),
            model_log_probs=ops.cond(repeats.penalises, unpenalised, lambda: beams.log_probs),
        )

    def outcome(self, state: Steered, beams: Beams) -> Outcome:
        """A beam that the output limit stopped short of a phrase is kept only if all were."""
        ops, rules = self._ops, self._rules
        lacking = ops.reshape(self._phrases.unmet(state.progress), [rules.sentences, rules.width])
        holds = ~lacking & (beams.scores > -math.inf)
        any_holds = ops.any(holds, 1)
        kept_scores = ops.where(holds | ~any_holds[:, None], beams.scores, -math.inf)
        scores, places = ops.top_k(kept_scores, rules.width)
        slots = places + self._own_slots[:, :1]
        log_probs = gather_flat(ops, state.model_log_probs, slots)
        return Outcome(
            slots, scores, ops.where(scores > -math.inf, log_probs, -math.inf), ~any_holds
        )

"""What was found for each sentence, put together for each row."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.ops import Array, TextOps
from ..network.ragged import Ragged, highest
from ..options import NO_HYPOTHESIS
from ..search.hypotheses import Hypotheses
from .lexicon import Sentences
from .sentences import Parts


class Answer(NamedTuple):
    """For sentences, or for rows."""

    source: Sentences
    untokenized: Array  # [sentences]
    found: Hypotheses
    tokens: Array  # the strings for `found.ids`
    beams: Array  # [sentences, beam]: their text


def any_of_row(ops: TextOps, mask: Array, rows: Array, batch: Array) -> Array:
    """[sentences] to [batch]"""
    return ops.group_sum(ops.cast(mask, int), rows, batch) > 0


def merged(ops: TextOps, parts: Parts, answer: Answer, batch: Array, eos: int) -> Answer:
    """A row's beam k is its sentences' beams k, and is empty if one of those is.

    It has one end symbol, if they all have one, with the log-probability of them all.
    """
    return _Merger(ops, parts, answer, batch, eos).merged()


class _Merger:
    def __init__(self, ops: TextOps, parts: Parts, answer: Answer, batch: Array, eos: int) -> None:
        self._ops, self._parts, self._answer, self._batch = ops, parts, answer, batch
        self._beam = ops.length(answer.found.scores, 1)
        self._ends = ops.equal(answer.found.ids, eos)  # [tokens]
        self._slots = ops.reshape(parts.rows[:, None] * self._beam + ops.range(self._beam), [-1])
        # A sentence may have no tokens, if all its characters are invisible. It adds nothing.
        self._searched = (answer.source.ids.lengths > 0)[:, None]
        self._has_beam = answer.found.log_probs > NO_HYPOTHESIS  # [sentences, beam]
        self._is_blank = ~self._any(self._searched[:, 0] | answer.source.too_long)  # [batch]
        self._exists = self._all(self._has_beam) & (self._sum(ops.cast(self._has_beam, int)) > 0)

    def merged(self) -> Answer:
        ops, source = self._ops, self._source()
        found, kept = self._found(source)
        tokens = ops.gather(self._answer.tokens, kept)
        return Answer(source, self._any(self._answer.untokenized), found, tokens, self._beams())

    def _source(self) -> Sentences:
        ops, source = self._ops, self._answer.source
        lengths = ops.group_sum(source.ids.lengths, self._parts.rows, self._batch)
        starts = ops.cumsum(lengths, exclusive=True)
        return Sentences(
            tokens=Ragged(source.tokens.flat(ops), starts, lengths),
            ids=Ragged(source.ids.flat(ops), starts, lengths),
            clipped=self._any(source.clipped),
            too_long=self._any(source.too_long),
        )

    def _beams(self) -> Array:
        ops, parts = self._ops, self._parts
        texts = parts.before[:, None] + self._answer.beams + parts.after[:, None]
        joined = ops.join(ops.reshape(texts, [-1]), self._slots, self._batch * self._beam, "")
        only_line_breaks = self._is_blank[:, None] & ops.equal(ops.range(self._beam), 0)
        by_row = ops.reshape(joined, [self._batch, self._beam])
        return ops.where(self._exists | only_line_breaks, by_row, "")

    def _found(self, source: Sentences) -> tuple[Hypotheses, Array]:
        """The rows' hypotheses, and which of the sentences' tokens they have."""
        ops, found, ends = self._ops, self._answer.found, self._ends
        slot_count = self._batch * self._beam
        sentences, slots = found.slots // self._beam, ops.gather(self._slots, found.slots)

        def of_tokens(by_row_and_beam: Array) -> Array:
            return ops.gather(ops.reshape(by_row_and_beam, [-1]), slots)

        last_sentence = ops.gather(ops.group_max(sentences, slots, slot_count), slots)
        finished = self._all(found.count_of(ops, ends) > 0)
        ends_row = ops.equal(sentences, last_sentence) & of_tokens(finished)
        kept = ops.true_at(of_tokens(self._exists) & (~ends | ends_row))

        of_ends = ops.group_sum(ops.where(ends, found.token_log_probs, 0.0), slots, slot_count)
        log_probs = ops.where(ends, ops.gather(of_ends, slots), found.token_log_probs)
        words_before = ops.reshape(self._before(found.count_of(ops, ~ends)), [-1])
        times = found.times + ops.gather(words_before, found.slots)
        source_before = ops.gather(self._before(self._answer.source.ids.lengths), sentences)
        rows = Hypotheses(
            scores=self._total(found.scores),
            log_probs=self._total(found.log_probs),
            unknown_phrase=self._any(found.unknown_phrase),
            unmet=self._any(found.unmet),
            slots=ops.gather(slots, kept),
            times=ops.gather(times, kept),
            ids=ops.gather(found.ids, kept),
            token_log_probs=ops.gather(log_probs, kept),
            attended=ops.gather(found.attended + source_before, kept),
            attention=self._attention(kept, ops.gather(source_before, kept), source),
        )
        return rows, kept

    def _attention(self, kept: Array, shifts: Array, source: Sentences) -> Array:
        """Each token's weights move right, to where its sentence stands in the row."""
        ops, weights = self._ops, self._answer.found.attention
        old = ops.length(weights, 1)
        new = ops.where(old > 0, highest(ops, source.ids.lengths), 0)
        columns = ops.range(new) - shifts[:, None]  # [tokens, new]
        inside = ops.cast((columns >= 0) & (columns < old), int)
        after_a_zero = ops.concat([ops.fill([1], 0.0), ops.reshape(weights, [-1])])
        return ops.gather(after_a_zero, (kept[:, None] * old + columns + 1) * inside)

    def _before(self, counts: Array) -> Array:
        """[sentences, ...]: the sum over the earlier sentences of the same row."""
        ops, rows = self._ops, self._parts.rows
        sizes = ops.group_sum(ops.fill([ops.length(rows)], 1), rows, self._batch)
        first = ops.gather(ops.cumsum(sizes, exclusive=True), rows)
        running = ops.cumsum(counts, exclusive=True)
        return running - ops.gather(running, first)

    def _sum(self, values: Array) -> Array:
        """[sentences, beam] to [batch, beam]"""
        ops = self._ops
        sums = ops.group_sum(ops.reshape(values, [-1]), self._slots, self._batch * self._beam)
        return ops.reshape(sums, [self._batch, self._beam])

    def _total(self, scores: Array) -> Array:
        total = self._sum(self._ops.where(self._has_beam, scores, 0.0))
        return self._ops.where(self._exists, total, NO_HYPOTHESIS)

    def _all(self, mask: Array) -> Array:
        """[sentences, beam] to [batch, beam], of the sentences that were searched."""
        return self._ops.equal(self._sum(self._ops.cast(self._searched & ~mask, int)), 0)

    def _any(self, mask: Array) -> Array:
        return any_of_row(self._ops, mask, self._parts.rows, self._batch)

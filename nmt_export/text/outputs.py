"""Hypotheses to the outputs of the signatures."""

from __future__ import annotations

from ..backends.ops import Array, TextOps
from ..exports import contract
from .merging import Answer
from .vocabularies import UNKNOWN_ID, Text


class Outputs:
    """Each output by its name. It is worked out when first asked for, by the method so named."""

    def __init__(self, ops: TextOps, text: Text, answer: Answer, bad_options: Array) -> None:
        self._ops, self._text, self._answer = ops, text, answer
        self._source, self._found = answer.source, answer.found
        self._ends = ops.equal(self._found.ids, text.target_id(text.eos))  # [tokens]
        self._bad_options = bad_options
        self._made: dict[str, Array] = {}

    def __getitem__(self, key: str) -> Array:
        if key not in self._made:
            self._made[key] = getattr(self, f"_{key}")()
        return self._made[key]

    def of_signature(self, signature: str, key: str) -> Array:
        is_of_one_beam = signature in contract.SCORING and key in contract.BEAM_OUTPUTS
        return self[key][:, 0] if is_of_one_beam else self[key]

    def _beams(self) -> Array:
        return self._answer.beams

    def _classes(self) -> Array:
        return self["beams"]

    def _seq_output(self) -> Array:
        return self["beams"][:, 0]

    def _scores(self) -> Array:
        return self._found.scores

    def _log_probs(self) -> Array:
        return self._found.log_probs

    def _tokens(self) -> Array:
        return self._found.padded(self._ops, self._answer.tokens, self._text.eos)

    def _lengths(self) -> Array:
        return self._found.count_of(self._ops, ~self._ends)

    def _finished(self) -> Array:
        return self._found.count_of(self._ops, self._ends) > 0

    def _status(self) -> Array:
        first_that_applies = {
            contract.BAD_OPTIONS: self._bad_options,
            contract.TOO_LONG: self._source.too_long,
            contract.UNTOKENIZED: self._answer.untokenized,
            contract.UNKNOWN_PHRASE: self._found.unknown_phrase,
            contract.UNMET: self._found.unmet,
            contract.CLIPPED: self._source.clipped,
            contract.UNFINISHED: (self["lengths"][:, 0] > 0) & ~self["finished"][:, 0],
        }
        status = self._ops.fill([self._ops.length(self._source.too_long)], contract.OK)
        for name, applies in reversed(list(first_that_applies.items())):
            status = self._ops.where(applies, name, status)
        return status

    def _token_log_probs(self) -> Array:
        return self._found.padded(self._ops, self._found.token_log_probs, 0.0)

    def _attention(self) -> Array:
        return self._found.padded_attention(self._ops)

    def _source_tokens(self) -> Array:
        tokens = self._source.tokens
        return tokens.padded(self._ops, tokens.longest(self._ops), "")

    def _source_known(self) -> Array:
        ops, ids = self._ops, self._source.ids
        return ~ops.equal(ids.padded(ops, ids.longest(ops), UNKNOWN_ID), UNKNOWN_ID)

    def _source_lengths(self) -> Array:
        return self._source.tokens.lengths

    def _output_steps(self) -> Array:
        return self._ops.max(self["lengths"] + self._ops.cast(self["finished"], int), 1)

    def _source_token_counts(self) -> Array:
        ops, ids = self._ops, self._source.ids.values
        unknown = ops.sum(ops.cast(ops.equal(ids, UNKNOWN_ID), int))
        return ops.concat([unknown[None], ops.length(ids)[None]])

"""Hypotheses to the outputs of the signatures."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..backends.ops import Array, TextOps
from ..exports import contract
from ..search.hypotheses import Hypotheses
from ..search.request import RowOptions
from .joining import joining_rules
from .lexicon import Sentences
from .vocabularies import UNKNOWN_ID, Text


class Answered(NamedTuple):
    source: Sentences
    options: RowOptions
    found: Hypotheses
    too_long: Array  # [batch]: on either side


class Outputs:
    """Each output by its name. It is worked out when first asked for, by the method so named."""

    def __init__(self, ops: TextOps, text: Text, target_tokens: Array, answered: Answered) -> None:
        self._ops, self._text, self._target_tokens = ops, text, target_tokens
        self._source, self._options, self._found, self._too_long = answered
        self._ends = ops.equal(self._found.ids, text.target_id(text.eos))  # [tokens]
        self._made: dict[str, Array] = {}

    def __getitem__(self, key: str) -> Array:
        if key not in self._made:
            self._made[key] = getattr(self, f"_{key}")()
        return self._made[key]

    def of_signature(self, signature: str, key: str) -> Array:
        is_of_one_beam = signature in contract.SCORING and key in contract.BEAM_OUTPUTS
        return self[key][:, 0] if is_of_one_beam else self[key]

    def _flat_tokens(self) -> Array:
        """[tokens]: with the most attended source token for each unknown one, where asked for."""
        ops, found = self._ops, self._found
        tokens, rows = (
            ops.gather(self._target_tokens, found.ids),
            found.slots // found.shape(ops)[1],
        )
        replaces = ops.gather(self._options.replace_unk, rows) & ops.equal(found.ids, UNKNOWN_ID)

        def replaced() -> Array:
            attended = self._source.tokens.at(ops, rows, found.attended)
            if self._text.subword_option == "bpe":  # or it would fuse with the next word
                attended = ops.replace(
                    attended, f"(.){re.escape(self._text.bpe_delimiter)}$", r"\1"
                )
            return ops.where(replaces, attended, tokens)

        return ops.cond(ops.any(replaces), replaced, lambda: tokens)

    def _beams(self) -> Array:
        ops, words = self._ops, self._ops.true_at(~self._ends)
        batch, beam = self._found.shape(ops)
        tokens, slots = ops.gather(self["flat_tokens"], words), ops.gather(self._found.slots, words)
        joined = ops.join(tokens, slots, batch * beam, " ")
        for pattern, replacement in joining_rules(
            self._text.subword_option, self._text.bpe_delimiter
        ):
            joined = ops.replace(joined, pattern, replacement)
        return ops.reshape(joined, [batch, beam])

    def _classes(self) -> Array:
        return self["beams"]

    def _seq_output(self) -> Array:
        return self["beams"][:, 0]

    def _scores(self) -> Array:
        return self._found.scores

    def _log_probs(self) -> Array:
        return self._found.log_probs

    def _tokens(self) -> Array:
        return self._found.padded(self._ops, self["flat_tokens"], self._text.eos)

    def _lengths(self) -> Array:
        return self._found.count_of(self._ops, ~self._ends)

    def _finished(self) -> Array:
        return self._found.count_of(self._ops, self._ends) > 0

    def _status(self) -> Array:
        first_that_applies = {
            contract.TOO_LONG: self._too_long,
            contract.UNKNOWN_PHRASE: self._found.unknown_phrase,
            contract.UNMET: self._found.unmet,
            contract.CLIPPED: self._source.clipped,
            contract.UNFINISHED: (self["lengths"][:, 0] > 0) & ~self["finished"][:, 0],
        }
        status = self._ops.fill([self._ops.length(self._too_long)], contract.OK)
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

"""The inputs and signatures for scoring given translations."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping

from ...exports import contract
from ...text.limits import MAX_ROW_TOKENS
from .compat import Tensor, tf
from .endpoints import Signature, signature
from .text_in import Lexicon, Segmenter, Sentences, as_rows, optional_strings

MAX_TARGET_TOKENS = 2 * MAX_ROW_TOKENS  # the longest beam of the longest source


class Targets:
    """Translations to score. Feeding either input makes the search follow them."""

    def __init__(self, lexicon: Lexicon, segmenter: Segmenter, source: Sentences) -> None:
        batch = tf.size(source.too_long)

        def to_batch(values: Tensor, filler: Any) -> Tensor:
            return tf.concat([values, tf.fill([batch], filler)], 0)[:batch]

        self._text = optional_strings(contract.TARGET_TEXT)
        rows, oversized_text = as_rows(self._text)
        pieces = lexicon.segmented(rows, segmenter)
        self._tokens = tf.placeholder_with_default(pieces, None, contract.TARGET_TOKENS)
        rows, oversized = as_rows(self._tokens)
        oversized = to_batch(oversized, False) | to_batch(oversized_text, False)
        self._one_each = tf.equal(tf.size(rows), batch)
        self.forced = tf.size(rows) > 0
        self.given = lexicon.split(to_batch(rows, ""), oversized, tf.constant(0), MAX_TARGET_TOKENS)
        lengths = tf.where_v2(self.given.too_long, 0, source.ids.lengths)
        self.source_ids = dataclasses.replace(source.ids, lengths=lengths)

    def signatures(self, fed: Tensor, detailed: Mapping[str, Tensor]) -> dict[str, Signature]:
        keys = ("log_probs", "token_log_probs", "tokens", "lengths")
        outputs = {key: detailed[key][:, 0] for key in keys}
        outputs["status"] = tf.where_v2(self.given.too_long, contract.TOO_LONG, detailed["status"])
        views = {
            "score": {contract.INPUT: fed, contract.TARGET_TEXT: self._text},
            "score_tokens": {contract.INPUT: fed, contract.TARGET_TOKENS: self._tokens},
        }
        check = tf.Assert(self._one_each, ["scoring needs one translation for each sentence"])
        with tf.control_dependencies([check]):
            return {name: signature(inputs, outputs, name) for name, inputs in views.items()}

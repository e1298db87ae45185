"""Wire a model into one graph with all of its signatures."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping

from .. import contract
from ..model import Network, Text
from ..options import MAX_ROW_TOKENS, Decoding
from ..subwords import Subwords
from ..tfcompat import Tensor, building, tf
from . import text_out
from .endpoints import Built, Signature, signature, translation_signatures
from .rules import Rules
from .segment import segmenter_for
from .store import Store
from .text_in import Lexicon, Segmenter, Sentences, as_rows, optional_strings, source_inputs
from .translation import Translator

MAX_TARGET_TOKENS = 2 * MAX_ROW_TOKENS  # the longest beam of the longest source


def build(network: Network, text: Text, subwords: Subwords | None = None) -> Built:
    graph, store = tf.Graph(), Store()
    with building(graph):
        options = option_inputs()
        inputs = source_inputs()
        fed = inputs.sentences
        segmenter = segmenter_for(store, subwords, text)
        source = read_source(store, text, fed, segmenter, options["src_max_len_infer"])
        target_lexicon = Lexicon(store, "target", text.target_vocabulary)
        segments_targets = subwords and subwords.covers(text.target_vocabulary, text.bpe_delimiter)
        targets = _Targets(target_lexicon, segmenter if segments_targets else None, source)

        rules = _rules(options, inputs.best_only, text, source, targets)
        found, details = Translator(store, network, text)(
            targets.source_ids, targets.given.ids, rules
        )
        tokens = tf.gather(target_lexicon.tokens, found.ids)
        attended = source.tokens.at(found.places[:, 0], details.attended)
        replaces = options["replace_unk"] & ~targets.forced
        tokens = text_out.replace_unknown(text, found, tokens, attended, replaces)
        outputs = text_out.default_outputs(text, source, found, tokens)
        text_out.name_tensors(source, found, outputs)

        detailed = {
            **outputs,
            "source_tokens": source.tokens.padded(source.tokens.longest(), ""),
            "source_lengths": source.tokens.lengths,
            "finished": found.count(tf.equal(found.ids, text.target_id(text.eos))) > 0,
            "token_log_probs": found.padded(details.log_probs, 0.0),
        }
        if network.decoder.attention:
            detailed["attention"] = found.padded(details.attention, 0.0)
        signatures = {
            **translation_signatures(inputs, outputs),
            "detailed": signature({contract.INPUT: fed}, detailed, "detailed"),
            **targets.signatures(fed, detailed),
        }
    return Built(graph, store, signatures)


def option_inputs() -> dict[str, Tensor]:
    """Options are inputs outside the signatures. Each export sets their defaults as its own."""
    return {
        name: tf.placeholder_with_default(value, [], name=f"{contract.OPTION_SCOPE}/{name}")
        for name, value in Decoding().inputs().items()
    }


def read_source(
    store: Store, text: Text, fed: Tensor, segmenter: Segmenter, clip: Tensor
) -> Sentences:
    lexicon = Lexicon(store, "source", text.source_vocabulary)
    rows, oversized = as_rows(fed)
    return lexicon.split(lexicon.segmented(rows, segmenter), oversized, clip, MAX_ROW_TOKENS)


def output_limits(text: Text, lengths: Tensor, fixed: Tensor) -> Tensor:
    return tf.where_v2(fixed > 0, fixed, tf.maximum(2 * lengths, text.tgt_max_len + 1))


class _Targets:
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


def _rules(
    options: Mapping[str, Tensor],
    best_only: Tensor,
    text: Text,
    source: Sentences,
    targets: _Targets,
) -> Rules:
    forced, limits = (
        targets.forced,
        output_limits(text, source.ids.lengths, options["tgt_max_len_infer"]),
    )
    penalties = [options["length_penalty_weight"], options["coverage_penalty_weight"]]
    return Rules(
        width=tf.where_v2(forced, 1, options["beam_width"]),
        limits=tf.where_v2(forced, targets.given.ids.lengths + 1, limits),
        length_penalty_weight=options["length_penalty_weight"],
        coverage_penalty_weight=options["coverage_penalty_weight"],
        min_length=tf.where_v2(forced, 0, options["min_length"]),
        ban_unk=options["ban_unk"] & ~forced,
        prunes=best_only & tf.reduce_all(tf.equal(penalties, 0.0)),
        temperature=options["sampling_temperature"],
        forced=forced,
        targets=None,
    )

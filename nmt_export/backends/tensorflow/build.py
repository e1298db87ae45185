"""Wire a model into one graph with all of its signatures."""

from __future__ import annotations

from typing import Mapping

from ...exports import contract
from ...network.weights import Network
from ...options import Decoding
from ...search.rules import Rules
from ...search.translation import Translator
from ...text.limits import MAX_ROW_TOKENS
from ...text.subwords import Subwords
from ...text.vocabularies import Text
from . import text_out
from .compat import Tensor, building, tf
from .endpoints import Built, signature, translation_signatures
from .segment import segmenter_for
from .store import Store
from .targets import Targets
from .text_in import Lexicon, Segmenter, Sentences, as_rows, source_inputs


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
        targets = Targets(target_lexicon, segmenter if segments_targets else None, source)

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


def _rules(
    options: Mapping[str, Tensor],
    best_only: Tensor,
    text: Text,
    source: Sentences,
    targets: Targets,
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

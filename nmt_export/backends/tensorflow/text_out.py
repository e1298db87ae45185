"""Hypotheses to the outputs of `serving_default`."""

from __future__ import annotations

import re

from ...exports import contract
from ...network.ragged import join_rows
from ...search.hypotheses import Hypotheses
from ...text.vocabularies import UNKNOWN_ID, Text
from .compat import Tensor, tf
from .text_in import OTHER_WHITE_SPACE, Sentences, character_class


def default_outputs(
    text: Text, source: Sentences, found: Hypotheses, tokens: Tensor
) -> dict[str, Tensor]:
    """`tokens` are the strings for `found.ids`."""
    ends = tf.equal(found.ids, text.target_id(text.eos))
    words, slots = (tf.boolean_mask(values, ~ends) for values in (tokens, found.slots()))
    spaced = join_rows(words, slots, tf.size(found.scores), " ")
    beams = tf.reshape(join_subwords(spaced, text), tf.shape(found.scores))
    lengths = found.count(~ends)
    unfinished = (lengths[:, 0] > 0) & tf.equal(found.count(ends)[:, 0], 0)
    status = tf.where_v2(unfinished, contract.UNFINISHED, contract.OK)
    status = tf.where_v2(source.clipped, contract.CLIPPED, status)
    return {
        "seq_output": beams[:, 0],
        "beams": beams,
        "scores": found.scores,
        "log_probs": found.log_probs,
        "tokens": found.padded(tf.where_v2(ends, text.eos, tokens), text.eos),
        "lengths": lengths,
        "status": tf.where_v2(source.too_long, contract.TOO_LONG, status),
    }


def name_tensors(source: Sentences, found: Hypotheses, outputs: dict[str, Tensor]) -> None:
    """Name the tensors that are fetched without a signature."""
    tf.transpose(outputs["tokens"], [2, 0, 1], name=contract.BEAMS_NODE)
    tf.reduce_max(found.count(tf.ones_like(found.ids)), 1, name=contract.STEPS)
    unknown = tf.reduce_sum(tf.cast(tf.equal(source.ids.values, UNKNOWN_ID), tf.int32))
    tf.stack([unknown, tf.size(source.ids.values)], name=contract.TOKEN_COUNTS)


def join_subwords(spaced: Tensor, text: Text) -> Tensor:
    """Tokens joined by spaces, to text as the trainer writes it."""
    mark = re.escape(text.bpe_delimiter)
    any_space = character_class(" \x1c\x1d\x1e\x1f" + OTHER_WHITE_SPACE)  # as Python's str.split
    replacements = {
        "": [],
        # The trainer drops a last word that is still open.
        "bpe": [(f"(^| )([^ ]*{mark} )*[^ ]*{mark}$", ""), (f"{mark} ", "")],
        "spm": [(any_space, ""), ("^▁+|▁+$", ""), ("▁", " ")],
    }
    for pattern, replacement in replacements[text.subword_option]:
        spaced = tf.strings.regex_replace(spaced, pattern, replacement)
    return spaced


def replace_unknown(
    text: Text, found: Hypotheses, tokens: Tensor, attended: Tensor, on: Tensor
) -> Tensor:
    """Put the most attended source token, `attended`, in the place of each unknown token."""
    if text.subword_option == "bpe":  # or it would fuse with the next word
        attended = tf.strings.regex_replace(attended, f"(.){re.escape(text.bpe_delimiter)}$", r"\1")
    return tf.where(on & tf.equal(found.ids, UNKNOWN_ID), attended, tokens)

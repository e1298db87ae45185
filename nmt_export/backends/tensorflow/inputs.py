"""The graph's placeholders. One graph serves every signature, so each input has a default."""

from __future__ import annotations

from ...exports import contract
from ...options import TEXT_FLAGS, Decoding
from ...text.lexicon import Fed
from ...text.limits import MAX_ROW_BYTES
from ...text.pipeline import Call
from .compat import Tensor, tf
from .text_ops import join


class Inputs:
    def __init__(self, fixed: Decoding | None = None) -> None:
        """Options are inputs outside the signatures, whose defaults each export sets as its own.

        With `fixed` options, those of the search are constants.
        """
        examples, self._for_best = _optional("examples"), _optional("best_input")
        self._for_detailed = _optional(contract.DETAILED_SOURCE_NODE)
        by_signature = map(_join_tokens, (self._for_best, self._for_detailed))
        given = tf.concat([_features(examples), *by_signature], 0)
        self._by_key = {
            contract.EXAMPLES: examples,
            contract.INPUT: tf.placeholder_with_default(given, None, name=contract.SOURCE_NODE),
            contract.OPTIONS: _optional(contract.OPTIONS_NODE),
            contract.TARGET_TEXT: _optional(contract.TARGET_TEXT),
            contract.TARGET_TOKENS: _optional(contract.TARGET_TOKENS),
        }
        is_for_best = tf.size(self._for_best) > 0
        self.call = Call(
            source=as_rows(self._by_key[contract.INPUT]),
            options=as_rows(self._by_key[contract.OPTIONS]),
            target_text=as_rows(self._by_key[contract.TARGET_TEXT]),
            target_tokens=as_rows(self._by_key[contract.TARGET_TOKENS]),
            defaults={
                name: tf.constant(value)
                if fixed and name not in TEXT_FLAGS
                else _option(name, value)
                for name, value in (fixed or Decoding()).inputs().items()
            },
            best_only=tf.placeholder_with_default(is_for_best, [], contract.BEST_ONLY_NODE),
            detailed=tf.size(self._for_detailed) > 0,
            with_attention=True,  # a request runs only what its outputs need
        )

    def placeholder(self, signature: str, key: str) -> Tensor:
        if key == contract.INPUT and signature in contract.DETAILED:
            return self._for_detailed
        return self._for_best if signature == "best" else self._by_key[key]

    def checks(self, signature: str) -> list[Tensor]:
        """Ops that fail unless the signature's inputs have as many rows as each other."""
        if signature not in contract.ONE_FOR_EACH:
            return []
        call = self.call
        count = sum(
            tf.size(fed.rows) for fed in (call.options, call.target_text, call.target_tokens)
        )
        one_each = tf.equal(count, tf.size(call.source.rows))
        return [tf.Assert(one_each, [contract.ONE_FOR_EACH[signature]])]


def as_rows(fed: Tensor) -> Fed:
    """Strings of any rank as [batch]."""
    rows = _join_tokens(fed)
    oversized = tf.strings.length(rows) > MAX_ROW_BYTES
    # One invalid byte, copied to an output, would spoil a whole REST reply.
    rows = tf.strings.unicode_transcode(tf.where_v2(oversized, "", rows), "UTF-8", "UTF-8")
    return Fed(rows, oversized)


def _optional(name: str) -> Tensor:
    return tf.placeholder_with_default(tf.constant([], tf.string), None, name=name)


def _option(name: str, value: object) -> Tensor:
    return tf.placeholder_with_default(value, [], name=f"{contract.OPTION_SCOPE}/{name}")


def _features(examples: Tensor) -> Tensor:
    serialized = tf.reshape(examples, [-1])
    parsed = tf.raw_ops.ParseExample(  # tf.io.parse_example now makes an op that 1.15 lacks
        serialized=serialized,
        names=tf.constant([], tf.string),
        sparse_keys=[contract.INPUT],
        sparse_types=[tf.string],
        dense_keys=[],
        dense_defaults=[],
        dense_shapes=[],
    )
    return join(parsed.sparse_values[0], parsed.sparse_indices[0][:, 0], tf.size(serialized), " ")


def _join_tokens(fed: Tensor) -> Tensor:
    shape = tf.concat([tf.shape(fed), [1]], 0)
    return tf.reduce_join(tf.reshape(fed, [shape[0], tf.reduce_prod(shape[1:])]), 1, separator=" ")

"""The graph's placeholders. One graph serves every signature, so each input has a default."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...exports import contract, tensors
from ...options import TEXT_FLAGS, Decoding
from ...text.lexicon import Fed
from ...text.limits import MAX_ROW_BYTES
from ...text.pipeline import Call
from ..graph import Value
from .compat import tf
from .text_ops import GraphText
from .writer import STRING


class Inputs:
    def __init__(self, ops: GraphText, fixed: Decoding | None = None) -> None:
        """Options are inputs outside the signatures, whose defaults each export sets as its own.

        With `fixed` options, those of the search are constants.
        """
        self._ops = ops
        for_best, for_detailed = (
            _join_tokens(ops, self._strings(name, contract.INPUT)) for name in ("best", "detailed")
        )
        examples = _features(ops, self._strings("classify", contract.EXAMPLES))
        given = ops.concat([examples, for_best, for_detailed])
        self.call = Call(
            source=as_rows(ops, self._strings(contract.DEFAULT_SIGNATURE, contract.INPUT, given)),
            options=as_rows(ops, self._strings(contract.GUIDED, contract.OPTIONS)),
            target_text=as_rows(ops, self._strings("score", contract.TARGET_TEXT)),
            target_tokens=as_rows(ops, self._strings("score_tokens", contract.TARGET_TOKENS)),
            defaults={
                name: ops.constant(value)
                if fixed and name not in TEXT_FLAGS
                else self._option(name, value)
                for name, value in (fixed or Decoding()).inputs().items()
            },
            best_only=self._optional(contract.BEST_ONLY_NODE, ops.length(for_best) > 0, []),
            detailed=ops.length(for_detailed) > 0,
            with_attention=True,  # a request runs only what its outputs need
        )

    def checks(self, signature: str) -> list[Value]:
        """Ops that fail unless the signature's inputs have as many rows as each other."""
        if signature not in contract.ONE_FOR_EACH:
            return []
        ops, call = self._ops, self.call
        rows: list[Any] = [
            ops.length(fed.rows)
            for fed in (call.source, call.options, call.target_text, call.target_tokens)
        ]
        one_each = ops.equal(rows[0], rows[1] + rows[2] + rows[3])
        return [ops.node("Assert", [one_each, contract.ONE_FOR_EACH[signature]], T=[STRING])]

    def _strings(self, signature: str, key: str, default: Value | None = None) -> Value:
        name = tensors.input_of(signature, key).name[: -len(":0")]
        return self._optional(name, np.array([], STRING) if default is None else default, None)

    def _option(self, name: str, value: object) -> Value:
        """Its default is a constant that nothing else shares."""
        name, array = f"{contract.OPTION_SCOPE}/{name}", self._ops.writer.as_array(value)
        default = self._ops.writer.named(
            f"{name}/default", "Const", output=array.dtype, value=array, dtype=array.dtype
        )
        return self._optional(name, default, [])

    def _optional(self, name: str, default: Any, shape: list[int] | None) -> Value:
        named = self._ops.writer.named
        return named(name, "PlaceholderWithDefault", [default], shape=tf.TensorShape(shape))


def as_rows(ops: GraphText, fed: Value) -> Fed:
    """Strings of any rank as [batch]."""
    rows = _join_tokens(ops, fed)
    oversized = ops.byte_lengths(rows) > MAX_ROW_BYTES
    # One invalid byte, copied to an output, would spoil a whole REST reply.
    encodings = {"input_encoding": "UTF-8", "output_encoding": "UTF-8"}
    return Fed(
        ops.node("UnicodeTranscode", [ops.where(oversized, "", rows)], **encodings), oversized
    )


def _features(ops: GraphText, examples: Value) -> Value:
    serialized = ops.reshape(examples, [-1])
    places, values = ops.writer.nodes(
        "ParseExample",
        [serialized, np.array([], STRING), contract.INPUT],
        [np.int64, STRING],
        Nsparse=1,
        sparse_types=[STRING],
        Ndense=0,
        Tdense=[],
        dense_shapes=[],
    )
    return ops.join(values, places[:, 0], ops.length(serialized), " ")


def _join_tokens(ops: GraphText, fed: Value) -> Value:
    shape = ops.concat([ops.shape(fed), [1]])
    return ops.join_along(ops.reshape(fed, [shape[0], ops.reduce("Prod", shape[1:], 0)]), 1, " ")

"""TensorFlow's protobuf forms of tensors and examples."""

from __future__ import annotations

import asyncio
import io
import math
from typing import Any, Mapping

import numpy as np
from tensorflow.core.framework.types_pb2 import DataType

from ..backends.protowire import read_varint
from ..exports import contract, tensors
from . import rows
from .refusal import Refusal

_PIECE_VALUES = 20_000  # other requests wait while one piece of a reply is written

# The typed fields, as TF Serving fills them; clients read `float_val`, not `tensor_content`.
_FIELDS = {
    tensors.STRING: "string_val",
    tensors.FLOAT: "float_val",
    tensors.INT32: "int_val",
    tensors.BOOL: "bool_val",
}


def inputs_of(given: Mapping[str, Any], max_body_bytes: int) -> dict[str, list[bytes]]:
    if len(given) > 2:
        raise Refusal(f"No signature takes {len(given)} inputs. {rows.OPTIONS_ADVICE}")
    return {key: _rows(f"The input {key:.60}", given[key], max_body_bytes) for key in given}


def examples_of(given: Any, max_body_bytes: int) -> list[bytes]:
    """Each example's text."""
    with_context = given.example_list_with_context
    examples = given.example_list.examples or with_context.examples
    rows.check_count(len(examples))
    own = [_text_of(example) for example in examples]
    return rows.of_examples(own, _text_of(with_context.context) or b"", max_body_bytes)


async def fill(tensor: Any, dtype: str, values: np.ndarray) -> None:
    tensor.dtype = DataType.Value(dtype)
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    flat = values.ravel()
    for start in range(0, len(flat), _PIECE_VALUES):
        if start:
            await asyncio.sleep(0)
        piece = flat[start : start + _PIECE_VALUES].tolist()
        if dtype == tensors.STRING:
            piece = list(map(str.encode, piece))
        getattr(tensor, _FIELDS[dtype]).extend(piece)


def _text_of(example: Any) -> bytes | None:
    features = example.features.feature
    rows.check_features(features)
    if contract.INPUT not in features:
        return None
    if features[contract.INPUT].WhichOneof("kind") not in (None, "bytes_list"):
        raise Refusal(f"The feature {contract.INPUT} must be a bytes_list.")
    return b" ".join(features[contract.INPUT].bytes_list.value)


def _rows(subject: str, tensor: Any, max_body_bytes: int) -> list[bytes]:
    if tensor.dtype != DataType.Value(tensors.STRING):
        raise Refusal(f"{subject} must be of type string.")
    shape = [dim.size for dim in tensor.tensor_shape.dim[: rows.MAX_RANK + 1]]
    countable = math.prod(size for size in shape if size) < 2**63
    if len(shape) > rows.MAX_RANK or min(shape, default=0) < 0 or not countable:
        raise Refusal(f"{subject} has the impossible shape {shape}.")
    rows.check_count(shape[0] if shape else 1)
    count = math.prod(shape)
    if tensor.tensor_content:
        return rows.of_tensor(shape, _unpacked(subject, tensor.tensor_content, count))
    # As in TensorFlow, the last value stands for all that follow.
    values = list(tensor.string_val[:count])
    last, missing = values[-1] if values else b"", count - len(values)
    rows.check_expanded(sum(map(len, values)) + missing * (len(last) + 1), max_body_bytes)
    return rows.of_tensor(shape, values + [last] * missing)


def _unpacked(subject: str, content: bytes, count: int) -> list[bytes]:
    """`tensor_content` holds each string's length, and then all their bytes."""
    stream = io.BytesIO(content)
    fault = Refusal(f"{subject} has a tensor_content that does not hold {count} strings.")
    try:
        sizes = [read_varint(stream) for _ in range(count)]
    except (IndexError, RecursionError):
        raise fault from None
    if stream.tell() + sum(sizes) != len(content):
        raise fault
    return [stream.read(size) for size in sizes]

"""TF Serving's JSON forms of tensors and examples."""

from __future__ import annotations

import base64
from typing import Any, Mapping, Sequence

import numpy as np

from ..backends.tensorflow.compat import tf
from ..exports import contract
from .refusal import Refusal

_MAX_RANK = 8


_decode: Any = np.frompyfunc(bytes.decode, 1, 1)


def as_lists(array: np.ndarray) -> Any:
    return (_decode(array) if array.dtype == object else array).tolist()


def inputs_of(body: Mapping[str, Any], names: Sequence[str]) -> dict[str, np.ndarray]:
    if ("instances" in body) == ("inputs" in body):
        raise Refusal("A request needs exactly one of the keys 'instances' and 'inputs'.")
    if "inputs" in body:
        columns = _named(body["inputs"], names)
        for name in names:
            if name not in columns:
                raise Refusal(f"Missing named input: {name} in 'inputs' object.")
        return {name: _tensor(columns[name]) for name in names}
    if not isinstance(body["instances"], list) or not body["instances"]:
        raise Refusal("'instances' must be a list of at least one row.")
    rows = [_named(row, names) for row in body["instances"]]
    if any(set(row) != set(names) for row in rows):
        raise Refusal(f"Each row of 'instances' must have exactly the keys {list(names)}.")
    return {name: _tensor([row[name] for row in rows]) for name in names}


def reply_to(body: Mapping[str, Any], outputs: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """A reply has its request's form, and a single output goes without its name."""
    columns = {name: as_lists(values) for name, values in outputs.items()}
    only = next(iter(columns.values())) if len(columns) == 1 else None
    if "inputs" in body:
        return {"outputs": columns if only is None else only}
    rows = [dict(zip(columns, row)) for row in zip(*columns.values())]
    return {"predictions": rows if only is None else only}


def examples_of(body: Mapping[str, Any]) -> list[bytes]:
    examples, context = body.get("examples"), body.get("context", {})
    if not isinstance(examples, list) or not all(isinstance(e, dict) for e in [*examples, context]):
        raise Refusal(
            'A request needs \'examples\': a list of objects such as {"seq_input": "a sentence"}.'
        )
    serialized = []
    for features in examples:
        example = tf.train.Example()
        value = {**context, **features}.get(contract.INPUT, [])  # the graph reads no other feature
        example.features.feature[contract.INPUT].bytes_list.value.extend(_tensor(value).flat)
        serialized.append(example.SerializeToString())
    return serialized


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["b64"] and isinstance(value["b64"], str)


def _named(value: Any, names: Sequence[str]) -> Mapping[str, Any]:
    return value if isinstance(value, dict) and not _is_base64(value) else {names[0]: value}


def _tensor(value: Any) -> np.ndarray:
    shape: list[int] = []
    level = [value]
    while level and all(isinstance(item, list) for item in level) and len(shape) < _MAX_RANK:
        if len({len(item) for item in level}) > 1:
            raise Refusal("Lists in a tensor must have equal lengths.")
        shape.append(len(level[0]))
        level = [inner for item in level for inner in item]
    return np.array([_string(item) for item in level], dtype=object).reshape(shape)


def _string(value: Any) -> bytes:
    try:
        if isinstance(value, str):
            return value.encode("utf-8", "surrogateescape")
        if _is_base64(value):
            return base64.b64decode(value["b64"], validate=True)
    except ValueError as error:
        raise Refusal(f"A string cannot be decoded: {error}") from error
    raise Refusal(f"JSON Value: {value!r:.60} is not of expected type: string")

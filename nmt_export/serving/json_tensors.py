"""TF Serving's JSON forms of tensors and examples."""

from __future__ import annotations

import base64
import json
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from ..exports import contract
from . import rows
from .padding import Outputs
from .refusal import Refusal
from .version import Version

_PIECE_VALUES = 10_000  # other requests wait while one piece of a reply is written

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class PredictRequest(NamedTuple):
    signature: str
    inputs: dict[str, list[bytes]]
    in_rows: bool


def to_predict(data: bytes, version: Version) -> PredictRequest:
    body = _parse(data)
    name = _signature_of(body)
    inputs = _inputs_of(body, version.signature(name).inputs)
    return PredictRequest(name, inputs, in_rows="instances" in body)


def to_classify(data: bytes, max_body_bytes: int) -> tuple[str, list[bytes]]:
    """The signature, and each example's text."""
    body = _parse(data)
    return _signature_of(body), _examples_of(body, max_body_bytes)


def _parse(data: bytes) -> dict[str, Any]:
    try:
        body = json.loads(data.decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"JSON Parse error: {error}") from error
    if not isinstance(body, dict) or not isinstance(body.get("signature_name", ""), str):
        raise Refusal("The body must be a JSON object, and its signature_name a string.")
    return body


def _signature_of(body: Mapping[str, Any]) -> str:
    return body.get("signature_name") or contract.DEFAULT_SIGNATURE


def _inputs_of(body: Mapping[str, Any], names: Sequence[str]) -> dict[str, list[bytes]]:
    if ("instances" in body) == ("inputs" in body):
        raise Refusal("A request needs exactly one of the keys 'instances' and 'inputs'.")
    _check_keys(body, ("instances", "inputs", "signature_name"), "The request")
    if "inputs" in body:
        columns = _named(body["inputs"], names)
        for name in names:
            if name not in columns:
                raise Refusal(f"Missing named input: {name} in 'inputs' object.")
        _check_keys(columns, names, f"The signature {_signature_of(body)}")
        return {name: _rows(columns[name]) for name in names}
    if not isinstance(body["instances"], list) or not body["instances"]:
        raise Refusal("'instances' must be a list of at least one row.")
    rows.check_count(len(body["instances"]))
    instances = [_named(instance, names) for instance in body["instances"]]
    for instance in instances:
        _check_keys(instance, names, f"The signature {_signature_of(body)}")
        if len(instance) < len(names):
            raise Refusal(f"Each row of 'instances' must have exactly the keys {list(names)}.")
    return {name: _rows([instance[name] for instance in instances]) for name in names}


def _examples_of(body: Mapping[str, Any], max_body_bytes: int) -> list[bytes]:
    examples, context = body.get("examples"), body.get("context", {})
    if isinstance(examples, list):
        rows.check_count(len(examples))
    if not isinstance(examples, list) or not all(isinstance(e, dict) for e in [*examples, context]):
        raise Refusal(
            'A request needs \'examples\': a list of objects such as {"seq_input": "a sentence"}.'
        )
    _check_keys(body, ("examples", "context", "signature_name"), "The request")
    own = [_text_of(features) for features in examples]
    return rows.of_examples(own, _text_of(context) or b"", max_body_bytes)


def prediction(outputs: Outputs, in_rows: bool) -> Iterator[str]:
    """A reply, in pieces. It has its request's form, and a single output goes without its name."""
    yield '{"predictions": ' if in_rows else '{"outputs": '
    first, *others = outputs.values()
    if not others:
        yield from _array(first)
    elif in_rows:
        each_row = ({k: v[row, ...] for k, v in outputs.items()} for row in range(len(first)))
        yield from _listed(map(_object, each_row))
    else:
        yield from _object(outputs)
    yield "}"


def classification(outputs: Outputs) -> Iterator[str]:
    yield '{"results": '
    each_row = zip(outputs["classes"], outputs["scores"])
    yield from _listed([_encode(list(zip(beams, scores.tolist())))] for beams, scores in each_row)
    yield "}"


def _listed(items: Iterable[Iterable[str]]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        if index:
            yield ", "
        yield from item
    yield "]"


def _object(arrays: Outputs) -> Iterator[str]:
    if sum(array.size for array in arrays.values()) <= _PIECE_VALUES:
        yield _encode({key: array.tolist() for key, array in arrays.items()})
        return
    for index, (key, array) in enumerate(arrays.items()):
        yield f'{", " if index else "{"}"{key}": '
        yield from _array(array)
    yield "}"


def _array(array: np.ndarray) -> Iterator[str]:
    if array.size <= _PIECE_VALUES or array.ndim == 1:
        yield _encode(array.tolist())
    else:
        yield from _listed(map(_array, array))


def _check_keys(given: Iterable[str], known: Sequence[str], subject: str) -> None:
    """TF Serving ignores some unknown keys, and so would ignore an option in silence."""
    for key in given:
        if key not in known:
            raise Refusal(f"{subject} takes no {key!r:.60}. {rows.OPTIONS_ADVICE}")


def _text_of(features: Mapping[str, Any]) -> bytes | None:
    rows.check_features(features)
    if contract.INPUT not in features:
        return None
    (text,) = _rows([features[contract.INPUT]])
    return text


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["b64"] and isinstance(value["b64"], str)


def _named(value: Any, names: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(value, dict) and not _is_base64(value):
        return value
    return {contract.INPUT if contract.INPUT in names else names[0]: value}


def _rows(value: Any) -> list[bytes]:
    shape: list[int] = []
    level = [value]
    while level and all(isinstance(item, list) for item in level) and len(shape) < rows.MAX_RANK:
        if len({len(item) for item in level}) > 1:
            raise Refusal("Lists in a tensor must have equal lengths.")
        shape.append(len(level[0]))
        rows.check_count(shape[0])
        level = [inner for item in level for inner in item]
    return rows.of_tensor(shape, [_string(item) for item in level])


def _string(value: Any) -> bytes:
    try:
        if isinstance(value, str):
            return value.encode("utf-8", "surrogateescape")
        if _is_base64(value):
            return base64.b64decode(value["b64"], validate=True)
    except ValueError as error:
        raise Refusal(f"A string cannot be decoded: {error}") from error
    raise Refusal(f"JSON Value: {value!r:.60} is not of expected type: string")

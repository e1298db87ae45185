"""The serialized tf.Examples that `classify` takes, without TensorFlow."""

from __future__ import annotations

from ..backends.protowire import field, fields
from ..errors import OptionError
from . import contract

# Example.features, Features.feature, Feature.bytes_list and BytesList.value are each field 1.
_ONLY = 1
_KEY, _VALUE = 1, 2  # of a map's entry


def serialized(text: bytes) -> bytes:
    feature = field(_ONLY, field(_ONLY, text))
    entry = field(_KEY, contract.INPUT.encode()) + field(_VALUE, feature)
    return field(_ONLY, field(_ONLY, entry))


def text_of(example: bytes) -> bytes:
    """The strings of its feature `seq_input`, joined by spaces."""
    try:
        feature = {}
        for entry in map(fields, fields(_merged(fields(example), _ONLY)).get(_ONLY, [])):
            if _merged(entry, _KEY) == contract.INPUT.encode():  # the last one holds
                feature = fields(_merged(entry, _VALUE))
        if set(feature) - {_ONLY}:
            raise OptionError(f"the feature {contract.INPUT} must be a bytes_list.")
        return b" ".join(fields(_merged(feature, _ONLY)).get(_ONLY, []))
    except (LookupError, TypeError, RecursionError) as error:
        raise OptionError(
            "an input of `classify` is not a serialized tf.Example. For text, use serving_default."
        ) from error


def _merged(message: dict[int, list[bytes]], number: int) -> bytes:
    return b"".join(message.get(number, []))

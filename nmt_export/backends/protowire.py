"""Protobuf's wire format, for messages whose classes need a newer protobuf than forks have."""

from __future__ import annotations

import io
from collections import defaultdict
from typing import Any

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5


def read_varint(stream: io.BytesIO) -> int:
    byte = stream.read(1)[0]
    return byte if byte < 0x80 else (byte & 0x7F) | read_varint(stream) << 7


def fields(message: bytes) -> dict[int, list[Any]]:
    """Each field's values: an int for a varint, else bytes."""
    stream, found = io.BytesIO(message), defaultdict(list)
    while stream.tell() < len(message):
        number, kind = divmod(read_varint(stream), 8)
        size = (
            read_varint(stream) if kind in (_VARINT, _BYTES) else {_FIXED64: 8, _FIXED32: 4}[kind]
        )
        if kind != _VARINT and size > len(message) - stream.tell():
            raise IndexError("the message is cut short")
        found[number].append(size if kind == _VARINT else stream.read(size))
    return dict(found)


def field(number: int, payload: bytes) -> bytes:
    """A string or message field."""
    return _varint(number * 8 + _BYTES) + _varint(len(payload)) + payload


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)

"""How many partitions each variable was saved in.

TensorFlow's reader joins the partitions without telling, and hparams may not know of them.
The .index file is an uncompressed LevelDB table that maps names to BundleEntryProto.
"""

from __future__ import annotations

import io
from typing import Iterator

from ..backends.protowire import read_varint
from ..backends.tensorflow.compat import BundleEntryProto

_FOOTER_BYTES = 48


def count(index: bytes) -> dict[str, int]:
    footer = io.BytesIO(index[-_FOOTER_BYTES:])
    _block(index, footer)  # the table's own metadata
    counts = {}
    for _, handle in _entries(_block(index, footer)):
        for key, value in _entries(_block(index, io.BytesIO(handle))):
            if key[:1] > b"\0":  # the header's key is empty, and a slice's starts with NUL
                counts[key.decode()] = len(BundleEntryProto.FromString(value).slices) or 1
    return counts


def _block(table: bytes, handle: io.BytesIO) -> bytes:
    offset, size = read_varint(handle), read_varint(handle)
    return table[offset : offset + size]


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)  # less the restart points
    stream, key = io.BytesIO(block), b""
    while stream.tell() < end:
        shared, fresh, size = read_varint(stream), read_varint(stream), read_varint(stream)
        key = key[:shared] + stream.read(fresh)
        yield key, stream.read(size)

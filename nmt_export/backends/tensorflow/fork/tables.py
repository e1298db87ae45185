"""Stand-ins for the lookup tables of a fork's class, made of constants in place of files."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Iterator, Mapping, Sequence
from unittest import mock

import numpy as np

from ....text.files import read_lines
from ....text.vocabularies import UNKNOWN, UNKNOWN_ID
from ..compat import Tensor, tensorflow, tf


class Table:
    """Stands for a lookup table in either direction. Models only look up a few symbols."""

    def __init__(
        self, tokens: Sequence[str], unknown_id: int = UNKNOWN_ID, unknown: str = UNKNOWN
    ) -> None:
        self._size = len(tokens)
        self._unknown_id, self._unknown = unknown_id, unknown
        self._tokens = tf.constant(np.array([token.encode() for token in tokens], dtype=object))

    def lookup(self, keys: Tensor, name: str | None = None) -> Tensor:
        keys = tf.convert_to_tensor(keys)
        if keys.dtype != tf.string:
            known = (keys >= 0) & (keys < self._size)
            tokens = tf.gather(self._tokens, tf.clip_by_value(keys, 0, self._size - 1))
            return tf.where_v2(known, tokens, self._unknown)
        found = tf.equal(keys[..., None], self._tokens)  # [..., vocabulary]
        ids = tf.where_v2(found, tf.range(self._size, dtype=tf.int64), self._size)
        first = tf.reduce_min(ids, -1)
        return tf.where_v2(first < self._size, first, self._unknown_id)

    def size(self, name: str | None = None) -> Tensor:
        return tf.constant(self._size, tf.int64)


def modules_with(name: str) -> list[Any]:
    """The loaded modules that have this global, under whatever name a fork imported them."""
    if hasattr(tensorflow, "contrib"):
        tensorflow.contrib.seq2seq  # noqa: B018  (loaded on first use)
    return [each for each in list(sys.modules.values()) if name in getattr(each, "__dict__", {})]


@contextlib.contextmanager
def standing_in(vocabularies: Mapping[str, Sequence[str]]) -> Iterator[None]:
    """Tables that the class makes from a file become ours. `vocabularies` are by path."""

    def in_place_of(original: Any, default: Any, role: str) -> Any:
        def table(
            vocabulary_file: Any, *others: Any, default_value: Any = default, **more: Any
        ) -> Any:
            if others or more.keys() - {"name"} or not isinstance(vocabulary_file, str):
                # Hash buckets, columns and the like: its ops are then refused by name.
                return original(vocabulary_file, *others, default_value=default_value, **more)
            tokens = vocabularies.get(vocabulary_file) or list(read_lines(vocabulary_file))
            return Table(tokens, **{role: default_value})

        return table

    makers = {
        "index_table_from_file": (-1, "unknown_id"),
        "index_to_string_table_from_file": ("UNK", "unknown"),
    }
    with contextlib.ExitStack() as patches:
        for name, (default, role) in makers.items():
            for module in modules_with(name):
                stand_in = in_place_of(vars(module)[name], default, role)
                patches.enter_context(mock.patch.object(module, name, stand_in))
        yield

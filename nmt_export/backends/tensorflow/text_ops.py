"""`TextOps` as nodes of the default graph."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from .array_ops import GraphArrays
from .compat import Tensor, tf


def join(strings: Tensor, groups: Tensor, count: Any, separator: str) -> Tensor:
    joined = tf.raw_ops.UnsortedSegmentJoin(
        inputs=strings, segment_ids=groups, num_segments=count, separator=separator
    )
    joined.set_shape([None])
    return joined


class GraphText(GraphArrays):
    def table(self, name: str, keys: Sequence[str], default: int) -> Callable[[Tensor], Tensor]:
        stored = self.store.variable(f"{name}/keys", keys)
        return self.store.table(
            f"{name}/table", stored, tf.range(len(keys), dtype=tf.int64), default
        )

    def strings(self, name: str, values: Sequence[str]) -> Tensor:
        return self.store.variable(name, values)

    def split_at(self, strings: Tensor, separator: str) -> tuple[Tensor, Tensor]:
        indices, parts, _ = tf.raw_ops.StringSplit(input=strings, delimiter=separator)
        return parts, self.group_sum(tf.ones_like(parts, tf.int32), indices[:, 0], tf.size(strings))

    replace = staticmethod(tf.strings.regex_replace)
    matches = staticmethod(tf.strings.regex_full_match)
    byte_lengths = staticmethod(tf.strings.length)
    join = staticmethod(join)

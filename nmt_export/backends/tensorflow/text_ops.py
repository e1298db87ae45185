"""`TextOps` as nodes of the default graph."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ...network.ragged import owners
from ...text.recipe import Rule, Steps, Table
from .array_ops import DTYPES, GraphArrays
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

    def rewriter(self, name: str, steps: Steps) -> Callable[[Tensor], Tensor]:
        appliers = [self._applier(f"{name}/{place}", step) for place, step in enumerate(steps)]

        def rewrite(strings: Tensor) -> Tensor:
            for apply in appliers:
                strings = apply(strings)
            return strings

        return rewrite

    def _applier(self, name: str, step: Rule | Table) -> Callable[[Tensor], Tensor]:
        if isinstance(step, Rule):
            return lambda strings: self.replace(strings, step.pattern, step.replacement)
        # No word is empty, so place 0 stands for those that the table lacks.
        look_up = self.table(name, ["", *step.words], 0)
        replacements = self.strings(f"{name}/values", ["", *step.words.values()])

        def apply(strings: Tensor) -> Tensor:
            words, counts = self.split_at(strings, " ")
            places = look_up(words)
            words = tf.where_v2(places > 0, self.gather(replacements, places), words)
            return join(words, owners(self, counts), tf.size(strings), " ")

        return apply

    def split_at(self, strings: Tensor, separator: str) -> tuple[Tensor, Tensor]:
        indices, parts, _ = tf.raw_ops.StringSplit(input=strings, delimiter=separator)
        return parts, self.group_sum(tf.ones_like(parts, tf.int32), indices[:, 0], tf.size(strings))

    def numbers(self, strings: Tensor, kind: type) -> Tensor:
        return tf.strings.to_number(strings, DTYPES[kind])

    replace = staticmethod(tf.strings.regex_replace)
    matches = staticmethod(tf.strings.regex_full_match)
    byte_lengths = staticmethod(tf.strings.length)
    join = staticmethod(join)

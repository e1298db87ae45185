"""`TextOps` as nodes of a TensorFlow graph."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from ...network.ragged import owners
from ...text.recipe import Rule, Steps, Table
from ..graph import BOOL, Value
from .array_ops import GraphArrays
from .writer import INT, STRING

Function = Callable[[Any], Any]


class GraphText(GraphArrays):
    def table(self, name: str, keys: Sequence[str], default: int) -> Function:
        stored = self.store.variable(f"{name}/keys", keys)
        return self.store.table(f"{name}/table", stored, self.range(len(keys)), default)

    def strings(self, name: str, values: Sequence[str]) -> Value:
        return self.store.variable(name, values)

    def rewriter(self, name: str, steps: Steps) -> Function:
        appliers = [self._applier(f"{name}/{place}", step) for place, step in enumerate(steps)]

        def rewrite(strings: Any) -> Value:
            for apply in appliers:
                strings = apply(strings)
            return strings

        return rewrite

    def _applier(self, name: str, step: Rule | Table) -> Function:
        if isinstance(step, Rule):
            return lambda strings: self.replace(strings, step.pattern, step.replacement)
        # No word is empty, so place 0 stands for those that the table lacks.
        look_up = self.table(name, ["", *step.words], 0)
        replacements = self.strings(f"{name}/values", ["", *step.words.values()])

        def apply(strings: Any) -> Value:
            words, counts = self.split_at(strings, " ")
            places = look_up(words)
            words = self.where(places > 0, self.gather(replacements, places), words)
            return self.join(words, owners(self, counts), self.length(strings), " ")

        return apply

    def replace(self, strings: Any, pattern: str, replacement: str) -> Value:
        return self.node("StaticRegexReplace", [strings], pattern=pattern, rewrite=replacement)

    def matches(self, strings: Any, pattern: str) -> Value:
        return self.node("StaticRegexFullMatch", [strings], BOOL, pattern=pattern)

    def numbers(self, strings: Any, kind: type) -> Value:
        dtype = self.writer.dtypes[kind]
        return self.node("StringToNumber", [strings], dtype, out_type=dtype)

    def byte_lengths(self, strings: Any) -> Value:
        return self.node("StringLength", [strings], INT)

    def split_at(self, strings: Any, separator: str) -> tuple[Value, Value]:
        places, parts = self.writer.nodes("StringSplit", [strings, separator], [np.int64, STRING])
        ones = self.fill([self.length(parts)], 1)
        return parts, self.group_sum(ones, places[:, 0], self.length(strings))

    def join(self, strings: Any, groups: Any, count: Any, separator: str) -> Value:
        return self.node("UnsortedSegmentJoin", [strings, groups, count], separator=separator)

    def join_along(self, strings: Any, axis: int, separator: str = "") -> Value:
        return self.node("ReduceJoin", [strings, axis], separator=separator)

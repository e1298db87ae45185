"""`TextOps` in NumPy, computed at once. Strings are `str` in arrays of objects."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Sequence

import numpy as np

from ...text.recipe import Steps, all_rewritten, compiled

DTYPES = {int: np.int64, float: np.float32, bool: np.bool_, str: object}


def as_strings(values: Sequence[str]) -> Any:
    return np.array(values, dtype=object)


def _typed(value: Any) -> Any:
    """Left alone, NumPy would make fixed-width strings and float64."""
    return np.array(value, DTYPES[type(value)]) if type(value) in (str, float) else value


class EagerText:
    def constant(self, value: Any) -> Any:
        array = np.asarray(_typed(value))
        return array.astype(np.float32) if array.dtype == np.float64 else array

    def stored(self, name: str, values: np.ndarray) -> Any:
        return values

    def fill(self, shape: Sequence[Any], value: Any) -> Any:
        return np.full(shape, _typed(value))

    def range(self, stop: Any) -> Any:
        return np.arange(stop)

    def length(self, values: Any, axis: int = 0) -> Any:
        return np.int64(values.shape[axis])

    def cast(self, values: Any, kind: type) -> Any:
        return values.astype(DTYPES[kind])

    def reshape(self, values: Any, shape: Sequence[Any]) -> Any:
        return values.reshape(shape)

    def transpose(self, values: Any, axes: Sequence[int]) -> Any:
        return values.transpose(axes)

    def concat(self, parts: Sequence[Any], axis: int = 0) -> Any:
        return np.concatenate(parts, axis)

    def gather(self, values: Any, indices: Any) -> Any:
        return values[indices]

    def true_at(self, mask: Any) -> Any:
        return mask.ravel().nonzero()[0]

    def where(self, condition: Any, chosen: Any, otherwise: Any) -> Any:
        return np.where(condition, _typed(chosen), _typed(otherwise))

    def equal(self, first: Any, second: Any) -> Any:
        return first == _typed(second)

    def minimum(self, first: Any, second: Any) -> Any:
        return np.minimum(first, second)

    def maximum(self, first: Any, second: Any) -> Any:
        return np.maximum(first, second)

    def sum(self, values: Any, axis: int | None = None, keepdims: bool = False) -> Any:
        return values.sum(axis, keepdims=keepdims)

    def max(self, values: Any, axis: int | None = None, keepdims: bool = False) -> Any:
        return values.max(axis, keepdims=keepdims)

    def any(self, mask: Any, axis: int | None = None, keepdims: bool = False) -> Any:
        return mask.any(axis, keepdims=keepdims)

    def cumsum(self, values: Any, axis: int = 0, exclusive: bool = False) -> Any:
        return values.cumsum(axis) - values if exclusive else values.cumsum(axis)

    def group_sum(self, values: Any, groups: Any, count: Any) -> Any:
        return np.bincount(groups, values, count).astype(values.dtype)

    def group_max(self, values: Any, groups: Any, count: Any) -> Any:
        highest = np.full(count, -1)
        np.maximum.at(highest, groups, values)
        return highest

    def cond(self, condition: Any, chosen: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        return chosen() if condition else otherwise()

    def table(self, name: str, keys: Sequence[str], default: int) -> Callable[[Any], Any]:
        places = {key: place for place, key in enumerate(keys)}

        def look_up(strings: Any) -> Any:
            found = map(places.get, strings.flat, itertools.repeat(default))
            return np.fromiter(found, np.int64, strings.size).reshape(strings.shape)

        return look_up

    def strings(self, name: str, values: Sequence[str]) -> Any:
        return as_strings(values)

    def rewriter(self, name: str, steps: Steps) -> Callable[[Any], Any]:
        return lambda strings: as_strings(all_rewritten(strings, steps))

    def replace(self, strings: Any, pattern: str, replacement: str) -> Any:
        replace = compiled(pattern).sub
        return as_strings([replace(replacement, s) for s in strings.flat]).reshape(strings.shape)

    def matches(self, strings: Any, pattern: str) -> Any:
        match = compiled(pattern).fullmatch
        return np.array([bool(match(s)) for s in strings.flat], bool).reshape(strings.shape)

    def numbers(self, strings: Any, kind: type) -> Any:
        with np.errstate(over="ignore"):  # to infinity, as in TensorFlow
            return np.array(list(map(kind, strings))).astype(DTYPES[kind])

    def byte_lengths(self, strings: Any) -> Any:
        return np.array([len(s.encode()) for s in strings.flat], np.int64).reshape(strings.shape)

    def split_at(self, strings: Any, separator: str) -> tuple[Any, Any]:
        parts = [list(filter(None, string.split(separator))) for string in strings]
        counts = np.fromiter(map(len, parts), np.int64, len(parts))
        return as_strings(list(itertools.chain.from_iterable(parts))), counts

    def join(self, strings: Any, groups: Any, count: Any, separator: str) -> Any:
        in_order = strings[groups.argsort(kind="stable")].tolist()
        stops = np.bincount(groups, minlength=count).cumsum().tolist()
        return as_strings([separator.join(in_order[a:b]) for a, b in zip([0, *stops], stops)])

"""Time exports in turns, and tell a difference in speed from noise."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import Iterator, Sequence

from ..runtime.local import LocalTranslator

ROUNDS = 7
SAMPLE_LINES = 128
WARM_UP_LINES = 16
LEAST_SECONDS = 0.05  # of a turn
MARGIN = 1.05  # two processes on a quiet machine may differ by this much

OPEN_BYTES = 3 << 30  # exports stay open between turns if all of them fit in this
_BYTES_TO_OPEN = 50 << 20  # besides twice the files

_kept_open: dict[Path, LocalTranslator] = {}  # in a worker, until it ends


def sample_of(sources: Sequence[str]) -> list[str]:
    """Spread evenly, since a dev set may be sorted by length or subject."""
    count = min(SAMPLE_LINES, len(sources))
    return [sources[index * len(sources) // count] for index in range(count)]


def turns(count: int) -> Iterator[int]:
    """Whose turn it is. Each round starts elsewhere, so that no export keeps a lucky place."""
    for number in range(ROUNDS):
        first = number * count // ROUNDS
        yield from ((first + offset) % count for offset in range(count))


def can_stay_open(sizes: Sequence[float]) -> bool:
    """All or none, since an export that was just opened is a little slower."""
    return sum(2 * size + _BYTES_TO_OPEN for size in sizes) <= OPEN_BYTES


def take_turn(version_dir: Path, sample: Sequence[str], stays_open: bool) -> float:
    """In a worker. Returns sentences a second."""
    translator = _kept_open.get(version_dir) or LocalTranslator(version_dir)
    try:
        if version_dir not in _kept_open:
            translator.translate(sample[:WARM_UP_LINES], best_only=True)
        began, sentences = time.perf_counter(), 0
        while not sentences or time.perf_counter() - began < LEAST_SECONDS:
            sentences += len(translator.translate(sample, best_only=True))
        return sentences / (time.perf_counter() - began)
    finally:
        if stays_open:
            _kept_open[version_dir] = translator
        else:
            translator.close()


def speed_of(speeds: Sequence[float]) -> float:
    """Other work can only slow a turn down, so the fastest is the nearest to the truth."""
    return max(speeds)


def typical(speeds: Sequence[float]) -> float:
    return statistics.median(speeds)


def is_clearly_faster(speeds: Sequence[float], others: Sequence[float]) -> bool:
    """Whether most of its turns beat the other's very best."""
    return typical(speeds) > MARGIN * speed_of(others)

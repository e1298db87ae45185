"""The results as one page that needs nothing from outside."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from .results import SweepResult


@dataclass(frozen=True)
class Axis:
    """Round ticks around some values, spread from `start` to `end` in the plot."""

    ticks: list[float]
    start: float
    end: float

    @classmethod
    def around(cls, values: Sequence[float], start: float, end: float) -> Axis:
        spread = (max(values) - min(values)) or 1.0
        power = 10 ** math.floor(math.log10(spread / 5))
        step = next(power * m for m in (1, 2, 5, 10) if power * m >= spread / 6)
        first, last = max(0, math.ceil(min(values) / step) - 1), math.floor(max(values) / step) + 1
        return cls([number * step for number in range(first, last + 1)], start, end)

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def cell_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def render(result: SweepResult, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    import jinja2

    points = [variant for variant in result.variants if variant.bleu is not None]
    axes = {}
    if points:
        axes["x"] = Axis.around([point.sentences_per_second or 0.0 for point in points], 70, 860)
        axes["y"] = Axis.around([point.bleu or 0.0 for point in points], 320, 24)
    source = Path(__file__).with_name("results.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(
        result=result, columns=columns, rows=rows, points=points, text=cell_text, **axes
    )

"""The outcome of a sweep, and how its exports compare."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Sequence

import numpy as np

RESAMPLES = 1000
SIGNIFICANCE = 0.05


@dataclass
class Variant:
    """One run, exported with one combination of options."""

    name: str
    run: str
    state: str  # exported, up to date or (in a dry run) to export
    version_dir: Path | None
    settings: dict[str, Any]  # hparams, with the options that it decodes with
    bleu: float | None = None
    chrf: float | None = None
    sentences_per_second: float | None = None
    tied_with_best: bool | None = None  # a paired bootstrap cannot tell its BLEU from the best
    on_frontier: bool | None = None  # no other variant is both better and faster


@dataclass
class SweepResult:
    base: Path
    variants: list[Variant] = field(default_factory=list)  # best first, if ranked
    failures: dict[str, str] = field(default_factory=dict)  # reasons, by run or variant

    @property
    def ranked(self) -> bool:
        return any(variant.bleu is not None for variant in self.variants)

    def differing_settings(self) -> list[str]:
        keys = dict.fromkeys(key for variant in self.variants for key in variant.settings)
        # A key that an older trainer did not have, or wrote as null, is "off" all the same.
        return [
            key
            for key in keys
            if len({_comparable(v.settings.get(key)) for v in self.variants}) > 1
        ]


def _comparable(value: Any) -> Any:
    return json.dumps(value) if value and isinstance(value, (list, dict)) else value or None


def rank(variants: Sequence[Variant], evaluations: dict[str, dict[str, Any]]) -> list[Variant]:
    """Fill in each evaluated variant's figures, and sort: by BLEU, then by speed."""
    scored = [variant for variant in variants if variant.name in evaluations]
    if not scored:
        return list(variants)
    figures = {
        v.name: (evaluations[v.name]["bleu"], evaluations[v.name]["sentences_per_second"])
        for v in scored
    }
    scored.sort(key=lambda variant: figures[variant.name], reverse=True)
    best = _resampled_bleu(evaluations[scored[0].name]["bleu_statistics"])
    fastest_so_far = 0.0
    for variant in scored:
        evaluation = evaluations[variant.name]
        variant.bleu, speed = figures[variant.name]
        variant.chrf, variant.sentences_per_second = evaluation["chrf"], speed
        as_good = _resampled_bleu(evaluation["bleu_statistics"]) >= best
        variant.tied_with_best = bool(as_good.mean() > SIGNIFICANCE)
        variant.on_frontier, fastest_so_far = speed > fastest_so_far, max(speed, fastest_so_far)
    return scored + [variant for variant in variants if variant.name not in evaluations]


def _resampled_bleu(statistics: Sequence[Sequence[int]]) -> np.ndarray:
    """Every variant gets the same resamples, which is what pairs the test (Koehn, 2004)."""
    from ..runtime.quality import bleu_of

    by_line, random = np.array(statistics), np.random.RandomState(12345)
    lines = len(by_line)
    counts = (
        np.bincount(random.randint(lines, size=lines), minlength=lines) for _ in range(RESAMPLES)
    )
    return np.array([bleu_of(count @ by_line) for count in counts])

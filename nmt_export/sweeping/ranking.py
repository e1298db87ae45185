"""How a sweep's exports compare, and which of them to ship."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from ..runtime.quality import bleu_of
from .evaluation import Evaluation
from .results import Advice, Variant
from .timing import is_clearly_faster, speed_of

RESAMPLES = 1000
SIGNIFICANCE = 0.05
BLEU_FOR_SPEED = 0.3  # the most that is given up: on a small dev set, far more would be "tied"
WORTHWHILE_SPEEDUP = 1.25  # the least that it is given up for


def rank(variants: Sequence[Variant], evaluations: Mapping[str, Evaluation]) -> list[Variant]:
    """Fill in each evaluated variant's figures, and put the best BLEU first."""

    def place(variant: Variant) -> tuple[float, int]:
        own = evaluations[variant.name]
        faster = sum(is_clearly_faster(other.speeds, own.speeds) for other in evaluations.values())
        return -own.bleu, faster

    scored = sorted((variant for variant in variants if variant.name in evaluations), key=place)
    if not scored:
        return list(variants)
    best = _resampled_bleu(evaluations[scored[0].name])
    frontier: list[Variant] = []
    for variant in scored:
        evaluation = evaluations[variant.name]
        variant.bleu, variant.chrf = evaluation.bleu, evaluation.chrf
        variant.speeds, variant.sentences_per_second = (
            evaluation.speeds,
            speed_of(evaluation.speeds),
        )
        variant.tied_with_best = bool(np.mean(_resampled_bleu(evaluation) >= best) > SIGNIFICANCE)
        variant.on_frontier = all(is_clearly_faster(variant.speeds, v.speeds) for v in frontier)
        if variant.on_frontier:
            frontier.append(variant)
    return scored + [variant for variant in variants if variant.name not in evaluations]


def advise(ranked: Sequence[Variant]) -> Advice | None:
    """The best BLEU, unless another export is as good and much faster."""
    scored = [variant for variant in ranked if variant.bleu is not None]
    if not scored:
        return None
    best = scored[0]
    tied = [variant for variant in scored[1:] if variant.tied_with_best]
    winner = best
    for variant in tied:
        is_close = variant.on_frontier and _bleu_gap(best, variant) <= BLEU_FOR_SPEED
        if is_close and _speedup(variant, winner) >= WORTHWHILE_SPEEDUP:
            winner = variant
    reasons = [_why_the_best(scored, len(tied)) if winner is best else _why_another(winner, best)]
    faster = [v for v in scored if v.on_frontier and _speedup(v, winner) >= WORTHWHILE_SPEEDUP]
    if faster:
        other = next((variant for variant in reversed(faster) if variant.tied_with_best), faster[0])
        reasons.append(
            f"If speed matters more, {other.name} is {_speedup(other, winner):.1f} times as "
            f"fast, for {_bleu_gap(winner, other):.2f} BLEU less."
        )
    return Advice(winner.name, " ".join(reasons))


def _why_the_best(scored: Sequence[Variant], tied: int) -> str:
    best = scored[0]
    if len(scored) == 1:
        return f"It is the only export that was scored, with a BLEU of {best.bleu:.2f}."
    if not tied:
        return (
            f"It has the best BLEU, {best.bleu:.2f}, and its lead of "
            f"{_bleu_gap(best, scored[1]):.2f} is more than chance would give."
        )
    return (
        f"It has the best BLEU, {best.bleu:.2f}. The dev set cannot tell it from {tied} of the "
        f"others, but none within {BLEU_FOR_SPEED} of it is much faster."
    )


def _why_another(winner: Variant, best: Variant) -> str:
    return (
        f"It is {_speedup(winner, best):.1f} times as fast as {best.name}, which has the best "
        f"BLEU, and the dev set cannot tell their quality apart ({winner.bleu:.2f} against "
        f"{best.bleu:.2f})."
    )


def _bleu_gap(better: Variant, worse: Variant) -> float:
    assert better.bleu is not None and worse.bleu is not None
    return better.bleu - worse.bleu


def _speedup(faster: Variant, slower: Variant) -> float:
    return speed_of(faster.speeds) / speed_of(slower.speeds)


def _resampled_bleu(evaluation: Evaluation) -> np.ndarray:
    """Every variant gets the same resamples, which is what pairs the test (Koehn, 2004)."""
    by_line, random = np.array(evaluation.bleu_statistics), np.random.RandomState(12345)
    lines = len(by_line)
    counts = (
        np.bincount(random.randint(lines, size=lines), minlength=lines) for _ in range(RESAMPLES)
    )
    return np.array([bleu_of(count @ by_line) for count in counts])

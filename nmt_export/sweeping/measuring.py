"""Score and time a sweep's exports, reusing the figures that still hold."""

from __future__ import annotations

import uuid
from pathlib import Path
from typing import Sequence

from tqdm import tqdm

from ..errors import listing
from ..exports.manifest import Manifest
from . import timing
from .dev_set import DevSet
from .evaluation import Cache, Evaluation, evaluate
from .journal import Journal
from .results import Variant
from .workers import Workers

NOISY = 0.75  # a typical turn at less than this share of the fastest shows a busy machine


class Bench:
    def __init__(
        self, dev_set: DevSet, tokenizer: str | None, workers: Workers, journal: Journal
    ) -> None:
        self.evaluations: dict[str, Evaluation] = {}  # by the variants' names
        self._dev_set, self._tokenizer = dev_set, tokenizer
        self._workers, self._journal = workers, journal
        self._caches: dict[str, Cache] = {}

    def score(self, variants: Sequence[Variant]) -> None:
        if not variants:
            return
        manifests = [Manifest.read(_folder(variant)) for variant in variants]
        self._tokenizer = tokenizer = self._tokenizer or self._dev_set.tokenizer(manifests)
        for variant in tqdm(variants, "scoring", unit="export", disable=None):
            with self._journal.failures_of(variant.name):
                inputs = (_folder(variant), self._dev_set, tokenizer)
                cache = self._caches[variant.name] = Cache(*inputs)
                evaluation = cache.read()
                if evaluation is None:
                    evaluation = self._workers.call(
                        self._journal.about(variant.run), evaluate, *inputs
                    )
                    cache.write(evaluation)
                self.evaluations[variant.name] = evaluation

    def time(self, variants: Sequence[Variant]) -> None:
        """Speeds from different occasions cannot be compared, so all are timed if any is new."""
        scored = [variant for variant in variants if variant.name in self.evaluations]
        occasions = {evaluation.timing for evaluation in self.evaluations.values()}
        if len(occasions) > 1 or "" in occasions:
            self._take_turns(scored)

    def _take_turns(self, variants: Sequence[Variant]) -> None:
        sample = timing.sample_of(self._dev_set.sources)
        stay_open = timing.can_stay_open([(variant.size_mb or 0) * 1e6 for variant in variants])
        speeds: dict[str, list[float]] = {variant.name: [] for variant in variants}
        for index in tqdm(list(timing.turns(len(variants))), "timing", unit="turn", disable=None):
            variant = variants[index]
            with self._journal.failures_of(variant.name):
                notify = self._journal.about(variant.run)
                speeds[variant.name].append(
                    self._workers.call(
                        notify, timing.take_turn, _folder(variant), sample, stay_open
                    )
                )
        occasion = uuid.uuid4().hex
        for name, found in speeds.items():
            evaluation = self.evaluations.pop(name)
            if len(found) == timing.ROUNDS:
                evaluation.speeds, evaluation.timing = found, occasion
                self.evaluations[name] = evaluation
                with self._journal.failures_of(name):
                    self._caches[name].write(evaluation)

    def raise_doubts(self) -> None:
        """Each once, with the variants that it is about."""
        names_by_note: dict[str, list[str]] = {}
        for name, evaluation in self.evaluations.items():
            for note in evaluation.notes:
                names_by_note.setdefault(note, []).append(name)
        for note, names in names_by_note.items():
            is_general = len(names) == len(self.evaluations) > 1
            self._journal.doubt(f"{'every export' if is_general else listing(names, 3)}: {note}")
        speeds = [evaluation.speeds for evaluation in self.evaluations.values()]
        noisy = [each for each in speeds if timing.typical(each) < NOISY * timing.speed_of(each)]
        if len(noisy) > len(speeds) / 2:
            self._journal.doubt(
                "the machine was busy, so only large differences in speed count. To time again, "
                "delete any export's evaluation.json and run the sweep when it is quiet."
            )


def _folder(variant: Variant) -> Path:
    assert variant.version_dir
    return variant.version_dir

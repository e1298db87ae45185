"""BLEU and chrF by sacrebleu, summed as lines go by."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from ..text.subwords import SPACE_MARK


def as_output_text(reference: str, subword_option: str | None) -> str:
    """A reference may still be segmented, as the trainer's dev set is. None allows either kind."""
    if subword_option in ("bpe", None) and "@@ " in reference:
        return reference.replace("@@ ", "")
    if subword_option in ("spm", None) and SPACE_MARK in reference:
        return reference.replace(" ", "").replace(SPACE_MARK, " ").strip()
    return reference


class Quality:
    def __init__(self) -> None:
        self._metrics = {"bleu": BLEU(force=True), "chrf": CHRF()}
        self._totals: dict[str, Any] = dict.fromkeys(self._metrics, 0)
        self.lines = self.identical = 0

    def add(self, outputs: Sequence[str], references: Sequence[str]) -> list[list[int]]:
        """Returns each line's BLEU statistics."""
        by_line = {
            name: metric._extract_corpus_statistics(outputs, [references])
            for name, metric in self._metrics.items()
        }
        for name, statistics in by_line.items():
            self._totals[name] = self._totals[name] + np.sum(statistics, axis=0)
        self.lines += len(outputs)
        self.identical += sum(a.strip() == b.strip() for a, b in zip(outputs, references))
        return by_line["bleu"]

    def score(self, name: str, statistics: Any = None) -> float:
        """Of everything added, or of other summed statistics."""
        totals = self._totals[name] if statistics is None else statistics
        return float(self._metrics[name]._compute_score_from_stats(totals.tolist()).score)

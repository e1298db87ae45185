"""Exports side by side: where their translations differ, and what a format costs and gains."""

from __future__ import annotations

import difflib
import re
import statistics
from dataclasses import dataclass
from typing import Mapping, Sequence

from ..exports.flags import NOT_QUANTIZED, ONNX
from ..text.joining import join_subwords
from .dev_set import DevSet
from .fingerprints import digest
from .results import Example, Variant
from .settings import FORMAT_KEYS

COMPARED_EXPORTS = 3
EXAMPLES = 8

_UNSPACED = "\u0e00-\u0eff\u3000-\u9fff"  # in these scripts, each character counts as a word
_WORD = re.compile(rf"\s*(?:[{_UNSPACED}]|[^\s{_UNSPACED}]+)")


def examples(dev_set: DevSet, outputs: Mapping[str, Sequence[str]]) -> list[Example]:
    """The lines on which the first few exports differ in the most words. Twins are passed over."""
    compared: dict[str, Sequence[str]] = {}
    for name, lines in outputs.items():
        if len(compared) < COMPARED_EXPORTS and lines not in compared.values():
            compared[name] = lines
    differing_words = [
        sum(differs for line in row for _, differs in marked_words(line, row))
        for row in zip(*compared.values())
    ]
    most_first = sorted(range(len(differing_words)), key=lambda index: -differing_words[index])
    return [
        Example(
            index + 1,
            join_subwords(dev_set.sources[index], None),
            join_subwords(dev_set.references[index], None),
            {name: lines[index] for name, lines in compared.items()},
        )
        for index in most_first[:EXAMPLES]
        if differing_words[index]
    ]


def marked_words(line: str, others: Sequence[str]) -> list[tuple[str, bool]]:
    """Each word with the space before it, and whether any of the other lines lacks it there."""
    words = _WORD.findall(line)
    shared = set(range(len(words)))
    for other in set(others) - {line}:
        ours, theirs = ([word.strip() for word in each] for each in (words, _WORD.findall(other)))
        matcher = difflib.SequenceMatcher(None, ours, theirs)
        shared &= {m.a + offset for m in matcher.get_matching_blocks() for offset in range(m.size)}
    return [(word, index not in shared) for index, word in enumerate(words)]


def kind_of(variant: Variant) -> str:
    """Its format in words, such as "ONNX, int8, shortlist"."""
    words = ["ONNX" if variant.format == ONNX else "SavedModel"]
    if variant.settings.get("quantization", NOT_QUANTIZED) != NOT_QUANTIZED:
        words.append(variant.settings["quantization"])
    if variant.settings.get("shortlist_prefix"):
        words.append("shortlist")
    return ", ".join(words)


@dataclass(frozen=True)
class Trade:
    """Medians over the pairs of exports that differ in nothing but their kind."""

    kind: str
    baseline: str
    pairs: int
    bleu_change: float
    speedup: float
    size_share: float


def trades(scored: Sequence[Variant]) -> list[Trade]:
    """Each kind against the plainest."""
    kinds = sorted({kind_of(v) for v in scored}, key=lambda k: (k.count(","), "ONNX" in k, k))
    plainest = {_model_of(v): v for v in scored if kind_of(v) == kinds[0]}
    found = []
    for kind in kinds[1:]:
        twins = [v for v in scored if kind_of(v) == kind and _model_of(v) in plainest]
        changes = [_changes(variant, plainest[_model_of(variant)]) for variant in twins]
        if changes:
            found.append(Trade(kind, kinds[0], len(twins), *map(statistics.median, zip(*changes))))
    return found


def _model_of(variant: Variant) -> str:
    settings = {key: value for key, value in variant.settings.items() if key not in FORMAT_KEYS}
    return digest([variant.run, settings])


def _changes(new: Variant, old: Variant) -> tuple[float, float, float]:
    assert new.bleu is not None and old.bleu is not None and new.size_mb and old.size_mb
    assert new.sentences_per_second and old.sentences_per_second
    speedup = new.sentences_per_second / old.sentences_per_second
    return new.bleu - old.bleu, speedup, new.size_mb / old.size_mb

"""An export's figures on a dev set, and the file beside it that remembers them."""

from __future__ import annotations

import dataclasses
import json
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Sequence

import sacrebleu

from ..errors import listing
from ..exports import contract
from ..runtime.local import LocalTranslator
from ..runtime.quality import OutputForm, Quality
from ..text.files import replacing
from .dev_set import DevSet
from .fingerprints import digest, stamp

log = logging.getLogger(__name__)

CACHE_FILE = "evaluation.json"
MOST_UNFINISHED = 0.05  # of the lines; any model runs on now and then

_FINDINGS = {
    contract.TOO_LONG: (
        "too long to translate, so scored as empty. Remove such lines, or pass --split_sentences "
        "or --src_max_len_infer"
    ),
    contract.UNTOKENIZED: (
        "ordinary text, where the model takes tokens, so the scores are too low. Pass --raw_text, "
        "or a tokenized dev set"
    ),
}


@dataclass
class Evaluation:
    bleu: float
    chrf: float
    signature: str
    bleu_statistics: list[list[int]]  # by line
    outputs: list[str]
    notes: list[str]  # reasons to doubt the figures
    speeds: list[float] = field(default_factory=list)  # sentences a second, by turn
    timing: str = ""  # the same for exports that were timed in turns with each other


def evaluate(version_dir: Path, dev_set: DevSet, tokenizer: str) -> Evaluation:
    """In a worker."""
    with LocalTranslator(version_dir) as translator:
        translations = translator.translate(dev_set.sources, best_only=True)
    outputs = [translation.text for translation in translations]
    quality = Quality(OutputForm.of(translator.manifest), tokenizer)
    statistics = quality.add(outputs, dev_set.references).tolist()
    statuses = [translation.status for translation in translations]
    notes = list(filter(None, [*_dev_notes(translator, statuses), quality.mismatch()]))
    return Evaluation(quality.bleu, quality.chrf, quality.signature, statistics, outputs, notes)


def _dev_notes(translator: LocalTranslator, statuses: Sequence[str]) -> Iterator[str]:
    for status, finding in _FINDINGS.items():
        numbers = [number for number, each in enumerate(statuses, 1) if each == status]
        if numbers:
            yield f"dev line {listing(numbers)}: {finding}."
    if statuses.count(contract.UNFINISHED) > MOST_UNFINISHED * len(statuses):
        yield "many translations were cut off at the output limit, which --tgt_max_len_infer sets."
    is_unknown = translator.unknown_tokens > translator.source_tokens / 2
    if is_unknown and contract.UNTOKENIZED not in statuses:
        manifest = translator.manifest
        advice = f"It takes {manifest.input_form()}, in {manifest.model.src}."
        if not (manifest.options.raw_text or manifest.model.raw_text_fault):
            advice += " For ordinary text, pass --raw_text."
        yield f"most dev tokens are unknown to the model. {advice}"


class Cache:
    """Holds one evaluation, for as long as all that it came from is unchanged."""

    def __init__(self, version_dir: Path, dev_set: DevSet, tokenizer: str) -> None:
        self._file = version_dir.parent / CACHE_FILE
        files = [stamp(path) for path in sorted(version_dir.rglob("*")) if path.is_file()]
        scoring = [tokenizer, sacrebleu.__version__, dev_set.sources, dev_set.references]
        self._key = digest([version_dir.name, files, scoring])

    def read(self) -> Evaluation | None:
        stored = self._stored().get(self._key)
        return Evaluation(**stored) if stored else None

    def write(self, evaluation: Evaluation) -> None:
        if os.path.lexists(self._file) and not self._stored():
            log.warning("no sweep wrote %s, so it is left, and figures are not kept.", self._file)
            return
        with replacing(self._file) as file:
            json.dump({self._key: dataclasses.asdict(evaluation)}, file)

    def _stored(self) -> dict[str, Any]:
        """Empty unless a sweep of any release wrote the file."""
        try:
            stored = json.loads(self._file.read_bytes())
            (evaluation,) = stored.values()
            return stored if "bleu_statistics" in evaluation else {}
        except (OSError, ValueError, AttributeError, TypeError):
            return {}

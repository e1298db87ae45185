"""BLEU and chrF as sacrebleu gives them, summed as lines go by."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np

from ..errors import OptionError
from ..text.joining import join_subwords
from ..text.subwords import SPACE_MARK

if TYPE_CHECKING:
    from ..exports.manifest import Manifest
    from .results import Translation

BLEU_ORDER, CHRF_ORDER, CHRF_BETA = 4, 6, 2  # sacrebleu's defaults

# The tokenizers for languages that 13a cannot split; the first that is installed is used.
_TOKENIZERS = {
    "zh": ("zh",),
    "ja": ("ja-mecab", "char"),
    "ko": ("ko-mecab", "char"),
    **dict.fromkeys(("th", "lo", "my", "km"), ("char",)),
}
_SCRIPTS = {
    "ja": re.compile("[\u3040-\u30ff]"),  # before zh, whose characters Japanese has too
    "zh": re.compile("[\u3400-\u9fff]"),
    "ko": re.compile("[\uac00-\ud7af]"),
    "th": re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"),  # with Lao, Burmese and Khmer
}
_FULL_STOPS = tuple(".!?。！？")


@dataclass(frozen=True)
class OutputForm:
    """What kind of text is being scored."""

    ordinary: bool = False  # rather than tokenized
    language: str = ""
    subword_option: str | None = None  # None if it is not known

    @classmethod
    def of(cls, manifest: Manifest, options: Mapping[str, Any] | None = None) -> OutputForm:
        """Of an export that is called with these decoding options."""
        model = manifest.model
        ordinary = manifest.decoding(options or {}).raw_text or model.subword_option == "spm"
        return cls(ordinary, model.tgt_lang or model.tgt, model.subword_option)

    @classmethod
    def shown_by(cls, translations: Sequence[Translation]) -> OutputForm:
        """For a server that has no manifest to give: tokenized text is just its tokens, joined."""
        token_lines = [" ".join(translation[0].tokens) for translation in translations]
        if any(SPACE_MARK in line for line in token_lines):
            return cls(ordinary=True)
        # By their first word only, since replace_unk changes the text but not its form.
        rewritten = sum(
            translation.text.split()[:1] != join_subwords(line, "bpe").split()[:1]
            or _ends_spaced(line) != _ends_spaced(translation.text)
            for translation, line in zip(translations, token_lines)
        )
        return cls(ordinary=rewritten > len(translations) / 2)


class Quality:
    """The figures of all the lines added so far, in memory that does not grow with them."""

    def __init__(self, form: OutputForm, tokenizer: str | None = None) -> None:
        self._form = form
        self._metric = _bleu_metric(tokenizer) if tokenizer else None
        self._bleu_totals = np.zeros(2 + 2 * BLEU_ORDER, np.int64)
        self._chrf_totals = np.zeros((CHRF_ORDER, 3), np.int64)
        self._spaced_outputs = self._spaced_references = self._ended_pairs = 0
        self.lines = self.identical = 0

    def add(self, outputs: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """Returns each line's statistics for `bleu_of`. References may still be in subwords."""
        references = [join_subwords(line, self._form.subword_option) for line in references]
        if self._metric is None:
            self._metric = _bleu_metric(tokenizer_for(self._form, references))
        by_line = np.zeros((len(outputs), len(self._bleu_totals)), np.int64)
        for row, (output, reference) in enumerate(zip(outputs, references)):
            found = self._metric.corpus_score([output], [[reference]])
            by_line[row] = [found.sys_len, found.ref_len, *found.counts, *found.totals]
            self._chrf_totals += _character_matches(output, reference)
            self.identical += output.strip() == reference.strip()
            if output.rstrip().endswith(_FULL_STOPS) and reference.rstrip().endswith(_FULL_STOPS):
                self._ended_pairs += 1
                self._spaced_outputs += _ends_spaced(output)
                self._spaced_references += _ends_spaced(reference)
        self._bleu_totals += by_line.sum(axis=0)
        self.lines += len(outputs)
        return by_line

    @property
    def bleu(self) -> float:
        return bleu_of(self._bleu_totals)

    @property
    def chrf(self) -> float:
        """Popović (2015). sacrebleu has no public way to sum it over parts of a corpus."""
        in_output, in_reference, matches = self._chrf_totals.T
        orders = (in_output > 0) & (in_reference > 0)
        if not matches.any():
            return 0.0
        precision = np.mean(matches[orders] / in_output[orders])
        recall = np.mean(matches[orders] / in_reference[orders])
        return float(
            100 * (1 + CHRF_BETA**2) * precision * recall / (CHRF_BETA**2 * precision + recall)
        )

    @property
    def signature(self) -> str:
        """sacrebleu's, for BLEU; empty until a line has been added."""
        return str(self._metric.get_signature()) if self._metric and self.lines else ""

    def mismatch(self) -> str | None:
        """A note, if output and reference are plainly not the same kind of text."""
        surplus = self._spaced_outputs - self._spaced_references
        if abs(surplus) <= self._ended_pairs / 2:
            return None
        if surplus > 0:
            return (
                "the output is tokenized and the reference is not, so the scores are too low. "
                "Pass a tokenized reference, or ordinary text and --raw_text."
            )
        return (
            "the reference is tokenized and the output is not, so the scores are not the usual "
            "ones. Pass the reference as ordinary text."
        )

    def __str__(self) -> str:
        return (
            f"BLEU {self.bleu:.2f}  chrF {self.chrf:.2f}  "
            f"identical lines {self.identical}/{self.lines}\nBLEU signature: {self.signature}"
        )


def tokenizer_for(form: OutputForm, references: Sequence[str]) -> str:
    """Tokenized text is scored as it is, as the trainer does; ordinary text by its language."""
    sample = " ".join(references)
    language = re.split("[-_]", form.language.lower())[0]
    if language not in _TOKENIZERS:  # a run's suffix may be no language at all
        language = _language_by_script(sample)
    # A subword model may have been trained on either kind, whatever is usual for its pieces.
    is_unsegmented = language in _TOKENIZERS and len(sample) > 6 * len(sample.split())
    is_tokenized = sum(map(_ends_spaced, references)) > len(references) / 2
    if is_tokenized or not (form.ordinary or is_unsegmented):
        return "none"
    *preferred, last = _TOKENIZERS.get(language, ("13a",))
    for name in preferred:
        with contextlib.suppress(OptionError):
            _bleu_metric(name)
            return name
    return last


def bleu_of(statistics: np.ndarray) -> float:
    """From the sum of any lines' statistics."""
    from sacrebleu.metrics import BLEU

    output_length, reference_length, *ngrams = statistics.tolist()
    matches, totals = ngrams[:BLEU_ORDER], ngrams[BLEU_ORDER:]
    return float(BLEU.compute_bleu(matches, totals, output_length, reference_length, "exp").score)


def _character_matches(output: str, reference: str) -> list[tuple[int, int, int]]:
    """For each length, how many n-grams the output has, the reference has, and they share."""
    from sacrebleu import extract_char_ngrams

    counts = []
    for length in range(1, CHRF_ORDER + 1):
        found, wanted = extract_char_ngrams(output, length), extract_char_ngrams(reference, length)
        in_output = sum(found.values()) if wanted else 0
        counts.append((in_output, sum(wanted.values()), sum((found & wanted).values())))
    return counts


def _ends_spaced(line: str) -> bool:
    """Whether its last word is a lone full stop. Ordinary French spaces ! and ? too."""
    return line.split()[-1:] in (["."], ["。"])


def _language_by_script(sample: str) -> str:
    """One of the languages that 13a cannot split, or else an empty string."""
    letters = len("".join(sample.split()))
    for language, script in _SCRIPTS.items():
        if len(script.findall(sample)) > letters / 5:
            return language
    return ""


def _bleu_metric(tokenizer: str) -> Any:
    from sacrebleu.metrics import BLEU  # here, since it takes longer to import than to translate

    try:
        return BLEU(tokenize=tokenizer, force=True)
    except (ImportError, KeyError, OSError, RuntimeError) as error:
        cause = " ".join(str(error).split())
        raise OptionError(f"sacrebleu cannot use --bleu_tokenizer={tokenizer}: {cause}") from error

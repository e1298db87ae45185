"""Keep count of what the user should hear about when a job ends."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Iterator, Sequence

from ...errors import NmtExportError
from ...exports import contract
from ...text.files import is_text
from ...text.limits import MAX_PHRASES, MAX_ROW_BYTES, MAX_ROW_TOKENS, MAX_TARGET_TOKENS
from ..local import LocalTranslator
from ..results import Beam, Translation
from ..translator import Translator
from .answers import NOT_TEXT, PARTNER_NOT_TEXT, PARTNER_TOO_LONG, Asked, Outcome
from .lines import Line

if TYPE_CHECKING:
    from ..quality import Quality

_LINES_NAMED = 20
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 8, 200  # that a server is asked about, for unknown tokens

_OR_BYTES = f"or {MAX_ROW_BYTES // 1024} KiB"
_SAVE_AS_UTF8 = "not UTF-8 text. Save the file as UTF-8, without NULs"
_FAULTS = {
    contract.TOO_LONG: (
        f"over {MAX_ROW_TOKENS:,} tokens {_OR_BYTES}. Split the text into sentences, as "
        "--split_sentences does, or clip tokens with --src_max_len_infer"
    ),
    contract.BAD_OPTIONS: (
        "the export cannot honour the options. --require needs a line of one sentence, or "
        f"--no_split_sentences, and a line takes {MAX_PHRASES} phrases, glossary terms included"
    ),
    NOT_TEXT: _SAVE_AS_UTF8,
    PARTNER_TOO_LONG: f"over {MAX_TARGET_TOKENS:,} tokens {_OR_BYTES}. Score it in parts",
    PARTNER_NOT_TEXT: _SAVE_AS_UTF8,
}
_NOTES = {
    contract.UNTOKENIZED: (
        "ordinary text, where the model takes tokens, so words were lost. Pass --raw_text"
    ),
    contract.UNKNOWN_PHRASE: (
        "the model's vocabulary cannot spell one of the phrases. Check its spelling and case"
    ),
    contract.UNMET: (
        "no translation holds every phrase. Raise --tgt_max_len_infer or --beam_width"
    ),
}


class Report:
    def __init__(
        self,
        translator: Translator,
        asked: Asked,
        source_name: str,
        partner_name: str | None,
        bleu_tokenizer: str | None,
    ) -> None:
        self._translator, self._asked = translator, asked
        self._source_name, self._partner_name = source_name, partner_name
        self._bleu_tokenizer = bleu_tokenizer
        self._counts: collections.Counter[str] = collections.Counter()
        self._numbers: dict[str, list[int]] = collections.defaultdict(list)
        self._quality: Quality | None = None
        self._most_beams = 0
        self._sample: list[str] = []
        self._has_terms = False
        self._tabbed_lines = 0

    def add(self, chunk: Sequence[Line], outcomes: Sequence[Outcome]) -> None:
        lines = [line for line in chunk if line.source is not None]
        glossary = self._asked.glossary
        for line, outcome in zip(lines, outcomes):
            source = line.source if line.source and is_text(line.source) else ""
            self._counts[outcome.status] += 1
            if self._counts[outcome.status] <= _LINES_NAMED:
                self._numbers[outcome.status].append(line.number)
            self._most_beams = max(self._most_beams, outcome.beams)
            if len(self._sample) < _SAMPLE_LINES and source.strip() and not line.own:
                self._sample.append(source[:_SAMPLE_CHARACTERS])
            if glossary and not self._has_terms:
                self._has_terms = bool(glossary.required_in(source))
            if line.original is None:
                self._tabbed_lines += "\t" in source.strip()
        if lines and self._partner_name and not self._asked.scores:
            self._quality = self._quality or self._new_quality(outcomes)
            references = [line.partner or "" for line in lines]
            self._quality.add([outcome.text for outcome in outcomes], references)

    def _new_quality(self, first: Sequence[Outcome]) -> Quality:
        from ..quality import OutputForm, Quality  # here, to spare other jobs the import

        if isinstance(self._translator, LocalTranslator):
            form = OutputForm.of(self._translator.manifest, self._asked.decoding_flags)
        else:
            beams = (Beam(outcome.text, list(outcome.tokens), 0, 0) for outcome in first)
            form = OutputForm.shown_by([Translation([beam]) for beam in beams])
        return Quality(form, self._bleu_tokenizer)

    def notes(self) -> Iterator[str]:
        count = self._asked.count or 0
        if 0 < self._most_beams < count:
            yield (
                f"there are only {self._most_beams} beams, so that many translations were "
                f"written. For more, pass --beam_width={count}."
            )
        for status, advice in _NOTES.items():
            if self._counts[status]:
                yield f"{self._places(status)}: {advice}."
        if not self._counts[contract.UNTOKENIZED]:
            yield from self._unknown_tokens()
        if self._counts[contract.UNFINISHED]:
            yield (
                f"translations cut off at the output limit: {self._counts[contract.UNFINISHED]}. "
                "--tgt_max_len_infer sets it."
            )
        if self._tabbed_lines > sum(self._counts.values()) / 2:
            yield "most lines hold tabs, and were translated whole. For a table, pass --column."
        if self._asked.glossary and self._counts and not self._has_terms:
            yield "no source term of the glossary occurs in the input. Check its columns' order."
        mismatch = self._quality and self._quality.mismatch()
        if mismatch:
            yield mismatch

    def _unknown_tokens(self) -> Iterator[str]:
        translator = self._translator
        if isinstance(translator, LocalTranslator):
            unknown, total = translator.unknown_tokens, translator.source_tokens
            model, tokens = translator.manifest.model, "input tokens"
            advice = f"It takes {translator.manifest.input_form()}."
            is_raw = translator.manifest.decoding(self._asked.decoding_flags).raw_text
            if is_raw or model.embedded_subwords == "spm":
                advice = f"Check that the text is in its source language, {model.src}."
            elif model.recipe and not model.raw_text_fault:
                advice += " For ordinary text, pass --raw_text."
        else:
            known = self._known_to_server()
            unknown, total, tokens = known.count(False), len(known), "tokens of the first lines"
            advice = "Check the language, and for ordinary text pass --raw_text."
        if unknown > total / 2:
            yield f"{unknown} of {total} {tokens} are unknown to the model. {advice}"

    def _known_to_server(self) -> list[bool]:
        raw_text = self._asked.options.get("raw_text")
        try:
            found = self._translator.translate(self._sample, detailed=True, raw_text=raw_text)
        except NmtExportError:  # a fork's export cannot tell, and the job itself is done
            return []
        return [known for translation in found for known in translation.source_known or ()]

    def figures(self) -> str | None:
        return str(self._quality) if self._quality else None

    def faults(self) -> list[str]:
        """Why some lines have no answer."""
        state = "unscored" if self._asked.scores else "empty"
        return [
            f"left {state}: {self._places(status)}: {cause}."
            for status, cause in _FAULTS.items()
            if self._counts[status]
        ]

    def _places(self, status: str) -> str:
        is_partners = status in (PARTNER_NOT_TEXT, PARTNER_TOO_LONG)
        numbers = ", ".join(map(str, self._numbers[status]))
        more = self._counts[status] - _LINES_NAMED
        name = self._partner_name if is_partners else self._source_name
        return f"{name}, line {numbers}" + (f" and {more:,} more" if more > 0 else "")

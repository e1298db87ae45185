"""Translate or score any number of lines in bounded memory, with output aligned to input."""

from __future__ import annotations

import collections
import itertools
import json
import queue
import threading
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from tqdm import tqdm

from ..errors import OptionError, listing
from ..exports import contract
from ..options import NO_HYPOTHESIS
from ..text.files import is_text
from ..text.limits import MAX_ROW_BYTES, MAX_ROW_TOKENS
from .local import LocalTranslator
from .results import Translation
from .translator import Translator

CHUNK_LINES = 1024
NOT_TEXT = "not_utf8"
_FAULTS = {
    contract.TOO_LONG: (
        f"over {MAX_ROW_TOKENS:,} tokens or {MAX_ROW_BYTES // 1024} KiB. Split them into "
        "sentences, or clip tokens with --src_max_len_infer"
    ),
    NOT_TEXT: "not UTF-8 text. Save the file as UTF-8",
}


class Line(NamedTuple):
    number: int
    source: str
    partner: str | None  # its reference, or its translation to score

    @property
    def readable(self) -> bool:
        return is_text(self.source) and is_text(self.partner or "")


def paired(sources: Iterable[str], partners: Any, partner_name: str | None) -> Iterator[Line]:
    """Two files may differ in length only by blank lines at the end."""
    for number, (source, partner) in enumerate(itertools.zip_longest(sources, partners or ()), 1):
        if partner_name and None in (source, partner) and (source or partner or "").strip():
            shorter = "the input" if source is None else partner_name
            raise OptionError(
                f"the input and {partner_name} must have the same number of lines, but {shorter} "
                f"ends before line {number}."
            )
        if source is not None:
            yield Line(number, source, (partner or "") if partner_name else None)


def chunks(
    lines: Iterator[Line], total: int | None, waits: bool, shows_bar: bool
) -> Iterator[list[Line]]:
    """If reading `waits`, as at a terminal or a pipe, a chunk is whatever has arrived."""
    size = CHUNK_LINES // 4 if shows_bar else CHUNK_LINES  # so that the bar moves
    whole = iter(lambda: list(itertools.islice(lines, size)), [])
    with tqdm(total=total, unit="line", disable=not shows_bar) as bar:
        for chunk in _as_they_come(lines) if waits else whole:
            yield chunk
            bar.update(len(chunk))


def _as_they_come(lines: Iterator[Line]) -> Iterator[list[Line]]:
    arrived: queue.Queue[Line | Exception | None] = queue.Queue(CHUNK_LINES)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [arrived.get()]
        items += [arrived.get() for _ in range(arrived.qsize())]
        chunk = [item for item in items if isinstance(item, Line)]
        if chunk:
            yield chunk
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return


class Job:
    """Turns chunks into output lines, and keeps count of what the user should hear about."""

    def __init__(
        self,
        translator: Translator,
        options: Mapping[str, Any],
        count: int | None,
        jsonl: bool,
        detailed: bool,
    ) -> None:
        self._translator, self._options, self._count = translator, options, count
        self._jsonl, self._detailed = jsonl, detailed
        self._local = translator if isinstance(translator, LocalTranslator) else None
        samples = self._local and self._local.manifest.decoding(options).infer_mode == "sample"
        self._draws = (count or 1) if samples else 1
        self._statuses: collections.Counter[str] = collections.Counter()
        self._faulty_lines: dict[str, list[int]] = {status: [] for status in _FAULTS}
        self._quality: Any = None
        self._width = 0

    def translate(self, chunk: Sequence[Line]) -> Iterator[str]:
        sources = [line.source if line.readable else "" for line in chunk]
        best_only = self._count == 1 or not (self._count or self._jsonl)
        results, *others = (
            self._translator.translate(
                sources, detailed=self._detailed, best_only=best_only, **self._options
            )
            for _ in range(self._draws)
        )
        if chunk[0].partner is not None:
            self._compare(results, chunk)
        for line, result, *more in zip(chunk, results, *others):
            beams = [beam for drawn in (result, *more) for beam in drawn]
            self._width, status = len(beams), self._tally(line, result.status)
            if self._jsonl:
                found = [_set_fields(b) for b in beams[: self._count] if b.score > NO_HYPOTHESIS]
                details = {"source_tokens": result.source_tokens} if self._detailed else {}
                yield _json({"text": result.text, "status": status, **details, "beams": found})
            else:
                yield from (beam.text + "\n" for beam in beams[: self._count or 1])

    def score(self, chunk: Sequence[Line]) -> Iterator[str]:
        sources = [line.source if line.readable else "" for line in chunk]
        targets = [line.partner or "" for line in chunk]
        for line, score in zip(chunk, self._translator.score(sources, targets, **self._options)):
            fields = {**_set_fields(score), "status": self._tally(line, score.status)}
            yield _json(fields) if self._jsonl else f"{score.log_prob:.4f}\n"

    def _tally(self, line: Line, status: str) -> str:
        status = status if line.readable else NOT_TEXT
        self._statuses[status] += 1
        if status in _FAULTS and len(self._faulty_lines[status]) < 20:
            self._faulty_lines[status].append(line.number)
        return status

    def _compare(self, results: Sequence[Translation], chunk: Sequence[Line]) -> None:
        from .quality import Quality, as_output_text

        self._quality = self._quality or Quality()
        subwords = self._local.manifest.model.subword_option if self._local else None
        references = [as_output_text(line.partner or "", subwords) for line in chunk]
        self._quality.add([result.text for result in results], references)

    def report(self) -> Iterator[str]:
        local, quality = self._local, self._quality
        if 0 < self._width < (self._count or 0):
            yield (
                f"Note: there are only {self._width} beams, so that many translations were "
                "written. "
                f"For more, pass --beam_width={self._count}."
            )
        if local and local.unknown_tokens > local.source_tokens / 2:
            yield (
                f"Note: {local.unknown_tokens} of {local.source_tokens} input tokens are unknown "
                "to "
                f"the model. It takes {local.manifest.input_form()}."
            )
        if self._statuses[contract.UNFINISHED]:
            yield (
                "Note: translations cut off at the output limit: "
                f"{self._statuses[contract.UNFINISHED]}. "
                "--tgt_max_len_infer sets it."
            )
        if quality:
            yield (
                f"BLEU {quality.score('bleu'):.2f}  chrF {quality.score('chrf'):.2f}  "
                f"identical lines {quality.identical}/{quality.lines}"
            )

    def raise_for_faults(self) -> None:
        faults = [
            f"left empty ({self._statuses[status]} in all): line {listing(numbers, 20)}: "
            f"{_FAULTS[status]}."
            for status, numbers in self._faulty_lines.items()
            if numbers
        ]
        if faults:
            raise OptionError("\n".join(faults))


def _set_fields(result: Any) -> dict[str, Any]:
    return {key: value for key, value in vars(result).items() if value is not None}


def _json(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False) + "\n"

"""One run of `translate`, from its input to its output and its last words."""

from __future__ import annotations

import contextlib
import logging
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

from ...errors import OptionError
from ...text.files import is_stream, replacing
from ...version import __version__
from ..translator import Translator
from .answers import Answerer, Asked, Outcome
from .chunks import chunks_as_they_come, whole_chunks
from .lines import Companions, Line, Source
from .report import Report

log = logging.getLogger(__name__)

OnDone = Callable[[Sequence[Line], Sequence[Outcome]], None]


@dataclass(frozen=True)
class Job:
    source: Source
    companions: Companions
    asked: Asked
    output: Path | None  # None is standard output
    total: int | None  # lines, if the input can be read more than once
    shows_bar: bool
    bleu_tokenizer: str | None

    @property
    def keeps_draft(self) -> bool:
        return self.output is not None and not is_stream(self.output)

    def run(self, translator: Translator) -> None:
        answerer = Answerer(translator, self.source, self.asked)
        if self.total and self.asked.own_options:  # before any time is spent
            for line in self.companions.joined(self.source):
                answerer.decoding_of(line)
        partner_name = self.companions.references or self.companions.translations
        report = Report(translator, self.asked, self.source.name, partner_name, self.bleu_tokenizer)
        kept_back = []
        with self._progress(report) as on_done:
            if self.keeps_draft:
                kept_back = self._write_draft(translator.identity, answerer, report, on_done)
            else:
                self._write_stream(answerer, on_done)
        for note in report.notes():
            log.warning(note)
        if report.figures():
            print(report.figures(), file=sys.stderr)
        if report.faults():
            raise OptionError("\n".join([*report.faults(), *kept_back]))

    def _write_stream(self, answerer: Answerer, on_done: OnDone) -> None:
        with replacing(self.output) if self.output else contextlib.nullcontext(sys.stdout) as file:
            for chunk in self._chunks(self.companions.joined(self.source)):
                answered = answerer.answer(chunk)
                file.write(answered.output)
                file.flush()
                on_done(chunk, answered.outcomes)

    def _write_draft(
        self, model: str, answerer: Answerer, report: Report, on_done: OnDone
    ) -> list[str]:
        """Returns a message if the output is kept back."""
        from .draft import Draft  # here, to spare other jobs the import of filelock

        assert self.output
        job = f"{__version__} {model} {self.asked} {self.source.added_column}"
        with Draft(self.output, job) as draft:
            for chunk in self._chunks(
                draft.unfinished(self.companions.joined(self.source), on_done)
            ):
                answered = answerer.answer(chunk)
                draft.add(chunk, answered)
                on_done(chunk, answered.outcomes)
            if report.faults() and draft.would_replace_lines():
                return [
                    f"{self.output} is left as it was, and this run's lines are in "
                    f"{draft.lines_path}. Mend the input, or move the old file away, and run again."
                ]
            draft.publish()
        return []

    def _chunks(self, lines: Iterator[Line]) -> Iterator[list[Line]]:
        return chunks_as_they_come(lines) if self.source.may_wait else whole_chunks(lines)

    @contextlib.contextmanager
    def _progress(self, report: Report) -> Iterator[OnDone]:
        if not self.shows_bar:
            yield report.add
            return
        from tqdm import tqdm

        with tqdm(total=self.total, unit="line") as bar:

            def on_done(chunk: Sequence[Line], outcomes: Sequence[Outcome]) -> None:
                report.add(chunk, outcomes)
                bar.update(len(chunk))

            yield on_done

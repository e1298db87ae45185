"""Turn a chunk of lines into output, by translating or by scoring."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, NamedTuple, Sequence

from ...errors import OptionError
from ...exports import contract
from ...options import NO_HYPOTHESIS, NO_SEED, Decoding
from ...text.files import is_text
from ...text.limits import MAX_ROW_BYTES
from ..glossary import Glossary
from ..local import TooLarge
from ..results import Beam, Translation
from ..steering import Steering
from ..translator import Translator
from .lines import Line, Source

NOT_TEXT = "not_utf8"
# The same faults, where they lie in the translation to score.
PARTNER_NOT_TEXT, PARTNER_TOO_LONG = "translation_not_utf8", "translation_too_long"

_SEEDS = 2**31


@dataclass(frozen=True)
class Asked:
    """All that decides a line's output, besides the line and the export."""

    options: Mapping[str, Any]
    glossary: Glossary | None = None
    count: int | None = None  # translations for each line
    jsonl: bool = False
    detailed: bool = False
    scores: bool = False  # rather than translating
    own_options: bool = False  # whether lines may bring their own

    @property
    def decoding_flags(self) -> Mapping[str, Any]:
        return Steering.of(self.options).flags

    def __str__(self) -> str:
        options = Steering.of(self.options)  # the same in whatever order they were given
        return repr({**vars(self), "options": options, "glossary": list(self.glossary or ())})


class Outcome(NamedTuple):
    """What the report needs to know of one line."""

    status: str
    beams: int = 0  # how many it had
    text: str = ""  # the best, if there is a reference to compare it with
    tokens: Sequence[str] = ()


class Answered(NamedTuple):
    output: str
    outcomes: list[Outcome]  # of the lines that have a source


class Answerer:
    def __init__(self, translator: Translator, source: Source, asked: Asked) -> None:
        self._translator, self._source, self._asked = translator, source, asked
        self._call = Steering.of(asked.options)
        if asked.scores:
            self._decoding = translator.checked_for_scoring(asked.options)
        else:
            self._decoding = translator.checked(self._call, glossary=asked.glossary)

    def decoding_of(self, line: Line) -> Decoding:
        if not line.own:
            return self._decoding
        try:
            return self._translator.checked(self._call, line.own, self._asked.glossary)
        except OptionError as error:
            raise OptionError(
                f"the options for {self._source.name}, line {line.number}: {error}"
            ) from None

    def answer(self, chunk: Sequence[Line]) -> Answered:
        lines = [line for line in chunk if line.source is not None]
        try:
            found = self._score(lines) if self._asked.scores else self._translate(lines)
        except TooLarge as error:
            longest = max(lines, key=lambda line: len(line.source or ""))
            raise OptionError(
                f"{self._source.name}, lines {chunk[0].number} to {chunk[-1].number}, of which "
                f"{longest.number} is the longest: {error}"
            ) from None
        answers = (answer for answer, _ in found)
        written = (
            self._source.written(line, None if line.source is None else next(answers))
            for line in chunk
        )
        return Answered("".join(written), [outcome for _, outcome in found])

    def _translate(self, lines: Sequence[Line]) -> list[tuple[Any, Outcome]]:
        decodings = [self.decoding_of(line) for line in lines]
        results = self._draw(lines, [line.own for line in lines])
        sampled = [row for row, decoding in enumerate(decodings) if decoding.infer_mode == "sample"]
        for draw in range(1, self._asked.count or 1) if sampled else ():
            seeded = [_reseeded(lines[row].own, decodings[row], draw) for row in sampled]
            for row, sample in zip(sampled, self._draw([lines[row] for row in sampled], seeded)):
                results[row].extend(sample)
        return [self._answer_of(line, result) for line, result in zip(lines, results)]

    def _draw(self, lines: Sequence[Line], own: Sequence[Steering | None]) -> list[Translation]:
        asked = self._asked
        return self._translator.translate(
            [_readable(line.source) for line in lines],
            detailed=asked.detailed,
            best_only=asked.count == 1 or not (asked.count or asked.jsonl),
            options=[steering.as_options() if steering else None for steering in own],
            glossary=asked.glossary,
            **asked.options,
        )

    def _answer_of(self, line: Line, result: Translation) -> tuple[Any, Outcome]:
        outcome = Outcome(result.status if is_text(line.source or "") else NOT_TEXT, len(result))
        if line.partner is not None:
            outcome = outcome._replace(text=result.text, tokens=result[0].tokens)
        if not self._asked.jsonl:
            return "\n".join(beam.text for beam in self._evened(result)), outcome
        fields: dict[str, Any] = {"text": result.text, "status": outcome.status}
        fields.update(_set_fields(result, ("source_tokens", "source_known")))
        beams = result[: self._asked.count]
        fields["beams"] = [_set_fields(beam) for beam in beams if beam.score > NO_HYPOTHESIS]
        return fields, outcome

    def _evened(self, beams: list[Beam]) -> list[Beam]:
        """Where lines have options of their own, each gets the full count, to stay aligned."""
        count = self._asked.count or 1
        missing = count - len(beams) if self._asked.own_options else 0
        return beams[:count] + [Beam("", [], NO_HYPOTHESIS, NO_HYPOTHESIS) for _ in range(missing)]

    def _score(self, lines: Sequence[Line]) -> list[tuple[Any, Outcome]]:
        sources = [_readable(line.source) if is_text(line.partner or "") else "" for line in lines]
        targets = [line.partner or "" for line in lines]
        scores = self._translator.score(sources, targets, **self._asked.options)
        found: list[tuple[Any, Outcome]] = []
        for line, score in zip(lines, scores):
            status = score.status if is_text(f"{line.source}{line.partner}") else NOT_TEXT
            fields = {**_set_fields(score), "status": status}
            answer = fields if self._asked.jsonl else f"{score.log_prob:.4f}"
            found.append((answer, Outcome(self._blamed(line, status))))
        return found

    def _blamed(self, line: Line, status: str) -> str:
        """A pair's status, told apart by the file that is at fault."""
        source = line.source or ""
        if status == NOT_TEXT and is_text(source):
            return PARTNER_NOT_TEXT
        if status == contract.TOO_LONG and len(source.encode()) <= MAX_ROW_BYTES:
            (alone,) = self._translator.score([source], [""], **self._asked.options)
            return status if alone.status == contract.TOO_LONG else PARTNER_TOO_LONG
        return status


def _readable(source: str | None) -> str:
    return source if source and is_text(source) else ""


def _reseeded(own: Steering | None, decoding: Decoding, draw: int) -> Steering | None:
    """With one seed, every sample of a line would be the same."""
    if decoding.random_seed == NO_SEED:
        return own
    seed = (decoding.random_seed + draw) % _SEEDS
    return Steering.of({**(own.as_options() if own else {}), "random_seed": seed})


def _set_fields(result: Any, names: Sequence[str] = ()) -> dict[str, Any]:
    fields = {name: getattr(result, name) for name in names or vars(result)}
    return {name: value for name, value in fields.items() if value is not None}

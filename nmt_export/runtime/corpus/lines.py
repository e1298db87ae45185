"""The lines of a job: each source with what belongs to it, and the form that its answer takes."""

from __future__ import annotations

import itertools
import json
from dataclasses import dataclass
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from ...errors import OptionError
from ...text.files import File, is_regular, name_of, read_lines, read_rows
from ..steering import Steering


class Line(NamedTuple):
    number: int  # in the input file
    source: str | None  # None if it is only passed on, as a header is
    original: Any = None  # what the input holds besides, for the answer to be added to
    partner: str | None = None  # its reference, or its translation to score
    own: Steering | None = None  # its own options


class Source:
    """A sentence a line."""

    may_wait = False  # for its next line, as a terminal or a pipe does
    can_repeat = True
    added_column = ""

    def __init__(self, path: File, sentences: Sequence[str] = ()) -> None:
        self.name = "the arguments" if sentences else name_of(path)
        self._path, self._sentences = path, sentences
        self.may_wait = not sentences and not is_regular(path)
        self.can_repeat = bool(sentences) or (path is not None and not self.may_wait)

    def __iter__(self) -> Iterator[Line]:
        rows = self._sentences or read_rows(self._path)
        return (Line(number, text) for number, text in enumerate(rows, 1))

    def written(self, line: Line, answer: Any) -> str:
        """`answer` is text, or what --jsonl gives, or None for a line that has no source."""
        return (answer if isinstance(answer, str) else as_json(answer)) + "\n"


@dataclass(frozen=True)
class Companions:
    """Files that have a line for each sentence."""

    references: str | None = None
    translations: str | None = None  # to score
    options: str | None = None  # JSON Lines

    def joined(self, source: Source) -> Iterator[Line]:
        lines = iter(source)
        for path, read in ((self.references, read_lines), (self.translations, read_rows)):
            if path:
                pairs = _paired(lines, source.name, read(path), path)
                lines = (line._replace(partner=text) for line, _, text in pairs)
        if self.options:
            lines = _with_options(lines, source.name, self.options)
        return lines


def _with_options(lines: Iterator[Line], name: str, path: str) -> Iterator[Line]:
    for line, number, text in _paired(lines, name, read_lines(path), path):
        place = f"{path}, line {number}"
        if text.strip():
            line = line._replace(own=options_at(place, json_object(place, text)))
        yield line


def _paired(
    lines: Iterable[Line], name: str, others: Iterable[str], other_name: str
) -> Iterator[tuple[Line, int, str]]:
    """Two files may differ in length only by blank lines at the end."""

    def uneven(shorter: str, number: int) -> OptionError:
        return OptionError(
            f"{name} and {other_name} must have a line for each sentence, but {shorter} ends "
            f"before line {number}."
        )

    remaining, numbers = iter(others), itertools.count(1)
    for line in lines:
        if line.source is None:
            yield line, 0, ""
            continue
        number, other = next(numbers), next(remaining, None)
        if other is None and line.source.strip():
            raise uneven(other_name, number)
        yield line, number, other or ""
    for number, other in zip(numbers, remaining):
        if other.strip():
            raise uneven(name, number)


def json_object(place: str, text: str) -> dict[str, Any]:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "nested too deeply")
        raise OptionError(f"{place} is not JSON ({cause}). Write one object a line.") from None
    if not isinstance(found, dict):
        raise OptionError(f"{place} is not a JSON object. Write one object a line.")
    return found


def options_at(place: str, options: Any) -> Steering:
    try:
        return Steering.of(options)
    except OptionError as error:
        raise OptionError(f"{place}: {error}") from None


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

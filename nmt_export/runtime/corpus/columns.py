"""Inputs of which one column is translated. The rest is copied as it stands, not written anew."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Iterator

from ...errors import OptionError, listing
from ...text.files import read_lines
from ..tables import Row, Table
from .lines import Line, Source, as_json, json_object, options_at


@dataclass(frozen=True)
class ColumnNames:
    source: str
    output: str
    options: str | None


def column_source(path: str, name: str, columns: ColumnNames) -> Source:
    """`path` is read more than once; `name` is what messages call it."""
    filled = (line.strip() for line in read_lines(path, name) if line.strip())
    first_lines = list(itertools.islice(filled, 1))
    if first_lines and first_lines[0].startswith("{"):
        return JsonColumn(path, name, columns)
    table = Table.find(path, lambda names: columns.source in names, name)
    if table is None:
        table = Table.find(path, lambda names: _like(columns.source, names) != [], name)
    if table is None:
        begins = f"It begins {first_lines[0][:80]!r}" if first_lines else "It is empty"
        raise OptionError(
            f"{name} has no column {columns.source!r}. {begins}; --column takes a name in the "
            "header of a TSV or CSV file, or a key of JSON Lines."
        )
    return TableColumn(table, columns)


def _like(wanted: str, names: list[str]) -> list[int]:
    """The places of a name, or failing that of those that differ from it only in case."""
    exact = [place for place, name in enumerate(names) if name == wanted]
    return exact or [place for place, name in enumerate(names) if name.lower() == wanted.lower()]


def _taken(place: str, column: str) -> OptionError:
    return OptionError(f"{place} already has {column!r}. Name another with --output_column.")


class TableColumn(Source):
    def __init__(self, table: Table, columns: ColumnNames) -> None:
        self.name, self._table, self.added_column = table.name, table, columns.output
        self._index, *others = _like(columns.source, table.header.names)
        if others:
            raise OptionError(f"{self.name} has two columns named {columns.source!r}. Rename one.")
        if _like(columns.output, table.header.names):
            raise _taken(self.name, columns.output)
        if columns.options:
            raise OptionError("--options_column is for JSON Lines. Pass --options_file.")

    def __iter__(self) -> Iterator[Line]:
        for row in self._table.rows():
            is_data = row.line > self._table.header.line and not row.is_blank
            yield Line(row.line, row.cell(self._index) if is_data else None, row)

    def written(self, line: Line, answer: Any) -> str:
        row: Row = line.original
        if row.line == self._table.header.line:
            return self._table.extended(row, self.added_column)
        return row.text + row.end if answer is None else self._table.extended(row, answer)


class JsonColumn(Source):
    def __init__(self, path: str, name: str, columns: ColumnNames) -> None:
        self.name, self._path, self._columns = name, path, columns
        self.added_column = columns.output

    def __iter__(self) -> Iterator[Line]:
        for number, text in enumerate(read_lines(self._path, self.name), 1):
            yield self._line(number, text) if text.strip() else Line(number, None, text)

    def _line(self, number: int, text: str) -> Line:
        place, columns = f"{self.name}, line {number}", self._columns
        fields = json_object(place, text)
        if columns.source not in fields:
            raise OptionError(
                f"{place} has no {columns.source!r}, only {listing(map(repr, fields))}. Give every "
                "line that key, with null where there is nothing to translate."
            )
        if columns.output in fields:
            raise _taken(place, columns.output)
        source = fields[columns.source]
        if not (source is None or isinstance(source, str)):
            raise OptionError(f"{place}: {columns.source!r} is {source!r:.40}; write a string.")
        options = fields.get(columns.options) if columns.options else None
        return Line(
            number, source, text, own=None if options is None else options_at(place, options)
        )

    def written(self, line: Line, answer: Any) -> str:
        text = line.original.rstrip()
        if not text:
            return line.original + "\n"
        return f"{text[: -len('}')]}, {as_json(self._columns.output)}: {as_json(answer)}}}\n"

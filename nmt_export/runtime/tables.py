"""TSV and CSV files as spreadsheets and programs save them, each row with its own text."""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import io
import itertools
import os
import re
from dataclasses import dataclass
from typing import Any, Callable, Generator, Iterator, NamedTuple

from ..errors import OptionError
from ..text.files import checked_lines, open_text

BOM = "\ufeff"
_DELIMITERS = ("\t", ",", ";")
_ROWS_TO_SEARCH = 20  # for the header, which titles and blank rows may come before
_MOST_CELL_CHARACTERS = 16 << 20
_FORMULA = re.compile(r'[\s"]*[=+\-@]')


class Row(NamedTuple):
    line: int  # where it begins
    cells: list[str]
    text: str  # as it stands in the file
    end: str  # its line break

    @property
    def names(self) -> list[str]:
        return [cell.strip() for cell in self.cells]

    @property
    def is_blank(self) -> bool:
        return not any(self.names)

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    path: str | os.PathLike[str]
    name: str  # in messages
    delimiter: str
    header: Row
    quoted: bool = True  # False for a TSV file in which quotation marks are just text

    @classmethod
    def find(
        cls,
        path: str | os.PathLike[str],
        is_header: Callable[[list[str]], bool],
        name: str | None = None,
    ) -> Table | None:
        """The table whose header is the first row to pass `is_header`, if there is one."""
        csv.field_size_limit(max(csv.field_size_limit(), _MOST_CELL_CHARACTERS))
        name = name or os.fspath(path)
        tables = []
        for delimiter in _DELIMITERS:
            first_rows = _rows(path, name, delimiter, strict=False)
            for row in itertools.islice(first_rows, _ROWS_TO_SEARCH):
                if is_header(row.names):
                    tables.append(cls(path, name, delimiter, row))
                    break
        if not tables:
            return None
        table = max(tables, key=Table._fit)
        return table._with_quoting() if table.delimiter == "\t" else table

    def _fit(self) -> tuple[bool, int, int, bool]:
        """A cell may hold the other delimiters, but seldom a tab, or as many in every row."""
        width = len(self.header.cells)
        rows = itertools.islice(_rows(self.path, self.name, self.delimiter, strict=False), 200)
        even_rows = sum(len(row.cells) == width for row in rows) if width > 1 else 0
        named = "," if ".csv" in self.name.lower() else "\t"  # decides for a single column
        return self.delimiter == "\t" and width > 1, even_rows, width, self.delimiter == named

    def _with_quoting(self) -> Table:
        """Spreadsheets quote a TSV's cells and corpora do not, as only the whole file shows."""
        try:
            for _ in _rows(self.path, self.name, self.delimiter):
                pass
        except _BrokenQuotes:
            return dataclasses.replace(self, quoted=False)
        return self

    def rows(self) -> Iterator[Row]:
        """All of them: the header and what stands above it too."""
        width = len(self.header.cells)
        for row in _rows(self.path, self.name, self.delimiter, self.quoted):
            if row.line > self.header.line and any(row.names[width:]):
                raise OptionError(
                    f"{self.name}, line {row.line} has {len(row.cells)} cells, but line "
                    f"{self.header.line} has {width}. Put quotation marks round a cell that holds "
                    f"{self.delimiter!r}."
                )
            yield row

    def extended(self, row: Row, text: str) -> str:
        """A row's text with a cell after the header's last, which no spreadsheet will run."""
        missing = len(self.header.cells) - len(row.cells)
        if missing >= 0:
            kept = row.text + self.delimiter * missing
        else:  # empty cells past the header's last would push ours out of its column
            kept = row.text.rsplit(self.delimiter, -missing)[0]
        cell = self._as_cell("'" + text if _FORMULA.match(text) else text)
        return kept + self.delimiter + cell + row.end

    def _as_cell(self, text: str) -> str:
        if not self.quoted:
            return re.sub("[\t\r\n]", " ", text)
        # Left bare, a TSV's cell reads the same to those who expect quoting and those who do not.
        if not text or (self.delimiter == "\t" and not re.search('^"|[\t\r\n]', text)):
            return text
        written = io.StringIO()
        csv.writer(written, delimiter=self.delimiter).writerow([text])
        return written.getvalue()[: -len("\r\n")]


class _BrokenQuotes(OptionError):
    pass


def _rows(
    path: str | os.PathLike[str],
    name: str,
    delimiter: str,
    quoted: bool = True,
    strict: bool = True,
) -> Iterator[Row]:
    held: list[str] = []  # the lines of the row that is being read

    def lines() -> Generator[str, None, None]:
        with open_text(path, newline="", encoding="utf-8") as file:
            for number, line in enumerate(checked_lines(file, name), 1):
                held.append(line)
                yield line.lstrip(BOM) if number == 1 else line

    first_line = 1
    with contextlib.closing(lines()) as source:
        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        try:
            for cells in csv.reader(source, delimiter=delimiter, quoting=quoting, strict=strict):
                whole = "".join(held)
                text = whole.rstrip("\r\n")
                yield Row(first_line, cells, text, whole[len(text) :])
                first_line += len(held)
                held.clear()
        except csv.Error as error:
            if strict:
                raise _BrokenQuotes(
                    f"{name}, line {first_line} cannot be read as CSV: {error}. Put quotation "
                    "marks round the whole cell, and double those inside it."
                ) from None

"""A sweep's variants as a table: for the terminal, and as CSV."""

from __future__ import annotations

import csv
import io
from typing import Any

from tabulate import tabulate

from .results import SweepResult

FIGURES = ("bleu", "chrf", "sentences_per_second", "tied_with_best", "on_frontier")


def cell_text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def printable(text: str) -> str:
    """A name must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(result: SweepResult) -> str:
    """Without the run, which the name tells."""
    rows = _rows(result, ["state"])
    cells = [[printable(cell_text(value)) for value in row] for row in rows]
    return tabulate(cells, "firstrow", disable_numparse=True)


def as_csv(result: SweepResult) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run such text as a formula."""
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    rows, file = _rows(result, ["state", "run", "size_mb"]), io.StringIO()
    csv.writer(file).writerows([inert(value) for value in row] for row in rows)
    return file.getvalue()


def _rows(result: SweepResult, further: list[str]) -> list[list[Any]]:
    """A heading, then a row for each variant, with only the settings that differ."""
    own = ["name", *(FIGURES if result.ranked else ()), *further]
    differing = result.differing_settings()
    rows: list[list[Any]] = [[*own, *differing]]
    for variant in result.variants:
        values = [getattr(variant, key) for key in own]
        rounded = [round(value, 2) if isinstance(value, float) else value for value in values]
        rows.append([*rounded, *map(variant.settings.get, differing)])
    return rows

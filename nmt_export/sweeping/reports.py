"""A sweep's results as a terminal table, CSV, JSON, a page, and TF Serving's model list."""

from __future__ import annotations

import csv
import dataclasses
import json
import os
from typing import Any, TextIO

from ..text.files import replacing
from . import page
from .results import SweepResult

FORMAT_VERSION = 1
_FIGURES = ("bleu", "chrf", "sentences_per_second", "tied_with_best", "on_frontier")


def write_all(result: SweepResult) -> None:
    writers = {
        "results.json": _write_json,
        "results.csv": _write_csv,
        "results.html": lambda result, file: file.write(page.render(result, *_table(result))),
        "models.config": _write_config,
    }
    for name, write in writers.items():
        with replacing(result.base / name) as file:
            write(result, file)


def _table(result: SweepResult) -> tuple[list[str], list[list[Any]]]:
    """Column names and rows, with only the settings that differ."""
    own = ["name", *(_FIGURES if result.ranked else ()), "state", "run"]
    differing = result.differing_settings()
    rows = [
        [*(_rounded(getattr(variant, key)) for key in own), *map(variant.settings.get, differing)]
        for variant in result.variants
    ]
    return own + differing, rows


def _rounded(value: Any) -> Any:
    return round(value, 2) if isinstance(value, float) else value


def text_table(result: SweepResult) -> str:
    from tabulate import tabulate

    def printable(value: Any) -> str:
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in page.cell_text(value))

    columns, rows = _table(result)
    shown = [index for index, column in enumerate(columns) if column != "run"]  # the name says it
    cells = [[printable(row[index]) for index in shown] for row in [columns, *rows]]
    return tabulate(cells, "firstrow", disable_numparse=True)


def _write_json(result: SweepResult, file: TextIO) -> None:
    variants = [
        {
            **dataclasses.asdict(v),
            "version_dir": v.version_dir and v.version_dir.relative_to(result.base).as_posix(),
        }
        for v in result.variants
    ]
    stored = {
        "format_version": FORMAT_VERSION,
        "differing_settings": result.differing_settings(),
        "variants": variants,
        "failures": result.failures,
    }
    json.dump(stored, file, indent=2)


def _write_csv(result: SweepResult, file: TextIO) -> None:
    def inert(value: Any) -> Any:
        """A spreadsheet would run such text as a formula."""
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    columns, rows = _table(result)
    csv.writer(file).writerows([inert(value) for value in row] for row in [columns, *rows])


def _write_config(result: SweepResult, file: TextIO) -> None:
    def quoted(text: Any) -> str:
        """A protobuf text string: whatever is not plain ASCII becomes an octal escape."""
        plain = set(range(0x20, 0x7F)) - set(b'"\\')
        return (
            '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in os.fsencode(text)) + '"'
        )

    file.write("model_config_list {\n")
    for variant in result.variants:
        file.write(
            f"  config {{\n    name: {quoted(variant.name)}\n"
            f"    base_path: {quoted(result.base / variant.name)}\n"
            '    model_platform: "tensorflow"\n  }\n'
        )
    file.write("}\n")

"""Which cells of a TSV or CSV file are a glossary's terms."""

from __future__ import annotations

import os
import re
from typing import Iterator, Sequence

from ..errors import OptionError
from .tables import Table

_SOURCE = re.compile(r"(source|src)([ _-]?term)?", re.IGNORECASE)
_TARGET = re.compile(r"(target|tgt)([ _-]?term)?", re.IGNORECASE)
# Columns are often headed by their languages, and "English" must not then become "German".
_LANGUAGES = (
    "ar arabic",
    "cs czech čeština",
    "de german deutsch",
    "en english englisch",
    "es spanish español",
    "fr french français",
    "it italian italiano",
    "ja japanese 日本語",
    "ko korean 한국어",
    "nl dutch nederlands",
    "pl polish polski",
    "pt portuguese português",
    "ru russian русский",
    "vi vietnamese",
    "zh chinese 中文",
)
_LANGUAGE_OF = {name: names for names in _LANGUAGES for name in names.split()}


def term_pairs(path: str | os.PathLike[str]) -> Iterator[tuple[int, str, str]]:
    """Each term's line number, source and target."""
    try:
        table = Table.find(path, lambda names: bool(_named_columns(names)))
    except OSError as error:
        raise OptionError(f"cannot read the glossary {path}: {error.strerror}.") from error
    table = table or Table.find(path, lambda names: len(_filled(names)) > 1)
    if table is None:
        raise OptionError(
            f"{path} has no terms. Give each line a source term, a tab or a comma, and a target "
            "term."
        )
    names = table.header.names
    source, target = _named_columns(names) or _filled(names)[:2]
    headed = _named_columns(names) or _are_two_languages(names[source], names[target])
    for row in table.rows():
        if row.is_blank or (headed and row.line <= table.header.line):
            continue
        if not headed and _filled(row.names) != [source, target]:
            raise OptionError(
                f"{path}, line {row.line} is not just a source and a target term. Quote a term "
                f"that holds {table.delimiter!r}; or, if the file has titles or more columns, head "
                "the two with source and target."
            )
        yield row.line, row.cell(source), row.cell(target)


def _named_columns(names: Sequence[str]) -> list[int]:
    """The places of the source and the target if these cells are headings, or else nothing."""
    sources = [place for place, name in enumerate(names) if _SOURCE.fullmatch(name)]
    targets = [place for place, name in enumerate(names) if _TARGET.fullmatch(name)]
    return [sources[0], targets[0]] if sources and targets else []


def _are_two_languages(*names: str) -> bool:
    languages = {_LANGUAGE_OF.get(re.sub("[-_]..$", "", name.lower())) for name in names}
    return len(languages - {None}) == 2


def _filled(names: Sequence[str]) -> list[int]:
    return [place for place, name in enumerate(names) if name]

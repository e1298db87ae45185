"""Find the vocabulary that the weights were trained with."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from ..errors import ModelError, OptionError, listing
from ..text.files import is_text, read_rows
from ..text.vocabularies import UNKNOWN


@dataclass(frozen=True)
class Vocabulary:
    """The trainer reads a vocabulary twice, with two ideas of what ends a line."""

    path: Path
    entries: tuple[str, ...]  # as TensorFlow's table has them: these give the ids
    words: tuple[str, ...]  # as Python has them: these give the embedding's rows

    def by_id(self) -> list[str]:
        """A token for each embedding row. The trainer prints a spare row as unknown."""
        return [*self.entries, *[UNKNOWN] * (len(self.words) - len(self.entries))]


def read(path: Path, symbols: Sequence[str], size: int, multiple: int = 1) -> Vocabulary:
    """One file, with `symbols` put first if the trainer would have, checked against `size`.

    NVIDIA's trainer pads a vocabulary to a `multiple` with made-up words.
    """
    lines = _without_added_spaces(_lines(path))
    # The trainer cannot start on a file with empty lines, so they came later and hold no id.
    entries = list(filter(None, lines))
    words = _as_python_reads(entries)
    lacks_symbols = words[: len(symbols)] != list(symbols)
    faults = _repeats(_as_python_reads(lines), symbols) if lacks_symbols else _repeats(lines, ())
    if lacks_symbols:  # the trainer then writes a copy of the stripped words
        entries = words = [*symbols, *words]
    padding = [f"<madeupword{number}>" for number in range(-len(words) % multiple)]
    if padding:
        entries = words = [*words, *padding]
    if sum(" " in entry or "\t" in entry for entry in entries) > len(entries) / 2:
        faults.append(f"has more than a token on its lines, such as {entries[-1]!r}")
    if size and len(words) != size:
        added = f" with {' '.join(symbols)} put first" if lacks_symbols else ""
        faults.append(f"has {len(words)} entries{added}, but the weights have {size}")
        blank = [number for number, line in enumerate(lines, 1) if not line.strip()]
        if blank:
            faults.append(f"is blank on line {listing(blank)}")
    if faults:
        raise ModelError(f"{path} {'; it '.join(faults)}.")
    return Vocabulary(path, tuple(entries), tuple(words))


def _lines(path: Path) -> list[str]:
    try:
        lines = [line.replace("\r", "") for line in read_rows(path)]
    except (OSError, OptionError) as error:
        raise ModelError(str(error)) from error
    for number, line in enumerate(lines, 1):
        if not is_text(line.replace("\0", "")):  # the trainer takes a NUL for a character
            raise ModelError(f"{path}, line {number} is not UTF-8 text.")
    while lines and not lines[-1]:
        lines.pop()
    return lines


def _without_added_spaces(lines: list[str]) -> list[str]:
    """The trainer's table keeps spaces, and then never finds that entry.

    So nothing can have been trained with spaces around the symbols, or around most entries.
    """
    stripped = [line.strip(" \t") for line in lines]
    spaced = sum(line != bare for line, bare in zip(lines, stripped))
    return stripped if lines[:3] != stripped[:3] or spaced > len(lines) / 2 else lines


def _as_python_reads(lines: Sequence[str]) -> list[str]:
    return [word.strip() for line in lines for word in f"{line}\n".splitlines()]


def _repeats(lines: Sequence[str], prepended: Sequence[str]) -> list[str]:
    seen = dict.fromkeys(prepended, "among the three symbols put first")
    repeats = []
    for number, line in enumerate(lines, 1):
        if line and line in seen:
            repeats.append(f"{line!r} on line {number} (first {seen[line]})")
        seen.setdefault(line, f"on line {number}")
    return [f"repeats {listing(repeats, 3)}"] if repeats else []


def choose(
    side: str, candidates: Sequence[Path], symbols: Sequence[str], size: int, multiple: int
) -> Vocabulary:
    """The one vocabulary among the candidates that fits the weights."""
    fitting: dict[tuple[str, ...], Vocabulary] = {}
    faults = []
    for path in candidates:
        try:
            vocabulary = read(path, symbols, size, multiple)
            fitting.setdefault(vocabulary.entries, vocabulary)
        except ModelError as error:
            faults.append(str(error))
    if len(fitting) > 1:
        paths = " and ".join(str(vocabulary.path) for vocabulary in fitting.values())
        raise ModelError(
            f"the {side} vocabularies {paths} differ, and the weights fit them equally. "
            "Name the one used in training with --vocab_prefix."
        )
    if not fitting:
        remedy = "Name the file used in training with --vocab_prefix."
        raise ModelError("\n".join([f"no {side} vocabulary fits:", *faults, remedy]))
    return next(iter(fitting.values()))

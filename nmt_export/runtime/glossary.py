"""Source terms, and the target terms that a translation must use for them."""

from __future__ import annotations

import os
import re
import unicodedata
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from ..errors import OptionError
from .glossary_file import term_pairs
from .steering import PlacedPhrase, checked_phrase

# Kana, Han, Thai, Lao, Burmese and Khmer have no spaces, so a term may begin at any character.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Accents and Hebrew, Arabic and Indic vowel signs belong to a word, though \w leaves them out.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_BPE_JOINT = "@@ "
_TOKEN = rf"(?:[^\W{_UNSPACED}]|[{_MARKS}]|{_BPE_JOINT})+|\S"  # slow to compile, so left until used


class _Term(NamedTuple):
    tokens: tuple[str, ...]
    target: str


class Glossary:
    """Terms match whole words, the longest first. Only a term with a capital minds case."""

    def __init__(self, pairs: Mapping[str, str] | Iterable[tuple[str, str]] = ()) -> None:
        self._by_folded: dict[tuple[str, ...], list[_Term]] = {}
        self._lengths: dict[str, set[int]] = {}  # of the terms that begin with a folded token
        for source, target in pairs.items() if isinstance(pairs, Mapping) else pairs:
            self._add(source, target)

    @classmethod
    def of(cls, given: Any) -> Glossary:
        if isinstance(given, Glossary):
            return given
        if isinstance(given, (str, os.PathLike)):
            return cls.read(given)
        if isinstance(given, Mapping):
            return cls(given)
        raise OptionError(f"glossary is {given!r:.40}; pass a file's path, or a dict of terms.")

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Glossary:
        """From a TSV or CSV file of source and target terms."""
        glossary = cls()
        for line, source, target in term_pairs(path):
            try:
                glossary._add(source, target)
            except OptionError as error:
                raise OptionError(f"{path}, line {line}: {error}") from None
        return glossary

    def _add(self, source: Any, target: Any) -> None:
        if not (isinstance(source, str) and source.strip()):
            raise OptionError(f"the source term is {source!r:.40}; pass a word or a phrase.")
        term = _Term(
            _spelled(re.findall(_TOKEN, source)), checked_phrase("the target term", target)
        )
        folded = _folded(term.tokens)
        alike = self._by_folded.setdefault(folded, [])
        for other in alike:
            if other.tokens == term.tokens and other != term:
                raise OptionError(
                    f"{source!r} is to be both {other.target!r} and {term.target!r}. Keep one."
                )
        if term not in alike:
            alike.append(term)
        self._lengths.setdefault(folded[0], set()).add(len(folded))

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for alike in self._by_folded.values():
            yield from ((" ".join(term.tokens), term.target) for term in alike)

    def required_in(self, text: str) -> list[PlacedPhrase]:
        """The target term for each place where a source term occurs."""
        found = list(re.finditer(_TOKEN, text))
        tokens = _spelled([match.group() for match in found])
        folded = _folded(tokens)
        required, start = [], 0
        while start < len(tokens):
            term = self._term_at(start, tokens, folded)
            if term:
                offset = len(text[: found[start].start()].encode())
                required.append(PlacedPhrase(offset, term.target))
            start += len(term.tokens) if term else 1
        return required

    def _term_at(
        self, start: int, tokens: tuple[str, ...], folded: tuple[str, ...]
    ) -> _Term | None:
        for length in sorted(self._lengths.get(folded[start], ()), reverse=True):
            span = slice(start, start + length)
            for spelling in (tokens[span], folded[span]):
                for term in self._by_folded.get(folded[span], ()):
                    if term.tokens == spelling:
                        return term
        return None


def _spelled(tokens: Sequence[str]) -> tuple[str, ...]:
    """The same, however accents and apostrophes were typed."""
    joined = (token.replace(_BPE_JOINT, "").replace("’", "'") for token in tokens)
    return tuple(unicodedata.normalize("NFC", token) for token in joined)


def _folded(tokens: Sequence[str]) -> tuple[str, ...]:
    return tuple(token.lower() for token in tokens)

"""How one side's training text was prepared, as its vocabulary shows it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

import regex

from .flags import LOWER, MIXED, TRUECASE
from .languages import ELIDING_LANGUAGES, UNSPACED_LANGUAGES
from .patterns import ALPHANUMERIC, IDEOGRAPH, LETTER, UNSPACED

# Where an apostrophe inside a word goes: it 's, l' eau, geht ' s.
RIGHT, LEFT, APART = "right", "left", "apart"

ESCAPES = {
    "&": "&amp;",
    "|": "&#124;",
    "<": "&lt;",
    ">": "&gt;",
    "'": "&apos;",
    '"': "&quot;",
    "[": "&#91;",
    "]": "&#93;",
}
ANY_ESCAPE = f"(?:{'|'.join(ESCAPES.values())})"
HYPHEN = "@-@"


@dataclass(frozen=True)
class Conventions:
    language: str = ""
    tokenized: bool = False  # by Moses
    normalized: bool = False
    escaped: bool = False
    split_hyphens: bool = False
    case: str = MIXED
    apostrophes: str = APART
    split_ideographs: bool = False  # each Chinese or Japanese character is a token


class Evidence:
    """`entries` are a vocabulary without its special tokens; `delimiter` ends an open piece."""

    def __init__(self, entries: Sequence[str], delimiter: str, language: str, joint: bool) -> None:
        self._language, self._joint = language, joint
        self._open = [entry for entry in entries if _is_open(entry, delimiter)]
        self.words = [entry for entry in entries if not _is_open(entry, delimiter)]
        self._entries = self.words + [entry[: -len(delimiter)] for entry in self._open]

    def conventions(self) -> Conventions:
        attached = rf"[{LETTER}](?:[{LETTER}]{{2}}\.$|[,!?;:)]$|[_/:(][{ALPHANUMERIC}])"
        plain_words = [word for word in self.words if not regex.search(ANY_ESCAPE, word)]
        tokenized = _share(attached, plain_words) < 0.05
        ideographs = _matching(f"[{IDEOGRAPH}]", self._entries)
        by_character = not self._open and _share("..", ideographs) < 0.02
        return Conventions(
            self._language,
            tokenized=tokenized,
            normalized=tokenized and not _matching("[„“”‘’«»–—…]", self._entries),
            escaped=tokenized and self._is_escaped(),
            split_hyphens=HYPHEN in self.words,
            case=self._case(),
            apostrophes=self._apostrophes(),
            split_ideographs=self.is_unspaced() and bool(ideographs) and by_character,
        )

    def has_pieces(self) -> bool:
        return len(self._open) > 0.02 * len(self._entries) or _share("^▁", self.words) > 0.05

    def is_unspaced(self) -> bool:
        """Whether the language is written without spaces."""
        if self._language:
            return self._language in UNSPACED_LANGUAGES
        return _share(f"[{UNSPACED}]", self._entries) > 0.3

    def foreign_tokenizer(self) -> str:
        """The sign of a tokenizer that cannot be written as rules, if there is one."""
        unspaced = f"[{UNSPACED}]{{2}}"
        words, pieces = _matching(unspaced, self.words), _matching(unspaced, self._open)
        # Pieces of text that was never segmented seldom end a word.
        if self.is_unspaced() and len(words) > 0.05 * len(self._entries) + 0.2 * len(pieces):
            return f"words that a segmenter cut out of unspaced text, such as {words[0]}"
        compounds = _matching(rf"^[{LETTER}]+_[{LETTER}]+$", self.words)
        if self._language == "vi" and len(compounds) > 0.05 * len(self.words):
            return f"syllables that a segmenter joined into words, such as {compounds[0]}"
        penn = _matching("^(?:n't|n&apos;t|-LRB-|-lrb-)$", self.words)
        if penn and not _matching("^(?:'t|&apos;t)$", self.words):
            return f"Penn Treebank tokens, such as {penn[0]}"
        return ""

    def _is_escaped(self) -> bool:
        escaped = _matching(ANY_ESCAPE, self._entries)
        return len(escaped) > len(_matching("['\"]", self._entries))

    def _case(self) -> str:
        small = _matching(r"^\p{Ll}+$", self.words)
        # Placeholders such as NUM or <URL> stand in lower-cased text too.
        if _share(r"^\p{Lu}(?:\p{Ll}|$)", self._entries) < 0.002:
            return LOWER if small else MIXED
        # "The" is frequent unless it was truecased. Most vocabularies list frequent words first.
        frequent = set(self.words[:200] if "." in self.words[:10] else self.words)
        starts_sentences = any(word.capitalize() in frequent for word in small[:15])
        return TRUECASE if small and not starts_sentences else MIXED

    def _apostrophes(self) -> str:
        """Moses was often run without its language, so the tokens count for more than that."""
        right = len(_matching(f"^(?:'|&apos;)[{LETTER}]{{1,2}}$", self.words))
        left = len(_matching(f"^[{LETTER}]{{1,2}}(?:'|&apos;)$", self.words))
        if right != left and not (self._joint and self._language):
            return RIGHT if right > left else LEFT
        if self._language in ELIDING_LANGUAGES:
            return LEFT
        return RIGHT if self._language in ("en", "") else APART


def _is_open(entry: str, delimiter: str) -> bool:
    return entry.endswith(delimiter) and entry != delimiter


def _matching(pattern: str, entries: Sequence[str]) -> list[str]:
    return list(filter(regex.compile(pattern).search, entries))


def _share(pattern: str, entries: Sequence[str]) -> float:
    return len(_matching(pattern, entries)) / max(len(entries), 1)

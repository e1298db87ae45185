"""What rules need to know of a language."""

from __future__ import annotations

import functools
import os
import re
from dataclasses import dataclass

from ..errors import OptionError

UNSPACED_LANGUAGES = ("zh", "yue", "ja", "th", "lo", "my", "km")
ELIDING_LANGUAGES = ("fr", "it", "ga", "ca")  # l' eau
INWARD_GUILLEMETS = ("de", "da", "cs", "sk", "sl", "hr", "hu", "pl")  # »so«

_OTHER_NAMES = {
    "cs": "ces cze cz czech",
    "de": "deu ger german",
    "en": "eng english",
    "es": "spa spanish",
    "fr": "fra fre french",
    "it": "ita italian",
    "ja": "jpn jp japanese",
    "ko": "kor kr korean",
    "nl": "nld dut dutch",
    "pt": "por portuguese",
    "ru": "rus russian",
    "vi": "vie vn vietnamese",
    "zh": "zho chi cmn cn ch chinese",
}
_CODES = {name: code for code, names in _OTHER_NAMES.items() for name in names.split()}
_NOT_LANGUAGES = ("to", "in")


def language_of(suffix: str, given: str | None, flag: str) -> str:
    """The code that was given, or else the one that a file's suffix names, or else ""."""
    name = re.split("[-_]", (given or suffix).lower())[0]
    code = _CODES.get(name, name)
    if given is None:
        return code if re.fullmatch("[a-z]{2}", code) and code not in _NOT_LANGUAGES else ""
    if not re.fullmatch("[a-z]{2,3}", code):
        raise OptionError(f"--{flag} is {given!r}; pass a language's code, such as en or zh.")
    return code


@dataclass(frozen=True)
class Abbreviations:
    """Moses's non-breaking prefixes: words whose full stop does not end a sentence."""

    always: frozenset[str]
    before_numbers: frozenset[str]

    @classmethod
    @functools.lru_cache(maxsize=None)
    def of(cls, language: str) -> Abbreviations:
        """The lists are the Moses project's, as sacremoses ships them. English stands in."""
        environment = set(os.environ)
        from sacremoses.corpus import NonbreakingPrefixes

        for name in set(os.environ) - environment:  # its joblib sets one, maybe inside a trainer
            del os.environ[name]

        entries = [
            line.partition("#NUMERIC_ONLY#") for line in NonbreakingPrefixes().words(language)
        ]
        numeric = frozenset(word.strip() for word, mark, _ in entries if mark)
        words = frozenset(word.strip() for word, _, _ in entries)
        return cls(frozenset(word for word in words - numeric if " " not in word), numeric)

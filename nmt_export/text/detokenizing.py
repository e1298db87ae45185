"""Rules that make ordinary text of a translation's tokens."""

from __future__ import annotations

from .conventions import APART, ESCAPES, HYPHEN, LEFT, Conventions
from .languages import INWARD_GUILLEMETS
from .patterns import ALPHANUMERIC, DROP_KEEP, KEEP, LETTER, UNSPACED
from .recipe import Rule

_WIDE_PUNCTUATION = "\u3001-\u3004\u3008-\u301f\uff01-\uff0f\uff1a-\uff20"


def unescaping_rules() -> list[Rule]:
    """&amp; comes last, or &amp;lt; would be unescaped twice."""
    return [Rule(escape, character) for character, escape in reversed(list(ESCAPES.items()))]


def detokenizing_rules(side: Conventions, unspaced: bool) -> list[Rule]:
    rules = [Rule(f" ?{HYPHEN} ?", "-")] if side.split_hyphens else []
    if side.tokenized:
        rules += [*_apostrophes(side), *_punctuation(side.language)]
    if unspaced:
        between = Rule(f"([{UNSPACED}]) ([{UNSPACED}])", r"\1\2")
        # In a b c, the first match uses up the b.
        rules += [between, between, Rule(f" ?([{_WIDE_PUNCTUATION}]) ?", r"\1")]
    return rules


def _apostrophes(side: Conventions) -> list[Rule]:
    """One that stands alone is a quotation mark: it opens, and the next closes."""
    quoted = "(^| )(') (.*?)(?: (')( |$)|$)"
    pairs = Rule(quoted, r"\1\2\3\4\5")
    if side.apostrophes == APART:
        return [Rule(f"([{LETTER}]) ' ([sS](?: |$))", r"\1'\2"), pairs]
    if side.apostrophes == LEFT:
        return [pairs, Rule(f"([{LETTER}]') ([{LETTER}])", r"\1\2")]
    return [
        Rule(f" ('[{LETTER}])", r"\1"),
        Rule("(^| )' ([^']*[^s']) '( |$)", r"\1'\2'\3"),  # he says ' no '
        Rule(f"{quoted}|(s) ('(?: |$))", r"\1\2\3\4\5\6\7"),  # the dogs ' bowl
    ]


def _punctuation(language: str) -> list[Rule]:
    opening, closing = r"(\[{¿¡#", r".,)\]}”’…।॥،؛؟"
    if language != "fr":  # which sets these off with spaces
        opens, closes = "»«" if language in INWARD_GUILLEMETS else "«»"
        opening, closing = opening + opens, closing + closes + "?!:;%"
    return [
        Rule('(["„“]) ?([^"„“”]*?)(?: ?(["“”])|$)', r"\1\2\3"),
        Rule(rf" (\.+[{ALPHANUMERIC}])", rf" {KEEP}\1"),  # .5 and .NET begin a word
        Rule("([0-9]) : ([0-9]{2})", r"\1:\2"),
        Rule(r" @ ([^ .]+\.[a-z])", r"@\1"),
        Rule(" : / /", "://"),  # in French too
        Rule(rf"([{opening}]) | ([{closing}])| ?([/_]) ?|(\p{{Sc}}) ([0-9])", r"\1\2\3\4\5"),
        DROP_KEEP,
    ]

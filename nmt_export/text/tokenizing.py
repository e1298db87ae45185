"""Rules with the effect of Moses's normalize-punctuation.perl and tokenizer.perl.

They keep its oddities, such as an apostrophe that stays on a line's last word, because those are
what a model has seen.
"""

from __future__ import annotations

import re
from typing import Collection

from .conventions import ANY_ESCAPE, APART, ESCAPES, HYPHEN, LEFT, Conventions
from .flags import LOWER, MIXED
from .languages import Abbreviations
from .patterns import (
    ALPHANUMERIC,
    BLANK,
    CASED,
    DROP_KEEP,
    IDEOGRAPH,
    KEEP,
    LETTER,
    LINE_BREAK,
    any_of,
)
from .recipe import Rule

_INVISIBLE = r"\x00-\x1f" + "\xad\u200b\ufeff"  # controls, soft hyphen, zero-width space, BOM
_LOOSE_MARKS = "\u0300-\u036f\ufe00-\ufe0f\u20d0-\u20ff"  # which Perl does not count as letters
PLAIN_SPACES = (
    Rule(f"[{BLANK}{LINE_BREAK}]{{2,}}|[{BLANK[1:]}{LINE_BREAK}]", " "),
    Rule(f"[{_INVISIBLE}]|^ | $", ""),
)


def tokenizing_rules(side: Conventions, vocabulary: Collection[str]) -> list[Rule]:
    """None of them changes a letter's case."""
    rules = _normalizing(side.language) if side.normalized else []
    if side.tokenized or side.case != MIXED:
        rules += PLAIN_SPACES
    if side.tokenized:
        rules.append(Rule(f"([^{ALPHANUMERIC} .'`,-]|[{_LOOSE_MARKS}])", r" \1 "))
    if side.split_ideographs:
        rules.append(Rule(f"([{IDEOGRAPH}])", r" \1 "))
    if side.split_hyphens:
        hyphen = Rule(f"([{ALPHANUMERIC}])-([{ALPHANUMERIC}])", rf"\1 {HYPHEN} \2")
        rules += [hyphen, hyphen]  # in a-b-c, the first match uses up the b
    if side.tokenized:
        rules += [
            Rule(r"(\.\.+)", rf" \1{KEEP} "),
            Rule(r"(\P{N}),", r"\1 , "),
            Rule(r",(\P{N}|$)", r" , \1"),
            *_apostrophes(side),
            *_full_stops(side, vocabulary),
        ]
    if side.escaped:
        rules += [Rule(re.escape(character), escape) for character, escape in ESCAPES.items()]
    return rules


def hiding_rules(side: Conventions) -> list[Rule]:
    """Put a plain word in the place of each token that tokenizing makes but would not leave."""
    if not side.tokenized:
        return []
    abbreviation = any_of(Abbreviations.of(side.language).always, any_case=True)
    marked = f"[^ ]*(?:{ANY_ESCAPE}|{HYPHEN}|<unk>)[^ ]*"
    apostrophe = "" if side.escaped else "|'[^ ]*|[^ ]*'"
    # Doubled spaces let neighbours each match their own.
    return [
        Rule(f"[{BLANK}{LINE_BREAK}]+", "  "),
        Rule(rf"(?:^| )(?:{marked}{apostrophe}|{abbreviation}\.|,[^ ]+)(?: |$)", " x "),
    ]


def _normalizing(language: str) -> list[Rule]:
    """Moses's rules for spaces around punctuation are left out: tokenizing undoes them."""
    thousands = "," if language in ("de", "es", "cs", "fr") else "."
    rules = [
        Rule("[`´‘‚’]", "'"),  # as sacremoses; the Perl script makes dogs" of dogs’
        Rule("''", ' " '),
        Rule("[„“”»]|«\xa0?|\xa0»", '"'),
        Rule("–", "-"),
        Rule("—", " - "),
        Rule("…", "..."),
        Rule("([0-9])\xa0([0-9])", rf"\1{thousands}\2"),
    ]
    if language in ("en", ""):
        rules.append(Rule('"([,.]+)', r'\1"'))
    elif language != "cs":
        rules += [Rule(',"', '",'), Rule(r'(^|[^.])(\.+)"', r'\1"\2')]
    return rules


def _apostrophes(side: Conventions) -> list[Rule]:
    if side.apostrophes == APART:
        return [Rule("'", " ' ")]
    letter = f"[{LETTER}]"
    before_other = Rule(f"(.)'([^{LETTER}])", r"\1 ' \2")
    if side.apostrophes == LEFT:
        return [
            before_other,
            Rule(f"([^{LETTER}])'({letter})", r"\1 ' \2"),
            Rule(f"({letter})'({letter})", r"\1' \2"),
        ]
    plural = "[sS]" if side.case == LOWER else "s"  # 1990's
    return [
        before_other,
        Rule(rf"([^{LETTER}\p{{N}}])'({letter})", r"\1 ' \2"),
        Rule(f"({letter})'({letter})", r"\1 '\2"),
        Rule(rf"(\p{{N}})'({plural})", r"\1 '\2"),
    ]


def _full_stops(side: Conventions, vocabulary: Collection[str]) -> list[Rule]:
    """A word keeps its full stop if it is an abbreviation, or if a small letter follows."""
    abbreviations = Abbreviations.of(side.language)
    blind = side.case == LOWER  # as if the text had been lower-cased first

    def listed(words: Collection[str]) -> str:
        kept = [word for word in words if not blind or _outlives_lowering(word, vocabulary)]
        return any_of(kept, any_case=blind)

    dotted = rf"[^ .{LETTER}]*(?:[{LETTER}][^ .]*\.|\.[^ {LETTER}]*[{LETTER}])[^ ]*"  # U.S, a.m
    small = f"[{CASED}]" if blind else r"\p{Ll}"
    return [
        Rule(rf"((?:^| )(?:{dotted}|{listed(abbreviations.always)})\.)", rf"\1{KEEP}"),
        Rule(rf"((?:^| ){listed(abbreviations.before_numbers)}\.)( [0-9])", rf"\1{KEEP}\2"),
        Rule(rf"\.( {small})", rf".{KEEP}\1"),
        Rule(rf"\.(?: |$|{KEEP}?(')$)", r" . \1"),
        DROP_KEEP,
    ]


def _outlives_lowering(abbreviation: str, vocabulary: Collection[str]) -> bool:
    """Moses does not know "mr", but a corpus that was lower-cased last has only "mr."."""
    word = abbreviation.lower()
    return word == abbreviation or (word + "." in vocabulary and word not in vocabulary)

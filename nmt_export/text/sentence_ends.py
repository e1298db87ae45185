"""Rules that find where sentences end, in ordinary or tokenized text. They only add marks."""

from __future__ import annotations

from .languages import INWARD_GUILLEMETS, Abbreviations
from .patterns import BLANK, CUT, DROP_KEEP, KEEP, LINE_BREAK, any_of
from .recipe import Rule, Splitting

_STOPS = ".!?…।॥؟۔።։"
_WIDE_STOPS = "。！？｡"  # which need no space after them
_BRACKETS = r")\]”’」』）】》"
_OPENERS = "\"'„“‚‘«»(\\[¿¡"
_QUOTE = '(?:"|&quot;)'
_SPACE = BLANK + LINE_BREAK


def splitting(language: str, separator: str) -> Splitting:
    abbreviations = Abbreviations.of(language)
    spaced_closers = _BRACKETS + ("" if language in INWARD_GUILLEMETS else "»")
    # A closer that follows a space has been marked as one.
    marked = f"{KEEP}[{BLANK}]?(?:{_QUOTE}|[{spaced_closers}])"
    closer = f"(?:{marked}|[{_BRACKETS}\"'“‘«»])"
    end = f"[{_STOPS}]{closer}*"
    small_word = rf"[{BLANK}]+[{_OPENERS}]?\p{{Ll}}"
    wide_end = f"[{_WIDE_STOPS}](?:{marked}|[{_BRACKETS}])*"
    wide_start = f"[^{_SPACE}{_STOPS}{_WIDE_STOPS}{_BRACKETS}{KEEP}{CUT}]"
    return Splitting(
        lines=(
            Rule(f"[{KEEP}{CUT}]", " "),
            Rule(f"^([{_SPACE}]*)", rf"\1{CUT}"),
            Rule(f"([^{_SPACE}])([{BLANK}]*(?:[{LINE_BREAK}][{_SPACE}]*|$))", rf"\1{CUT}\2{CUT}"),
            Rule(f"({_QUOTE}[^{CUT}]*?)( ?{_QUOTE})", rf"\1{KEEP}\2"),
            Rule(f"([{BLANK}][{spaced_closers}{_STOPS}{_WIDE_STOPS},;:])", rf"{KEEP}\1"),
            Rule(rf"([?!]{closer}+|\.\.|…)({small_word})", rf"\1{KEEP}\2"),  # "Why?" he asked.
        ),
        with_capitals=(
            # Before a small letter, only a stop that stands alone as a token ends a sentence.
            Rule(f"([^{BLANK}]{end})({small_word})", rf"\1{KEEP}\2"),
            *_abbreviations(abbreviations, any_case=False),
        ),
        without_capitals=_abbreviations(abbreviations, any_case=True),
        sentences=(
            Rule(f"({end})([{BLANK}]+)", rf"\1{CUT}\2{CUT}"),
            Rule(f"({wide_end})([{BLANK}]*)({wide_start})", rf"\1{CUT}\2{CUT}\3"),
            Rule(f"([」』]){CUT}{CUT}([とっ])", r"\1\2"),  # 「はい。」と言った。
            DROP_KEEP,
        ),
        gaps=(Rule(f"^(?:([{BLANK}]*[{LINE_BREAK}])|[{BLANK}]+)", r"\1"),),
        separator=separator,
    )


def _abbreviations(abbreviations: Abbreviations, any_case: bool) -> tuple[Rule, ...]:
    start = f"[{BLANK}{CUT}{_OPENERS}]"
    acronym = r"\.\p{L}" if any_case else r"\.\p{Lu}"
    list_number = f"{CUT}[0-9]{{1,3}}"
    always = any_of(abbreviations.always, any_case)
    before_numbers = any_of(abbreviations.before_numbers, any_case)
    return (
        Rule(rf"((?:(?:{acronym})+|{list_number})\.)", rf"\1{KEEP}"),
        Rule(rf"({start}{always}\.)", rf"\1{KEEP}"),
        Rule(rf"({start}{before_numbers}\.)([{BLANK}][0-9])", rf"\1{KEEP}\2"),
    )

r"""The pieces that rules are written with.

A rule must mean the same to RE2, which a graph runs, and to the `regex` module. So it has:
- no look-around, flags, \s, \w, \d, \b or \x{...}, and only \1 to \9 in its replacement;
- `.` and `$` only where no line break is left, and no empty match but at the start;
- a repeat that can fail only after a character that it does not match itself. Otherwise `regex`,
  which backtracks, would take quadratic time over a long run.

In place of look-around, one rule sets a mark, the next does not match there, and a last drops it.
"""

from __future__ import annotations

import itertools
import re
from typing import Iterable

from .recipe import Rule

# Marks are control characters, which a first rule takes out of the text.
KEEP = "\x1e"  # leave this place as it is
CUT = "\x1f"
DROP_KEEP = Rule(KEEP, "")

# These go inside [...].
LINE_BREAK = "\n\v\f\r\x85\u2028\u2029"
BLANK = " \t\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
LETTER = r"\p{L}\p{M}\p{Nl}"
ALPHANUMERIC = LETTER + r"\p{Nd}"
CASED = r"\p{Ll}\p{Lu}\p{Lt}"
IDEOGRAPH = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
UNSPACED = IDEOGRAPH + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # and Thai, Lao, Burmese, Khmer


def any_of(words: Iterable[str], any_case: bool = False) -> str:
    """Matches one of the words. They share their beginnings, so a miss is found quickly."""
    ordered = sorted({word.lower() if any_case else word for word in words})
    branches = [
        _letter(first, any_case) + any_of((word[1:] for word in group), any_case)
        for first, group in itertools.groupby(filter(None, ordered), lambda word: word[0])
    ]
    if not branches:
        return "" if ordered else f"{CUT}{KEEP}{CUT}{KEEP}"  # which no text holds
    if "" in ordered:
        return f"(?:{'|'.join(branches)})?"
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def _letter(letter: str, any_case: bool) -> str:
    upper = letter.upper()
    has_twin = any_case and upper != letter and len(upper) == 1
    return f"[{letter}{upper}]" if has_twin else re.escape(letter)

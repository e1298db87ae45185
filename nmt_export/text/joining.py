"""Subword pieces back to words."""

from __future__ import annotations

import re

from .lexicon import OTHER_WHITE_SPACE
from .subwords import SPACE_MARK

_ANY_SPACE = f"[ \x1c\x1d\x1e\x1f{OTHER_WHITE_SPACE}]"  # as Python's str.split


def joining_rules(subword_option: str, delimiter: str) -> list[tuple[str, str]]:
    """Patterns and replacements that turn spaced tokens into what the trainer writes."""
    mark = re.escape(delimiter)
    return {
        "": [],
        # Once inner marks are gone, a last word that is still open is dropped, as by the trainer.
        "bpe": [(f"{mark}$", "\n"), (f"{mark} ", ""), ("(^| )[^ ]*\n", "")],
        "spm": [(_ANY_SPACE, ""), (f"^{SPACE_MARK}+|{SPACE_MARK}+$", ""), (SPACE_MARK, " ")],
    }[subword_option]


def join_subwords(line: str, subword_option: str | None, delimiter: str = "@@") -> str:
    """A line that is not segmented is left as it is. An option of None allows either kind."""
    for option, sign in (("bpe", f"{delimiter} "), ("spm", SPACE_MARK)):
        if subword_option in (option, None) and sign in line:
            for pattern, replacement in joining_rules(option, delimiter):
                line = re.sub(pattern, replacement, line)
            break
    return line

"""Subword pieces back to words, for text that is already in Python."""

from __future__ import annotations

from .subwords import SPACE_MARK


def join_subwords(line: str, subword_option: str | None, delimiter: str = "@@") -> str:
    """A line that is not segmented is left as it is. An option of None allows either kind."""
    if subword_option in ("bpe", None) and f"{delimiter} " in line:
        return line.replace(f"{delimiter} ", "")
    if subword_option in ("spm", None) and SPACE_MARK in line:
        return line.replace(" ", "").replace(SPACE_MARK, " ").strip()
    return line

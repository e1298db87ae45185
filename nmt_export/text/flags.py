"""The flags that override what the vocabularies show of a model's text."""

from __future__ import annotations

from dataclasses import dataclass

from ..flags import flag

SOURCE, TARGET, BOTH, NEITHER = "source", "target", "both", "neither"
SIDES = (BOTH, SOURCE, TARGET, NEITHER)
LOWER, TRUECASE, MIXED = "lower", "truecase", "mixed"
CASES = (LOWER, TRUECASE, MIXED)


@dataclass(frozen=True)
class TextFlags:
    src_lang: str | None = flag(str, "The source language, if its suffix is not one.")
    tgt_lang: str | None = flag(str, "The target language, if its suffix is not one.")
    recase_from: str | None = flag(
        str, "Ordinary target text that gives words their usual case.", metavar="FILE"
    )
    tokenized: str | None = flag(str, "Which training text Moses tokenized.", choices=SIDES)
    normalized: str | None = flag(str, "Which had its punctuation normalized.", choices=SIDES)
    escaped: str | None = flag(str, "Which has escapes such as &apos;.", choices=SIDES)
    split_hyphens: str | None = flag(str, "Which has hyphens as @-@.", choices=SIDES)
    src_case: str | None = flag(str, "The case of the source training text.", choices=CASES)
    tgt_case: str | None = flag(str, "The case of the target training text.", choices=CASES)

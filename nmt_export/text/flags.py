"""The flags that override what the vocabularies show of a model's text."""

from __future__ import annotations

from dataclasses import dataclass

from ..flags import flag


@dataclass(frozen=True)
class TextFlags:
    src_lang: str | None = flag(str, "The source language, if its suffix is not one.")
    tgt_lang: str | None = flag(str, "The target language, if its suffix is not one.")
    recase_from: str | None = flag(
        str, "Ordinary target text that gives words their usual case.", metavar="FILE"
    )

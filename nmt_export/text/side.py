"""All that an export knows of its model's text."""

from __future__ import annotations

from dataclasses import dataclass

from .recipe import Recipe
from .subwords import Subwords
from .vocabularies import Text


@dataclass(frozen=True)
class TextSide:
    text: Text
    subwords: Subwords | None  # the embedded subword model
    segments_targets: bool  # whether that also serves target text, as a joint model does
    recipe: Recipe

    @classmethod
    def of(cls, text: Text, subwords: Subwords | None, recipe: Recipe) -> TextSide:
        covers = bool(subwords and subwords.covers(text.target_vocabulary, text.bpe_delimiter))
        return cls(text, subwords, covers, recipe)

"""The flags that say how translations are scored."""

from __future__ import annotations

from dataclasses import dataclass

from ..flags import flag


@dataclass(frozen=True)
class QualityFlags:
    bleu_tokenizer: str | None = flag(
        str,
        "Default: none for tokenized output, and the language's own for ordinary text.",
        choices=("none", "13a", "intl", "zh", "char", "ja-mecab", "ko-mecab"),
    )

"""A model's vocabularies, and what it was trained to expect of its tokens."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

UNKNOWN = "<unk>"
UNKNOWN_ID = 0


@dataclass(frozen=True)
class Text:
    """How a model's sentences become ids and back. A token's id is its index."""

    source_vocabulary: Sequence[str]
    target_vocabulary: Sequence[str]
    sos: str
    eos: str
    subword_option: str  # "", bpe or spm
    bpe_delimiter: str
    source_reverse: bool
    tgt_max_len: int  # the longest target in training

    def target_id(self, token: str) -> int:
        known = token in self.target_vocabulary
        return self.target_vocabulary.index(token) if known else UNKNOWN_ID

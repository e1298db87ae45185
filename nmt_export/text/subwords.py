"""Subword models as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Mapping, Sequence

SPACE_MARK = "▁"
WORD_END = " "  # stands for subword-nmt's </w>


class Subwords:
    option: ClassVar[str]  # the trainer's subword_option for such a model

    def coverage(self, vocabulary: Sequence[str], delimiter: str) -> float:
        """The share of a vocabulary that this model can produce.

        Any model can produce a single character, so those count only if there is nothing else.
        """
        entries = vocabulary[3:]
        longer = [entry for entry in entries if len(entry.replace(delimiter, "")) > 1]
        producible = self.tokens(delimiter)
        return sum(entry in producible for entry in longer) / len(longer) if longer else 1.0

    def covers(self, vocabulary: Sequence[str], delimiter: str) -> bool:
        return self.coverage(vocabulary, delimiter) > 0.5

    def tokens(self, delimiter: str) -> set[str]:
        raise NotImplementedError

    def file_content(self) -> bytes:
        """As the model's own library reads it."""
        raise NotImplementedError


@dataclass(frozen=True)
class SentencePieces(Subwords):
    option = "spm"

    algorithm: str  # unigram or bpe
    scores: Mapping[str, float]  # of the ordinary pieces
    user_symbols: Sequence[str]
    character_map: bytes  # the normalisation rules, as SentencePiece compiles them
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    old_arithmetic: bool  # break unigram ties as releases before 0.2.2 do
    serialized: bytes

    def file_content(self) -> bytes:
        return self.serialized

    def tokens(self, delimiter: str) -> set[str]:
        return {*self.scores, *self.user_symbols}


@dataclass(frozen=True)
class BpeCodes(Subwords):
    option = "bpe"

    merges: Sequence[tuple[str, str]]  # the first has priority
    end_is_symbol: bool  # version 0.1; in 0.2 the word end starts as part of the last character

    def file_content(self) -> bytes:
        pairs = (f"{left} {right.replace(WORD_END, '</w>')}\n" for left, right in self.merges)
        return f"#version: {'0.1' if self.end_is_symbol else '0.2'}\n{''.join(pairs)}".encode()

    def tokens(self, delimiter: str) -> set[str]:
        symbols = {left + right for left, right in self.merges}
        final = {symbol[:-1] for symbol in symbols if symbol.endswith(WORD_END)}
        inner = {symbol for symbol in symbols if not symbol.endswith(WORD_END)}
        return final | {s + delimiter for s in inner} | (inner if self.end_is_symbol else set())

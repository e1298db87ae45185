"""Sentences, ordinary or tokenized, to the tokens and ids that the model reads."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..backends.ops import Array, TextOps
from ..network.ragged import Ragged, owners, placed
from ..search.request import RowOptions
from .lexicon import Lexicon, Segmenter, Sentences
from .limits import MAX_ROW_TOKENS
from .patterns import KEEP
from .rewriting import Rewriter
from .side import TextSide
from .vocabularies import UNKNOWN_ID


class Source(NamedTuple):
    sentences: Sentences
    written: Array  # [sentences]: tokenized, but still in the writer's case


class SourceReader:
    def __init__(self, ops: TextOps, side: TextSide, segmenter: Segmenter) -> None:
        self._ops, self._text, self._recipe = ops, side.text, side.recipe
        self._segmenter = segmenter
        self._lexicon = Lexicon(ops, "source", side.text.source_vocabulary)
        self._tokenize = Rewriter(ops, "source/tokenize", side.recipe.source.tokenize)
        self._case = Rewriter(ops, "source/case", side.recipe.source.case)
        self._hide = Rewriter(ops, "source/hide", side.recipe.hide_tokenized)

    def __call__(self, texts: Array, oversized: Array, options: RowOptions) -> Source:
        written = self._tokenize.where(options.raw_text, texts)
        words = self._case.where(options.raw_text, written)
        return Source(self._split(words, oversized, options.src_max_len_infer), written)

    def untokenized(self, texts: Array, sentences: Sentences, raw: Array) -> Array:
        """[sentences]: whether the recipe, which was not asked for, leaves fewer unknown tokens."""
        ops, count = self._ops, self._ops.length(texts)
        if not self._recipe.source or self._recipe.fault:
            return ops.fill([count], False)
        is_suspect = (self._unknown(sentences.ids) > 0) & ~raw

        def compared() -> Array:
            suspects = ops.true_at(is_suspect)
            given = self._hide(ops.gather(texts, suspects))
            both = ops.concat([given, self._case(self._tokenize(given))])
            never = ops.fill([ops.length(both)], False)
            unknown = ops.reshape(
                self._unknown(self._split(both, never, ops.constant(0)).ids), [2, -1]
            )
            return placed(ops, unknown[1] < unknown[0], suspects, count, False)

        return ops.cond(ops.any(is_suspect), compared, lambda: is_suspect)

    def to_copy(self, source: Source) -> Ragged:
        """The tokens as they stand in for an unknown word."""
        ops, tokens = self._ops, source.sentences.tokens
        if self._text.subword_option == "bpe":  # or a piece would fuse with the next word
            open_piece = f"(.){re.escape(self._text.bpe_delimiter)}$"
            tokens = tokens._replace(values=ops.replace(tokens.values, open_piece, r"\1"))
        if not self._recipe.source.case or self._text.subword_option == "spm":
            return tokens
        return tokens._replace(values=self._in_written_case(tokens, source.written))

    def _in_written_case(self, tokens: Ragged, written: Array) -> Array:
        """Each token takes as many characters of the written sentence as it has itself."""
        ops = self._ops
        spaced = ops.replace(self._lexicon.plain_spaces(written), "([^ ])", r"\1 ")
        spaced = ops.replace(spaced, "\u0130", f"\u0130 {KEEP}")  # a small İ is two characters
        characters, counts = ops.split_at(spaced, " ")
        sizes = ops.byte_lengths(ops.replace(tokens.values, "[^ -~]", "x"))
        # Clipped tokens are still among the values, so the starts tell whose they are.
        stops = ops.concat([tokens.starts[1:], ops.length(sizes)[None]])
        sentence_of = owners(ops, stops - tokens.starts)
        # A sentence keeps its tokens if the two differ in length, as they may without raw_text.
        in_line = ops.equal(ops.group_sum(sizes, sentence_of, ops.length(counts)), counts)
        token_in_line = ops.gather(in_line, sentence_of)
        usable = ops.true_at(ops.gather(in_line, owners(ops, counts)))
        token_of = owners(ops, ops.where(token_in_line, sizes, 0))
        joined = ops.join(ops.gather(characters, usable), token_of, ops.length(sizes), "")
        return ops.where(token_in_line, ops.replace(joined, KEEP, ""), tokens.values)

    def _split(self, words: Array, oversized: Array, clip: Array) -> Sentences:
        pieces = self._lexicon.segmented(words, self._segmenter)
        return self._lexicon.split(pieces, oversized, clip, MAX_ROW_TOKENS)

    def _unknown(self, ids: Ragged) -> Array:
        """[sentences]: how many of their tokens are unknown."""
        ops = self._ops
        is_unknown = ops.cast(ops.equal(ids.values, UNKNOWN_ID), int)
        before = ops.concat([ops.constant([0]), ops.cumsum(is_unknown)])
        return ops.gather(before, ids.starts + ids.lengths) - ops.gather(before, ids.starts)

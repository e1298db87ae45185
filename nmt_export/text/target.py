"""A search's ids to text, and the caller's target text to the model's form."""

from __future__ import annotations

from typing import Callable

from ..backends.ops import Array, TextOps
from ..network.ragged import Ragged
from ..search.hypotheses import Hypotheses
from ..search.request import RowOptions
from .joining import joining_rules
from .lexicon import Lexicon, Segmenter, Sentences
from .limits import MAX_TARGET_TOKENS
from .patterns import KEEP
from .rewriting import Rewriter
from .side import TextSide
from .vocabularies import UNKNOWN_ID


class TargetReader:
    def __init__(self, ops: TextOps, side: TextSide, segmenter: Segmenter) -> None:
        self._ops = ops
        self._segmenter = segmenter if side.segments_targets else None
        self._takes_pieces = bool(side.text.subword_option) and not side.segments_targets
        self._lexicon = Lexicon(ops, "target", side.text.target_vocabulary)
        steps = [*side.recipe.target.tokenize, *side.recipe.target.case]
        self._prepare = Rewriter(ops, "target/prepare", steps)

    def words(self, texts: Array, raw: Array) -> Array:
        """Words as in training, between single spaces and not yet cut into subwords.

        Only the texts for which `raw` is true are tokenized. Both arguments are flat.
        """
        spaced = self._lexicon.plain_spaces(self._prepare.where(raw, texts))
        return self._ops.replace(self._ops.replace(spaced, "  +", " "), "^ | $", "")

    def pieces(self, texts: Array, raw: Array) -> Array:
        if self._takes_pieces:  # which tokenizing would break
            return texts
        return self._lexicon.segmented(self._prepare.where(raw, texts), self._segmenter)

    def split(self, pieces: Array, oversized: Array) -> Sentences:
        no_clip = self._ops.constant(0)
        return self._lexicon.split(pieces, oversized, no_clip, MAX_TARGET_TOKENS)


class TargetWriter:
    def __init__(self, ops: TextOps, side: TextSide) -> None:
        self._ops, self._text = ops, side.text
        self._vocabulary = ops.strings("target/tokens", side.text.target_vocabulary)
        self._detokenize = Rewriter(ops, "target/detokenize", side.recipe.detokenize)

    def __call__(
        self,
        found: Hypotheses,
        options: RowOptions,
        best_only: Array,
        to_copy: Callable[[], Ragged],
    ) -> tuple[Array, Array]:
        """The strings for `found.ids`, and the beams' text, [sentences, beam]."""
        ops = self._ops
        sentences, beam = found.shape(ops)
        tokens, sentence_of = ops.gather(self._vocabulary, found.ids), found.slots // beam
        replaces = ops.gather(options.replace_unk, sentence_of) & ops.equal(found.ids, UNKNOWN_ID)

        def copied() -> tuple[Array, Array]:
            attended = to_copy().at(ops, sentence_of, found.attended)
            replaced = ops.where(replaces, attended, tokens)
            keeps_case = replaces & ops.gather(options.raw_text, sentence_of)
            return replaced, ops.where(keeps_case, replaced + KEEP, replaced)

        tokens, marked = ops.cond(ops.any(replaces), copied, lambda: (tokens, tokens))
        words = ops.true_at(~ops.equal(found.ids, self._text.target_id(self._text.eos)))
        slots = ops.gather(found.slots, words)
        joined = ops.join(ops.gather(marked, words), slots, sentences * beam, " ")
        for rule in joining_rules(self._text.subword_option, self._text.bpe_delimiter):
            joined = ops.replace(joined, *rule)
        is_read = ~best_only | ops.equal(ops.range(beam), 0)
        raw = ops.reshape(options.raw_text[:, None] & is_read, [-1])
        return tokens, ops.reshape(self._detokenize.where(raw, joined), [sentences, beam])

"""From the strings of a request to those of its reply, around any engine's search."""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple

from ..backends.ops import Array, Operand, TextOps
from ..exports.contract import GUIDED_DETAILED, SignatureKeys
from ..network.ragged import Ragged
from ..search.hypotheses import Hypotheses
from ..search.request import PhraseTable, Request, RowOptions
from .guiding import Abilities, OptionReader
from .lexicon import Fed, Segmenter, Sentences
from .limits import MAX_ROW_TOKENS
from .merging import Answer, any_of_row, merged
from .outputs import Outputs
from .phrase_table import Speller
from .sentences import Parts, Splitter
from .side import TextSide
from .source import SourceReader
from .target import TargetReader, TargetWriter


class Call(NamedTuple):
    """The inputs of all signatures. Those that a signature lacks have no rows."""

    source: Fed
    options: Fed  # lines of name=value
    target_text: Fed  # translations to score
    target_tokens: Fed
    defaults: dict[str, Array]  # scalars: the export's options, or the caller's in their place
    best_only: Array
    detailed: Array  # scalar: whether the signature is one of those that can give attention
    with_attention: bool


class Pipeline:
    def __init__(
        self,
        ops: TextOps,
        side: TextSide,
        segmenter: Segmenter,
        search: Callable[[Request], Hypotheses],
        signatures: Mapping[str, SignatureKeys],
    ) -> None:
        self._ops, self._text, self._search = ops, side.text, search
        self._splitter = Splitter(ops, side.recipe.splitting)
        self._source = SourceReader(ops, side, segmenter)
        self._target = TargetReader(ops, side, segmenter)
        self._writer = TargetWriter(ops, side)
        self._guiding = None
        if GUIDED_DETAILED in signatures:
            has_attention = "attention" in signatures[GUIDED_DETAILED].outputs
            self._guiding = (
                OptionReader(ops, Abilities(has_attention, raw_text=not side.recipe.fault)),
                Speller(ops, side.text, self._target.words),
            )

    def __call__(self, call: Call) -> Outputs:
        ops, batch = self._ops, self._ops.length(call.source.rows)
        scoring = ops.length(call.target_text.rows) + ops.length(call.target_tokens.rows) > 0
        of_rows, parts, phrases, bad = self._sentences(call, scoring, batch)

        # From here to the merging, all is by sentence.
        options = of_rows.take(ops, parts.rows)
        read = self._source(parts.texts, ops.gather(call.source.oversized, parts.rows), options)
        source = self._within_limits(read.sentences, parts, batch, call.detailed)
        targets, target_too_long = self._targets(call, scoring, options.raw_text)
        request = Request(
            source=source.ids._replace(lengths=ops.where(target_too_long, 0, source.ids.lengths)),
            options=options,
            beams=call.defaults["beam_width"],
            best_only=call.best_only,
            phrases=phrases,
            scoring=scoring,
            targets=targets,
            with_attention=call.with_attention,
        )
        found = self._search(request)
        options = options.replaced(replace_unk=options.replace_unk & ~scoring)
        tokens, beams = self._writer(
            found, options, call.best_only, lambda: self._source.to_copy(read)
        )
        untokenized = self._source.untokenized(parts.texts, source, options.raw_text)
        source = source._replace(too_long=source.too_long | target_too_long)
        answer = Answer(source, untokenized, found, tokens, beams)

        eos = self._text.target_id(self._text.eos)
        by_row = ops.cond(
            ops.any(of_rows.split_sentences & ~scoring),
            lambda: merged(ops, parts, answer, batch, eos),
            lambda: answer,
        )
        return Outputs(ops, self._text, by_row, bad)

    def _sentences(
        self, call: Call, scoring: Array, batch: Array
    ) -> tuple[RowOptions, Parts, PhraseTable, Array]:
        """The rows' options, their sentences, the sentences' phrases, and which rows are bad."""
        ops = self._ops
        if not self._guiding:
            options = RowOptions.same_for_all(ops, call.defaults, batch)
            parts = self._splitter(call.source.rows, options.split_sentences & ~scoring)
            phrases = PhraseTable.empty(ops, ops.length(parts.rows))
            return options, parts, phrases, ops.fill([batch], False)
        read_options, spell = self._guiding
        options, bad, asked = read_options(call.options, call.defaults, batch)
        parts = self._splitter(call.source.rows, options.split_sentences & ~scoring)
        phrases, unclear = spell(asked, options.raw_text, parts)
        bad = bad | unclear
        is_dropped = ops.gather(bad, parts.rows)
        texts, before, after = (
            ops.where(is_dropped, "", each) for each in (parts.texts, parts.before, parts.after)
        )
        return options, parts._replace(texts=texts, before=before, after=after), phrases, bad

    def _within_limits(
        self, source: Sentences, parts: Parts, batch: Array, detailed: Array
    ) -> Sentences:
        """No sentence of a row that is too long is searched, since a part would pass for it all."""
        ops = self._ops

        def limited() -> tuple[Array, Array]:
            # A row's attention takes the square of its length.
            row_tokens = ops.group_sum(source.ids.lengths, parts.rows, batch)
            sentences = ops.group_sum(ops.fill([ops.length(parts.rows)], 1), parts.rows, batch)
            too_wide = detailed & (row_tokens > MAX_ROW_TOKENS) & (sentences > 1)
            of_rows = any_of_row(ops, source.too_long, parts.rows, batch) | too_wide
            too_long = ops.gather(of_rows, parts.rows)
            return too_long, ops.where(too_long, 0, source.ids.lengths)

        too_long, lengths = ops.cond(
            ops.length(parts.rows) > batch, limited, lambda: (source.too_long, source.ids.lengths)
        )
        tokens, ids = (each._replace(lengths=lengths) for each in (source.tokens, source.ids))
        return Sentences(tokens, ids, source.clipped, too_long)

    def _targets(self, call: Call, scoring: Array, raw: Array) -> tuple[Ragged, Array]:
        """The ids of the translations to score, and which are too long."""
        ops, batch = self._ops, self._ops.length(raw)

        def one_each(of_text: Array, of_tokens: Array, filler: Operand) -> Array:
            """A wrong count is the back end's to refuse."""
            return ops.concat([of_text, of_tokens, ops.fill([batch], filler)])[:batch]

        def given() -> tuple[Ragged, Array]:
            text, tokens = call.target_text, call.target_tokens
            count = ops.length(text.rows)
            pieces = self._target.pieces(
                text.rows, ops.concat([raw, ops.fill([count], False)])[:count]
            )
            targets = self._target.split(
                one_each(pieces, tokens.rows, ""), one_each(text.oversized, tokens.oversized, False)
            )
            return targets.ids, targets.too_long

        def none() -> tuple[Ragged, Array]:
            zeros = ops.fill([batch], 0)
            return Ragged(zeros, zeros, zeros), zeros > 0

        return ops.cond(scoring, given, none)

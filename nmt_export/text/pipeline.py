"""From the strings of a request to those of its reply, around any engine's search."""

from __future__ import annotations

from typing import Callable, NamedTuple

from ..backends.ops import Array, Operand, TextOps
from ..network.ragged import Ragged
from ..search.hypotheses import Hypotheses
from ..search.request import PhraseTable, Request, RowOptions
from .lexicon import Fed, Lexicon, Segmenter
from .limits import MAX_ROW_TOKENS, MAX_TARGET_TOKENS
from .outputs import Answered, Outputs
from .side import TextSide


class Call(NamedTuple):
    """The inputs of all signatures. Those that a signature lacks have no rows."""

    source: Fed
    target_text: Fed  # translations to score
    target_tokens: Fed
    defaults: dict[str, Array]  # scalars: the export's options, or the caller's in their place
    best_only: Array
    with_attention: bool


class Pipeline:
    def __init__(
        self,
        ops: TextOps,
        side: TextSide,
        segmenter: Segmenter,
        search: Callable[[Request], Hypotheses],
    ) -> None:
        text = side.text
        self._ops, self._text, self._search = ops, text, search
        self._segmenter = segmenter
        self._target_segmenter = segmenter if side.segments_targets else None
        self._source = Lexicon(ops, "source", text.source_vocabulary)
        self._target = Lexicon(ops, "target", text.target_vocabulary)
        self._target_tokens = ops.strings("target/tokens", text.target_vocabulary)

    def __call__(self, call: Call) -> Outputs:
        ops, batch = self._ops, self._ops.length(call.source.rows)
        options = RowOptions.same_for_all(ops, call.defaults, batch)
        rows = self._source.segmented(call.source.rows, self._segmenter)
        source = self._source.split(
            rows, call.source.oversized, options.src_max_len_infer, MAX_ROW_TOKENS
        )
        scoring = ops.length(call.target_text.rows) + ops.length(call.target_tokens.rows) > 0
        targets, target_too_long = self._targets(call, scoring, batch)
        request = Request(
            source=source.ids._replace(lengths=ops.where(target_too_long, 0, source.ids.lengths)),
            options=options,
            beams=call.defaults["beam_width"],
            best_only=call.best_only,
            phrases=PhraseTable.empty(ops, batch),
            scoring=scoring,
            targets=targets,
            with_attention=call.with_attention,
        )
        options = options.replaced(replace_unk=options.replace_unk & ~scoring)
        too_long = source.too_long | target_too_long
        answered = Answered(source, options, self._search(request), too_long)
        return Outputs(ops, self._text, self._target_tokens, answered)

    def _targets(self, call: Call, scoring: Array, batch: Array) -> tuple[Ragged, Array]:
        """The ids of the translations to score, and which are too long."""
        ops = self._ops

        def one_each(of_text: Array, of_tokens: Array, filler: Operand) -> Array:
            """A wrong count is the back end's to refuse."""
            return ops.concat([of_text, of_tokens, ops.fill([batch], filler)])[:batch]

        def given() -> tuple[Ragged, Array]:
            text, tokens = call.target_text, call.target_tokens
            pieces = self._target.segmented(text.rows, self._target_segmenter)
            targets = self._target.split(
                one_each(pieces, tokens.rows, ""),
                one_each(text.oversized, tokens.oversized, False),
                ops.constant(0),
                MAX_TARGET_TOKENS,
            )
            return targets.ids, targets.too_long

        def none() -> tuple[Ragged, Array]:
            zeros = ops.fill([batch], 0)
            return Ragged(zeros, zeros, zeros), zeros > 0

        return ops.cond(scoring, given, none)

"""Encode and search a whole request, a bounded piece at a time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Sequence

from ..backends.ops import Array, NetworkOps, Operand
from ..network.encoder import source_width
from ..network.model import Model
from ..network.output import BLOCK
from ..network.weights import Network
from ..options import Decoding
from ..text.vocabularies import Text
from .beams import Guide, search
from .hypotheses import NO_TOKEN, Hypotheses
from .pieces import PIECE_TYPES, Paths, Piece, flattened, in_pieces, joined, no_piece
from .request import SEARCH_OPTIONS, Request, RowOptions
from .rules import Rules, output_limits
from .shortlist import Shortlister
from .spelling import WordEdges, spellable
from .steering import Steering, needs_steering

if TYPE_CHECKING:
    from .lexicon import Shortlist

# A piece is large enough for efficient products, and no larger.
FEWEST_SLOTS, MOST_SLOTS = 128, 640  # sentences × beam
MOST_TOKENS = 1024  # sentences × source length
MOST_ALIGNMENTS = 10_240  # sentences × beam × source length


class Searcher:
    """The graph holds the loop twice, so that rows which are not steered pay nothing for it."""

    def __init__(
        self, ops: NetworkOps, networks: Sequence[Network], text: Text, shortlist: Shortlist | None
    ) -> None:
        self._ops, self._text = ops, text
        self._model = Model(ops, networks, chooses_words=shortlist is not None)
        self._shortlister = shortlist and Shortlister(ops, shortlist, text)
        self._columns = BLOCK * math.ceil(len(text.target_vocabulary) / BLOCK)
        self._word_edges = WordEdges.of(ops, text, self._columns)

    def __call__(self, request: Request) -> Hypotheses:
        ops, lengths = self._ops, request.source.lengths
        phrases, unknown_phrase = spellable(ops, request.phrases, self._word_edges)
        request = request._replace(phrases=phrases, options=self._options(request))
        options = request.options
        widths = options.beam_width
        beams = ops.where(request.scoring, 1, request.beams)
        limits = output_limits(ops, self._text, lengths, options.tgt_max_len_infer)
        limits = ops.where(request.scoring, request.targets.lengths + 1, limits)
        steered = needs_steering(ops, request)
        kinds = 4 * widths + 2 * ops.cast(options.ban_unk, int) + ops.cast(steered, int)
        attention_columns = ops.cond(
            request.with_attention, lambda: request.source.longest(ops), lambda: ops.constant(0)
        )
        share = (ops.length(lengths) + ops.pieces_at_once - 1) // ops.pieces_at_once

        def sentences_per_piece(row: Array) -> Array:
            length, width = lengths[row], widths[row]
            slots = ops.minimum(ops.maximum(share * width, FEWEST_SLOTS), MOST_SLOTS)
            by_slots = ops.minimum(slots, MOST_ALIGNMENTS // length) // width
            return ops.minimum(by_slots, MOST_TOKENS // length)

        def work(rows: Array) -> Piece:
            paths = self._search(request, rows, ops.gather(limits, rows), steered[rows[0]])
            eos = self._text.target_id(self._text.eos)
            return flattened(ops, paths, rows, beams, eos, attention_columns)

        def empty() -> Piece:
            return no_piece(ops, attention_columns)

        pieces = in_pieces(ops, lengths, kinds, sentences_per_piece, work, PIECE_TYPES, empty)
        return joined(ops, Piece(*pieces), beams, unknown_phrase)

    def _options(self, request: Request) -> RowOptions:
        """Scoring is a search of width 1 that has no options but allows a single token."""
        neutral: dict[str, Operand] = Decoding(beam_width=1).inputs()
        given = request.options
        return given.replaced(
            **{
                name: self._ops.where(request.scoring, neutral[name], getattr(given, name))
                for name in SEARCH_OPTIONS
            }
        )

    def _search(self, request: Request, rows: Array, limits: Array, steered: Array) -> Paths:
        ops = self._ops
        source = request.source.take(ops, rows)
        started, width = self._model.start(source), source_width(source.lengths)
        rules = Rules(ops, self._text, request.options.take(ops, rows), limits, request.best_only)
        all_columns = ops.constant(self._columns)

        def plain_search() -> Paths:
            words = self._shortlister(source) if self._shortlister else None
            guide = Guide(ops, rules, ops.length(words.ids) if words else all_columns)
            paths = search(ops, started.step_over(words), started.state, width, rules, guide)
            if not words:
                return paths
            ids = ops.concat([ops.constant([NO_TOKEN]), words.ids])
            return paths._replace(tokens=ops.gather(ids, paths.tokens - NO_TOKEN))

        def steered_search() -> Paths:
            guide = Steering(ops, rules, all_columns, request, rows, self._word_edges)
            return search(ops, started.step_over(None), started.state, width, rules, guide)

        return ops.cond(steered, steered_search, plain_search)

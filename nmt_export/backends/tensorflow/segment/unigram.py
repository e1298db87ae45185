"""The most likely segmentation under a unigram model (Kudo, 2018).

Scores are summed from the start of the row in float32, as SentencePiece does, because rounding
decides between segmentations that use the same pieces in another order.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....network.ragged import gather_flat
from ....text.subwords import SentencePieces
from ...graph import FLOAT
from ...ops import Array
from ..text_ops import GraphText
from .byte_rows import ByteRows, follow
from .trie import Automaton, Trie

UNKNOWN_PENALTY = 10.0
UNROLLED = 8  # characters per loop iteration; the loop itself costs more than a character


class Unigram:
    """Nodes lie before each character and at each row's end; pieces are the edges between them."""

    def __init__(self, ops: GraphText, model: SentencePieces) -> None:
        self._ops, self._old_arithmetic = ops, model.old_arithmetic
        scores = dict(model.scores)
        for symbol in model.user_symbols:  # high enough to beat any ordinary pieces
            scores[symbol] = -0.1 if model.old_arithmetic else 0.1 * (len(symbol.encode()) - 1)
        self._pieces = Trie(ops, "subwords/pieces", Automaton.of(scores))
        self._scores = ops.stored("subwords/scores", np.array(list(scores.values())))
        self._unknown_score = min(model.scores.values()) - UNKNOWN_PENALTY
        self._reach = max(map(len, scores))

    def __call__(self, text: ByteRows) -> tuple[Array, Array]:
        """The byte at which each piece starts, and whether that piece is unknown."""
        ops = self._ops
        node_bytes = ops.true_at(text.starts_character)
        nodes, row_ends = ops.length(node_bytes), ops.gather(text.ends_row, node_bytes)
        node_at = ops.cumsum(ops.cast(text.starts_character, int), exclusive=True)
        found = self._pieces.matches(text)
        tails = ops.gather(node_at, found.starts)
        heads = ops.gather(node_at, found.starts + found.lengths)
        # A character that is no piece by itself gets an edge for an unknown piece.
        has_piece = ops.group_min(heads - tails, tails, nodes) < 2
        unknown = ops.true_at(~(has_piece | row_ends))
        tails, heads = ops.concat([tails, unknown]), ops.concat([heads, unknown + 1])
        unknown_scores = ops.fill([ops.length(unknown)], self._unknown_score)
        scores = ops.concat([ops.gather(self._scores, found.values), unknown_scores])

        last_nodes, rows = ops.true_at(row_ends), ops.gather(text.row, node_bytes)
        columns = ops.range(nodes) - ops.gather(ops.concat([[0], last_nodes + 1]), rows)
        best = self._best_scores(rows, columns, text.row_count, tails, heads, scores)
        previous = self._best_predecessors(best, tails, heads, scores)
        path_bytes = ops.gather(node_bytes, follow(ops, previous, last_nodes))
        on_path = ops.gather(text.marks(path_bytes), node_bytes) > 0
        starts = ops.true_at(on_path)
        single = ops.gather(ops.concat([on_path, [True]]), starts + 1)
        return ops.gather(node_bytes, starts), single & ~ops.gather(has_piece | row_ends, starts)

    def _best_scores(
        self,
        rows: Array,
        columns: Array,
        row_count: Array,
        tails: Array,
        heads: Array,
        scores: Array,
    ) -> Array:
        """[nodes]: the best path's score, by Viterbi over all rows side by side."""
        ops = self._ops
        span, blocks = UNROLLED + self._reach, ops.max(columns) // UNROLLED + 1
        column = ops.gather(columns, tails)
        places = column * span + column % UNROLLED + heads - tails
        cells = places * row_count + ops.gather(rows, tails)
        edges = ops.group_max(scores, cells, blocks * UNROLLED * span * row_count)
        edges = ops.reshape(edges, [blocks, UNROLLED, span, row_count])
        unreached = ops.fill([UNROLLED, row_count], -math.inf)

        def relax(block: Array, window: Array) -> Any:
            """`window` is [span, rows], from the block's first column on."""
            unpacked = ops.writer.nodes("Unpack", [edges[block]], [FLOAT] * UNROLLED, num=UNROLLED)
            for offset, leaving in enumerate(unpacked):
                window = ops.maximum(window, leaving + ops.gather(window, offset))
            return ops.concat([window[UNROLLED:], unreached]), [window[:UNROLLED]]

        start = ops.where(ops.range(span)[:, None] > 0, -math.inf, ops.fill([1, row_count], 0.0))
        _, (best,) = ops.loop(lambda block, _: block < blocks, relax, start, [float])
        return gather_flat(ops, best, columns * row_count + rows)

    def _best_predecessors(self, best: Array, tails: Array, heads: Array, scores: Array) -> Array:
        """Of equally good last pieces the longest wins. A row's first node gets `nodes`."""
        ops = self._ops
        nodes, before, stored = ops.length(best), ops.gather(best, tails), ops.gather(best, heads)
        chosen = ops.group_min(ops.where(before + scores >= stored, tails, nodes), heads, nodes)
        if self._old_arithmetic:  # a shorter one replaces it if its sum is higher before rounding
            exact = [ops.cast(values, np.float64) for values in (before, scores, stored)]
            higher = ops.where(exact[0] + exact[1] > exact[2], tails, -1)
            chosen = ops.maximum(chosen, ops.group_max(higher, heads, nodes))
        return ops.minimum(chosen, nodes)

"""The most likely segmentation under a unigram model (Kudo, 2018).

Scores are summed from the start of the row in float32, as SentencePiece does, because rounding
decides between segmentations that use the same pieces in another order.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....text.subwords import SentencePieces
from ..array_ops import true_at
from ..compat import Tensor, tf
from ..loops import Tapes, loop
from ..store import Store
from .byte_rows import ByteRows, follow
from .trie import Automaton, Trie

UNKNOWN_PENALTY = 10.0
UNROLLED = 8  # characters per loop iteration; the loop itself costs more than a character


class Unigram:
    """Nodes lie before each character and at each row's end; pieces are the edges between them."""

    def __init__(self, store: Store, model: SentencePieces) -> None:
        self._old_arithmetic = model.old_arithmetic
        scores = dict(model.scores)
        for symbol in model.user_symbols:  # high enough to beat any ordinary pieces
            scores[symbol] = -0.1 if model.old_arithmetic else 0.1 * (len(symbol.encode()) - 1)
        self._pieces = Trie(store, "subwords/pieces", Automaton.of(scores))
        self._scores = store.variable("subwords/scores", np.array(list(scores.values())))
        self._unknown_score = min(model.scores.values()) - UNKNOWN_PENALTY
        self._reach = max(map(len, scores))

    def __call__(self, text: ByteRows) -> tuple[Tensor, Tensor]:
        """The byte at which each piece starts, and whether that piece is unknown."""
        node_bytes = true_at(text.starts_character)
        nodes, row_ends = tf.size(node_bytes), tf.gather(text.ends_row, node_bytes)
        node_at = tf.cumsum(tf.cast(text.starts_character, tf.int32), exclusive=True)
        found = self._pieces.matches(text)
        tails, heads = (
            tf.gather(node_at, found.starts),
            tf.gather(node_at, found.starts + found.lengths),
        )
        # A character that is no piece by itself gets an edge for an unknown piece.
        has_piece = tf.unsorted_segment_min(heads - tails, tails, nodes) < 2
        unknown = true_at(~(has_piece | row_ends))
        tails, heads = tf.concat([tails, unknown], 0), tf.concat([heads, unknown + 1], 0)
        unknown_scores = tf.fill(tf.shape(unknown), self._unknown_score)
        scores = tf.concat([tf.gather(self._scores, found.values), unknown_scores], 0)

        last_nodes, rows = true_at(row_ends), tf.gather(text.row, node_bytes)
        columns = tf.range(nodes) - tf.gather(tf.concat([[0], last_nodes + 1], 0), rows)
        best = self._best_scores(rows, columns, text.row_count, tails, heads, scores)
        previous = self._best_predecessors(best, tails, heads, scores)
        on_path = (
            tf.gather(text.marks(tf.gather(node_bytes, follow(previous, last_nodes))), node_bytes)
            > 0
        )
        starts = true_at(on_path)
        single = tf.gather(tf.concat([on_path, [True]], 0), starts + 1)
        return tf.gather(node_bytes, starts), single & ~tf.gather(has_piece | row_ends, starts)

    def _best_scores(
        self,
        rows: Tensor,
        columns: Tensor,
        row_count: Tensor,
        tails: Tensor,
        heads: Tensor,
        scores: Tensor,
    ) -> Tensor:
        """[nodes]: the best path's score, by Viterbi over all rows side by side."""
        span, blocks = UNROLLED + self._reach, tf.reduce_max(columns) // UNROLLED + 1
        column = tf.gather(columns, tails)
        cells = (column * span + column % UNROLLED + heads - tails) * row_count + tf.gather(
            rows, tails
        )
        edges = tf.unsorted_segment_max(scores, cells, blocks * UNROLLED * span * row_count)
        edges = tf.reshape(edges, [blocks, UNROLLED, span, row_count])
        unreached, tapes = tf.fill([UNROLLED, row_count], -math.inf), Tapes([tf.float32])

        def relax(carried: Any) -> Any:
            block, window, flows = carried  # window: [span, rows], from the block's first column on
            for offset, leaving in enumerate(tf.unstack(tf.gather(edges, block), UNROLLED)):
                window = tf.maximum(window, leaving + tf.gather(window, offset))
            flows = tapes.write(flows, block, [window[:UNROLLED]])
            return block + 1, tf.concat([window[UNROLLED:], unreached], 0), flows

        window = tf.pad(
            tf.zeros([1, row_count]), [[0, span - 1], [0, 0]], constant_values=-math.inf
        )
        (best,) = tapes.join(loop(lambda c: c[0] < blocks, relax, (0, window, tapes.flows))[2])
        return tf.gather(tf.reshape(best, [-1]), columns * row_count + rows)

    def _best_predecessors(
        self, best: Tensor, tails: Tensor, heads: Tensor, scores: Tensor
    ) -> Tensor:
        """Of equally good last pieces the longest wins. A row's first node gets `nodes`."""
        nodes, before, stored = tf.size(best), tf.gather(best, tails), tf.gather(best, heads)
        chosen = tf.unsorted_segment_min(
            tf.where_v2(before + scores >= stored, tails, nodes), heads, nodes
        )
        if self._old_arithmetic:  # a shorter one replaces it if its sum is higher before rounding
            higher = tf.cast(before, tf.float64) + tf.cast(scores, tf.float64) > tf.cast(
                stored, tf.float64
            )
            chosen = tf.maximum(
                chosen, tf.unsorted_segment_max(tf.where_v2(higher, tails, -1), heads, nodes)
            )
        return tf.minimum(chosen, nodes)

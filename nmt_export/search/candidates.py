"""Each sentence's most likely continuations, found without a top-k of the whole vocabulary.

The vocabulary is cut into blocks. One of the k best words can only be in one of the k blocks
with the highest peaks, so only those are searched. The result is exact.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..backends.ops import Array, NetworkOps, Size
from ..network.output import BLOCK, Logits
from ..network.ragged import gather_flat
from ..network.rows import Rows
from ..text.vocabularies import UNKNOWN_ID
from .rules import Rules


class Candidates(NamedTuple):
    """All [sentences, beam]. Log-probabilities are of whole hypotheses; -inf if there is none."""

    log_probs: Array  # the best continuations other than the end symbol
    tokens: Array
    rows: Array  # the rows that they continue
    end_log_probs: Array  # each slot, continued with the end symbol


class Proposer:
    def __init__(self, ops: NetworkOps, rules: Rules, columns: Array) -> None:
        """The logits have `columns` columns."""
        self._ops, self._eos, self._width = ops, rules.eos, rules.width
        self.columns, self._blocks = columns, columns // BLOCK
        column = ops.range(columns)
        self.bans = ops.where(ops.equal(column, UNKNOWN_ID) & rules.bans_unknown, -math.inf, 0.0)
        self.end_ban = ops.where(ops.equal(column, rules.eos), -math.inf, 0.0)
        self.not_words = self.bans + self.end_ban  # [columns]
        self._not_words_by_block = ops.reshape(self.not_words, [-1, BLOCK])
        # A block may owe its peak to a token that is not proposed, so take that many more.
        spoilt = len({UNKNOWN_ID // BLOCK, rules.eos // BLOCK})
        self._kept_of_row = ops.minimum(self._blocks, 1 + spoilt)
        self._kept = rules.width * self._kept_of_row
        self._sentences = rules.sentences
        sentence = ops.range(rules.sentences)[:, None]
        self._first_slot, self._first_kept = sentence * rules.width, sentence * self._kept * BLOCK

    def offsets(self, logits: Logits, so_far: Array, rows: Rows) -> Array:
        """[sentences, beam]: what turns each slot's logits into hypotheses' log-probabilities."""
        ops = self._ops
        return ops.where(rows.live, so_far - ops.gather(logits.log_totals, rows.of_slot), -math.inf)

    def __call__(self, logits: Logits, so_far: Array, rows: Rows) -> Candidates:
        """`so_far` holds the slots' log-probabilities."""
        ops = self._ops
        by_sentence: list[Size] = [self._sentences, -1]
        offsets = self.offsets(logits, so_far, rows)
        blocks, peaks = self._in_blocks(logits)

        by_slot = ops.gather(peaks, rows.of_slot) + offsets[:, :, None]  # [sentences, beam, blocks]
        _, kept = ops.top_k(ops.reshape(by_slot, by_sentence), self._kept)  # [sentences, kept]
        slot, block = kept // self._blocks + self._first_slot, kept % self._blocks
        row = gather_flat(ops, rows.of_slot, slot)
        values = ops.gather(blocks, row * self._blocks + block)  # [sentences, kept, BLOCK]
        added = gather_flat(ops, offsets, slot)[:, :, None]
        values += ops.gather(self._not_words_by_block, block) + added

        log_probs, best = ops.top_k(ops.reshape(values, by_sentence), self._width)
        best_block = (best + self._first_kept) // BLOCK  # flat in [sentences, kept]
        end_logits = gather_flat(ops, logits.values, rows.of_slot * self.columns + self._eos)
        return Candidates(
            log_probs=log_probs,
            tokens=gather_flat(ops, block, best_block) * BLOCK + best % BLOCK,
            rows=gather_flat(ops, row, best_block),
            end_log_probs=end_logits + offsets,
        )

    def best_of_each(self, logits: Logits, rows: Rows) -> Array:
        """[rows]: the likeliest token that is proposed at all."""
        ops, (blocks, peaks), row = self._ops, self._in_blocks(logits), self._ops.range(rows.count)
        _, block = ops.top_k(peaks, self._kept_of_row)  # [rows, kept]
        values = ops.gather(blocks, row[:, None] * self._blocks + block)
        values += ops.gather(self._not_words_by_block, block)
        best = ops.argmax(ops.reshape(values, [rows.count, -1]))
        best_block = gather_flat(ops, block, row * self._kept_of_row + best // BLOCK)
        return best_block * BLOCK + best % BLOCK

    def _in_blocks(self, logits: Logits) -> tuple[Array, Array]:
        """[rows * blocks, BLOCK], and their peaks as [rows, blocks]."""
        blocks = self._ops.reshape(logits.values, [-1, BLOCK])
        return blocks, self._ops.reshape(self._ops.max(blocks, 1), [-1, self._blocks])

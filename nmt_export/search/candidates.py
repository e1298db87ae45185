"""Each sentence's most likely continuations, found without a full log-softmax or top-k.

The vocabulary is cut into blocks. One of the k best words can only be in one of the k blocks
with the highest peaks, so only those are searched. The result is exact.
"""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence

from ..backends.tensorflow.compat import Tensor, tf
from ..network.rows import Rows
from ..text.vocabularies import UNKNOWN_ID

BLOCK = 64
_SAFE_EXPONENT = 60.0


def gather_flat(values: Tensor, indices: Tensor) -> Tensor:
    return tf.gather(tf.reshape(values, [-1]), indices)


class Candidates(NamedTuple):
    """All [sentences, beam]. Log-probabilities are of whole hypotheses; -inf if there is none."""

    log_probs: Tensor  # the best continuations other than the end symbol
    tokens: Tensor
    rows: Tensor  # the rows that they continue
    end_log_probs: Tensor  # each slot, continued with the end symbol


class Proposer:
    def __init__(self, words: int, eos: int, ban_unk: Tensor, sentences: Tensor, width: Tensor):
        self._blocks = math.ceil(words / BLOCK)
        self.size = self._blocks * BLOCK  # logits are filled up to this with -inf
        self._padding = self.size - words
        self._eos, self._width = eos, width
        self.bans = tf.one_hot(UNKNOWN_ID, self.size, tf.where_v2(ban_unk, -math.inf, 0.0), 0.0)
        self.end_ban = tf.one_hot(eos, self.size, -math.inf, 0.0)
        self._not_words = tf.reshape(self.bans + self.end_ban, [-1, BLOCK])
        # A block may owe its peak to a token that is not proposed, so take that many more.
        spoilt = len({UNKNOWN_ID // BLOCK, eos // BLOCK})
        self._kept = width * min(1 + spoilt, self._blocks)
        sentence = tf.range(sentences)[:, None]
        self._first_slot, self._first_kept = sentence * width, sentence * self._kept * BLOCK

    def __call__(
        self,
        tiles: Sequence[Tensor],
        prefixes: Tensor,
        rows: Rows,
        narrow: Callable[[Tensor], Tensor],
    ) -> Candidates:
        """`tiles` are logits, `prefixes` the slots' log-probabilities; `narrow` bans tokens."""
        logits = tf.concat([*tiles, tf.fill([tf.size(rows.slots), self._padding], -math.inf)], 1)
        log_totals = _log_sum_exp(tiles, logits)
        # Adding its slot's offset turns a logit into a hypothesis's log-probability.
        offsets = tf.where_v2(rows.live, prefixes - tf.gather(log_totals, rows.of_slot), -math.inf)
        logits = narrow(logits)
        blocks = tf.reshape(logits, [-1, BLOCK])
        peaks = tf.reshape(tf.reduce_max(blocks, 1), [-1, self._blocks])

        by_slot = tf.gather(peaks, rows.of_slot) + offsets[:, :, None]
        _, kept = tf.math.top_k(tf.reshape(by_slot, [-1, self._width * self._blocks]), self._kept)
        slot, block = kept // self._blocks + self._first_slot, kept % self._blocks
        row = gather_flat(rows.of_slot, slot)  # [sentences, kept]
        values = tf.gather(blocks, row * self._blocks + block)
        values += tf.gather(self._not_words, block) + gather_flat(offsets, slot)[:, :, None]

        log_probs, best = tf.math.top_k(tf.reshape(values, [-1, self._kept * BLOCK]), self._width)
        source = (best + self._first_kept) // BLOCK
        return Candidates(
            log_probs=log_probs,
            tokens=gather_flat(block, source) * BLOCK + best % BLOCK,
            rows=gather_flat(row, source),
            end_log_probs=gather_flat(logits, rows.of_slot * self.size + self._eos) + offsets,
        )


def _log_sum_exp(tiles: Sequence[Tensor], logits: Tensor) -> Tensor:
    """Summed by tile while each is in cache, and shifted only where float32 needs it."""
    totals = tf.log(tf.add_n([tf.reduce_sum(tf.exp(tile), 1) for tile in tiles]))
    in_range = tf.reduce_max(tf.abs(totals)) < _SAFE_EXPONENT
    return tf.cond(in_range, lambda: totals, lambda: tf.reduce_logsumexp(logits, 1))

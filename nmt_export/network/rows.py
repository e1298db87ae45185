"""Which beams a step computes."""

from __future__ import annotations

from ..backends.tensorflow.compat import Tensor, tf
from .ragged import true_at


class Rows:
    """Each sentence has `beam` slots, and only a live slot has a row in the model's tensors.

    Attention multiplies by each sentence's own memory, so it needs slots side by side again. It
    works on the window from the first to the last sentence that still has a live slot.
    """

    def __init__(self, live: Tensor, width: Tensor) -> None:
        """`live` is [sentences, beam]."""
        self.live = live
        self.slots = true_at(live)  # [rows]: sentence * beam + place
        self.sentences = self.slots // width  # [rows]
        live_so_far = tf.cumsum(tf.cast(tf.reshape(live, [-1]), tf.int32))
        # A slot that is not live gets some other row, whose values are then ignored.
        self.of_slot = tf.reshape(tf.maximum(live_so_far - 1, 0), tf.shape(live))
        self._first, self._stop = self.sentences[0], self.sentences[-1] + 1
        self._window_rows = self.of_slot[self._first : self._stop]
        self._window_slots = self.slots - self._first * width
        self._one_sentence = tf.equal(self._first + 1, self._stop)

    def times_own(self, by_row: Tensor, by_sentence: Tensor, transpose: bool = False) -> Tensor:
        """Each row times its sentence's matrix: [rows, m] and [sentences, m, n] to [rows, n]."""

        def batched() -> Tensor:
            window = by_sentence[self._first : self._stop]  # a view, not a copy
            by_slot = tf.matmul(tf.gather(by_row, self._window_rows), window, transpose_b=transpose)
            return tf.gather(tf.reshape(by_slot, [-1, tf.shape(by_slot)[2]]), self._window_slots)

        def single() -> Tensor:
            return tf.matmul(by_row, by_sentence[self._first], transpose_b=transpose)

        return tf.cond(self._one_sentence, single, batched)

"""Which beams a step computes."""

from __future__ import annotations

from ..backends.ops import Array, NetworkOps


class Rows:
    """Each sentence has `beam` slots, and only a live slot has a row in the model's arrays."""

    def __init__(self, ops: NetworkOps, live: Array, sentence_count: Array, width: Array) -> None:
        """`live` is [sentences, beam]."""
        self._ops, self._width = ops, width
        self.live = live
        self.slots = ops.true_at(live)  # [rows]: sentence * beam + place
        self.sentences = self.slots // width  # [rows]
        self.count = ops.length(self.slots)
        live_so_far = ops.cumsum(ops.cast(ops.reshape(live, [-1]), int))
        # A slot that is not live gets some other row, whose values are then ignored.
        self.of_slot = ops.reshape(ops.maximum(live_so_far - 1, 0), [sentence_count, width])
        if ops.slices_are_views:  # then leave out the finished sentences at either end
            self._first, self._stop = self.sentences[0], self.sentences[-1] + 1
            self._window_rows = self.of_slot[self._first : self._stop]
            self._window_slots = self.slots - self._first * width
            self._one_sentence = ops.equal(self._first + 1, self._stop)

    def times_own(self, by_row: Array, by_sentence: Array, transpose: bool = False) -> Array:
        """Each row times its sentence's matrix: [rows, m] and [sentences, m, n] to [rows, n]."""
        ops, columns = self._ops, self._ops.length(by_sentence, 1 if transpose else 2)

        def by_slots(matrices: Array, rows: Array, slots: Array) -> Array:
            by_slot = ops.gather(by_row, rows)  # [sentences, beam, m]
            products = ops.matmul(by_slot, matrices, transpose, stacks=True)
            return ops.gather(ops.reshape(products, [-1, columns]), slots)

        if not ops.slices_are_views:
            return by_slots(by_sentence, self.of_slot, self.slots)
        return ops.cond(
            self._one_sentence,
            lambda: ops.matmul(by_row, by_sentence[self._first], transpose),
            lambda: by_slots(
                by_sentence[self._first : self._stop], self._window_rows, self._window_slots
            ),
        )

"""`no_repeat_ngram_size` and `repetition_penalty`, as CTranslate2 has them."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.ops import Array, NetworkOps
from ..network.output import Logits, logits_of
from ..network.ragged import gather_flat
from ..network.rows import Rows
from . import masks
from .request import RowOptions


class History(NamedTuple):
    tokens: Array  # [slots, time]
    echoes: Array  # [slots, time]: how many tokens before each one equal the hypothesis's last


class Repeats:
    def __init__(self, ops: NetworkOps, options: RowOptions) -> None:
        self._ops = ops
        self._sizes, self._penalties = options.no_repeat_ngram_size, options.repetition_penalty
        self.bans = ops.any(self._sizes > 0)
        self.penalises = ops.any(~ops.equal(self._penalties, 1.0))

    def first(self, slots: Array) -> History:
        nothing = self._ops.fill([slots, 0], 0)
        return History(nothing, nothing)

    def followed(self, history: History, parent_slots: Array, tokens: Array) -> History:
        ops, new = self._ops, tokens[:, None]
        earlier, echoes = (ops.gather(part, parent_slots) for part in history)
        longer = ops.where(ops.equal(earlier, new), echoes + 1, 0)
        return History(ops.concat([earlier, new], 1), ops.concat([0 * new, longer], 1))

    def penalised(self, logits: Logits, history: History, rows: Rows) -> Logits:
        """A used token's logit falls by the factor, before normalising (Keskar et al., 2019)."""
        ops = self._ops
        cells = self._cells(history, rows, ops.length(logits.values, 1))
        used = gather_flat(ops, logits.values, cells)
        factors = ops.gather(self._penalties, rows.sentences)[:, None]
        lowered = ops.where(used < 0.0, used * factors, used / factors)
        cells, lowered = ops.reshape(cells, [-1]), ops.reshape(lowered, [-1])
        return logits_of(ops, [masks.with_cells(ops, logits.values, cells, lowered)])

    def banned_cells(self, history: History, rows: Rows, columns: Array, exempt: Array) -> Array:
        """Each token that has followed the last n - 1 tokens before, unless the row is `exempt`."""
        ops = self._ops
        sizes = ops.where(exempt, 0, ops.gather(self._sizes, rows.sentences))[:, None]
        repeats = (sizes > 0) & (ops.gather(history.echoes, rows.slots) >= sizes - 1)
        return gather_flat(ops, self._cells(history, rows, columns), ops.true_at(repeats))

    def _cells(self, history: History, rows: Rows, columns: Array) -> Array:
        """[rows, time]"""
        first_cells = self._ops.range(rows.count)[:, None] * columns
        return first_cells + self._ops.gather(history.tokens, rows.slots)

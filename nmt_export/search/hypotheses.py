"""What a search found for a whole request, before it becomes text."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.ops import Array, ArrayOps, Operand
from ..network.ragged import highest, placed, places_of

NO_TOKEN = -1


class Hypotheses(NamedTuple):
    """Tokens are flat. The end symbol is among them, and a beam's tokens come in order."""

    scores: Array  # [sentences, beam]
    log_probs: Array  # [sentences, beam]
    unknown_phrase: Array  # [sentences]: whether a phrase that cannot be spelled was left out
    unmet: Array  # [sentences]: whether no beam holds the prefix and all required phrases
    slots: Array  # [tokens]: sentence * beam + place
    times: Array  # [tokens]
    ids: Array  # [tokens]
    token_log_probs: Array  # [tokens]
    attended: Array  # [tokens]: the most attended source position
    attention: Array  # [tokens, longest source]; without columns if it was not asked for

    def shape(self, ops: ArrayOps) -> list[Array]:
        return [ops.length(self.scores), ops.length(self.scores, 1)]

    def count_of(self, ops: ArrayOps, mask: Array) -> Array:
        """[sentences, beam]: how many of each beam's tokens `mask` holds for."""
        sentences, beam = self.shape(ops)
        counts = ops.group_sum(ops.cast(mask, int), self.slots, sentences * beam)
        return ops.reshape(counts, [sentences, beam])

    def padded(self, ops: ArrayOps, values: Array, filler: Operand) -> Array:
        """[tokens] to [sentences, beam, time]"""
        (sentences, beam), steps = self.shape(ops), highest(ops, self.times) + 1
        cells = self.slots * steps + self.times
        flat = placed(ops, values, cells, sentences * beam * steps, filler)
        return ops.reshape(flat, [sentences, beam, steps])

    def padded_attention(self, ops: ArrayOps) -> Array:
        """[sentences, beam, time, source]"""
        (sentences, beam), steps = self.shape(ops), highest(ops, self.times) + 1
        places = places_of(ops, self.slots * steps + self.times, sentences * beam * steps)
        zeros = ops.fill([1, ops.length(self.attention, 1)], 0.0)
        rows = ops.concat([zeros, self.attention])
        return ops.gather(rows, ops.reshape(places, [sentences, beam, steps]))

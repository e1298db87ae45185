"""A decoder's output to logits, over the whole vocabulary or over chosen words."""

from __future__ import annotations

import functools
import math
import operator
from typing import Callable, NamedTuple, Sequence

from ..backends.ops import Array, NetworkOps
from . import weights
from .rows import Rows

BLOCK = 64  # logits come in whole blocks of this many columns, filled up with -inf
_SCALE = 80.0  # as a logarithm


class Logits(NamedTuple):
    values: Array  # [rows, columns]
    log_totals: Array  # [rows]: what to subtract for log-probabilities


class Words(NamedTuple):
    """The target words that some sentences choose among."""

    ids: Array  # [columns]
    masks: Array  # [sentences, columns]: -inf where a word is not that sentence's own


class OutputLayer:
    def __init__(
        self, ops: NetworkOps, name: str, decoder: weights.Decoder, bounded: bool, chooses: bool
    ) -> None:
        """`chooses` says whether `over` will be given words."""
        self._ops = ops
        kernel, bias = decoder.output_kernel, decoder.output_bias
        self._whole = ops.linear(name, kernel, bias, bounded, multiple=BLOCK)
        if chooses:
            self._columns = ops.chosen_columns(f"{name}/words", kernel, bounded)
            self._bias = None if bias is None else ops.stored(f"{name}/word_bias", bias)

    def over(self, words: Words | None) -> Callable[[Array, Rows], Logits]:
        ops = self._ops
        if words is None:
            return lambda output, rows: logits_of(ops, self._whole.in_tiles(output))
        product, added = self._columns(words.ids), words.masks
        if self._bias is not None:
            added += ops.gather(self._bias, words.ids)
        return lambda output, rows: logits_of(
            ops, [product(output) + ops.gather(added, rows.sentences)]
        )


def logits_of(ops: NetworkOps, tiles: Sequence[Array]) -> Logits:
    values = ops.concat(tiles, 1)
    return Logits(values, ops.log_sum_exp(tiles, values))


def averaged(ops: NetworkOps, members: Sequence[Logits]) -> Logits:
    """The logarithm of the mean of the members' probabilities."""
    if len(members) == 1:
        return members[0]
    # Scaled up, float32 holds probabilities down to e^-167. Less likely words are ruled out.
    scaled = (ops.exp(values - (totals - _SCALE)[:, None]) for values, totals in members)
    values = ops.log(functools.reduce(operator.add, scaled))
    return Logits(values, ops.fill([ops.length(values)], _SCALE + math.log(len(members))))

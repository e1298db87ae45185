"""Let each sentence choose among frequent words and its own words' likely translations."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..backends.ops import NetworkOps
from ..network.output import BLOCK, Words
from ..network.ragged import Ragged, gather_flat
from ..text.vocabularies import UNKNOWN_ID, Text

if TYPE_CHECKING:
    from .lexicon import Shortlist


class Shortlister:
    def __init__(self, ops: NetworkOps, shortlist: Shortlist, text: Text) -> None:
        self._ops, self._words = ops, len(text.target_vocabulary)
        common = np.zeros(self._words, bool)
        common[shortlist.frequent] = True
        # With every id up to the last symbol in the list, a symbol's column is its id.
        common[: max(UNKNOWN_ID, text.target_id(text.sos), text.target_id(text.eos)) + 1] = True
        self._common = ops.stored("shortlist/common", common)
        # One more row, for padding, lists only <unk>.
        by_source = np.pad(shortlist.by_source, [(0, 1), (0, 0)], "constant")
        self._padding = len(by_source) - 1
        self._by_source = ops.stored("shortlist/by_source", by_source.astype(np.int32))

    def __call__(self, source: Ragged) -> Words:
        """One product serves all the sentences' words; a mask then leaves each its own."""
        ops, sentences = self._ops, self._ops.length(source.lengths)
        tokens = source.padded(ops, source.lengths[0], self._padding)
        likely = ops.cast(ops.gather(self._by_source, tokens), int)  # [sentences, source, k]
        first_cells = ops.range(sentences)[:, None] * self._words  # of [sentences, words]
        cells = ops.reshape(likely + first_cells[:, :, None], [-1])
        none = ops.fill([sentences * self._words], False)
        marked = ops.scatter(none, cells, ops.fill([ops.length(cells)], True))
        listed = ops.reshape(marked, [sentences, -1]) | self._common

        ids = ops.true_at(ops.any(listed, 0))
        spare = BLOCK - 1 - (ops.length(ids) + BLOCK - 1) % BLOCK
        masks = ops.where(gather_flat(ops, listed, first_cells + ids), 0.0, -math.inf)
        return Words(
            ops.concat([ids, ops.fill([spare], UNKNOWN_ID)]),
            ops.concat([masks, ops.fill([sentences, spare], -math.inf)], 1),
        )

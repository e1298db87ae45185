"""Rows to ids: limits, splitting, clipping and lookup. No row can raise."""

from __future__ import annotations

from typing import Callable, NamedTuple, Optional, Sequence

from ..backends.ops import Array, TextOps
from ..network.ragged import Ragged
from .vocabularies import UNKNOWN_ID

# Unicode's White_Space property, less the ASCII space.
OTHER_WHITE_SPACE = "\t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)

# Takes the rows as they came and with plain spaces; gives pieces joined by spaces.
Segmenter = Optional[Callable[[Array, Array], Array]]


class Fed(NamedTuple):
    """Strings as a back end hands them over, [batch]."""

    rows: Array  # valid UTF-8
    oversized: Array  # whether a row was emptied for being over the byte limit


class Sentences(NamedTuple):
    tokens: Ragged  # a row that is too long has none
    ids: Ragged
    clipped: Array  # [batch]
    too_long: Array  # [batch]


class Lexicon:
    """One language's splitting and vocabulary."""

    def __init__(self, ops: TextOps, name: str, vocabulary: Sequence[str]) -> None:
        self._ops = ops
        # Spare rows at the end repeat the unknown token, which a table would reject.
        self.look_up = ops.table(name, list(dict.fromkeys(vocabulary)), UNKNOWN_ID)
        used = set("".join(vocabulary))
        self._separators = "".join(space for space in OTHER_WHITE_SPACE if space not in used)

    def plain_spaces(self, rows: Array) -> Array:
        return self._ops.replace(rows, f"[{self._separators}]", " ")

    def segmented(self, rows: Array, segmenter: Segmenter) -> Array:
        return segmenter(rows, self.plain_spaces(rows)) if segmenter else rows

    def split(self, rows: Array, oversized: Array, clip: Array, most: int) -> Sentences:
        """A `clip` above 0 shortens a row; otherwise a row of over `most` tokens is too long."""
        ops = self._ops
        tokens, counts = ops.split_at(self.plain_spaces(rows), " ")
        clips = clip > 0
        too_long = oversized | (~clips & (counts > most))
        clipped = clips & (counts > clip)
        lengths = ops.where(too_long, 0, ops.where(clipped, clip, counts))
        starts = ops.cumsum(counts, exclusive=True)
        ids = Ragged(self.look_up(tokens), starts, lengths)
        return Sentences(Ragged(tokens, starts, lengths), ids, clipped, too_long)

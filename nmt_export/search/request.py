"""What a search is asked for."""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple

from ..backends.ops import Array, ArrayOps
from ..network.ragged import Ragged
from ..options import DECODING_FLAGS

# The other options act on text, before or after the search.
_TEXT_OPTIONS = ("infer_mode", "src_max_len_infer", "replace_unk", "raw_text", "split_sentences")
SEARCH_OPTIONS = tuple(name for name in DECODING_FLAGS if name not in _TEXT_OPTIONS)

PREFIX, REQUIRED, BANNED = 1, 2, 3  # a phrase's role
NO_PIECE = -1


class RowOptions:
    """Each option of `Decoding.inputs` as an attribute, [rows]. Only those read are computed."""

    def __init__(self, column: Callable[[str], Array]) -> None:
        self._column = column

    @classmethod
    def same_for_all(cls, ops: ArrayOps, scalars: Mapping[str, Array], rows: Array) -> RowOptions:
        return cls(lambda name: ops.fill([rows], scalars[name]))

    def __getattr__(self, name: str) -> Array:
        return self._column(name)

    def take(self, ops: ArrayOps, rows: Array) -> RowOptions:
        return RowOptions(lambda name: ops.gather(self._column(name), rows))

    def replaced(self, **columns: Array) -> RowOptions:
        return RowOptions(lambda name: columns[name] if name in columns else self._column(name))


class PhraseTable(NamedTuple):
    """Phrases, with every way in which target tokens can spell them.

    A phrase of n characters has n + 1 nodes: one before each character, and one at its end. All
    phrases' nodes follow each other. Phrase 0 is no phrase: it has role 0 and a single node.
    """

    pieces: Array  # [nodes, reach]: the token that spells the next 1, 2, ... characters, if any
    lengths: Array  # [phrases], in characters
    roles: Array  # [phrases]
    of_sentence: Array  # [sentences, 1 or more]: the numbers of each sentence's phrases

    @classmethod
    def empty(cls, ops: ArrayOps, sentences: Array) -> PhraseTable:
        none = ops.constant([0])
        return cls(ops.constant([[NO_PIECE]]), none, none, ops.fill([sentences, 1], 0))


class Request(NamedTuple):
    source: Ragged  # ids; a sentence without any is not searched
    options: RowOptions
    beams: Array  # scalar: the results' width, which no sentence's beam_width exceeds
    best_only: Array  # scalar: whether all beams but the first will be ignored
    phrases: PhraseTable
    scoring: Array  # scalar: whether to follow `targets` instead of searching
    targets: Ragged  # ids, without the end symbol
    with_attention: Array | bool

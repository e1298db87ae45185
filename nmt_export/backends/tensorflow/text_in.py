"""Sentences to ids: shapes, limits, splitting, clipping and lookup. No row can raise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, NamedTuple, Optional, Sequence

from ...exports import contract
from ...network.ragged import Ragged, join_rows
from ...text.limits import MAX_ROW_BYTES
from ...text.vocabularies import UNKNOWN_ID
from .compat import Tensor, tf
from .store import Store

# Unicode's White_Space property, less the ASCII space.
OTHER_WHITE_SPACE = "\t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)

# Takes the rows as they came and with plain spaces; gives pieces joined by spaces.
Segmenter = Optional[Callable[[Tensor, Tensor], Tensor]]


def character_class(characters: str) -> str:
    return "[" + "".join(f"\\x{{{ord(character):x}}}" for character in characters) + "]"


class Inputs(NamedTuple):
    """One graph serves every signature: each input defaults to the ones before it."""

    examples: Tensor  # serialized, for `classify`
    for_best: Tensor  # sentences, for `best`
    sentences: Tensor
    best_only: Tensor


def optional_strings(name: str) -> Tensor:
    return tf.placeholder_with_default(tf.constant([], tf.string), None, name=name)


def source_inputs() -> Inputs:
    examples, for_best = optional_strings("examples"), optional_strings("best_input")
    serialized = tf.reshape(examples, [-1])
    parsed = tf.raw_ops.ParseExample(  # tf.io.parse_example now makes an op that 1.15 lacks
        serialized=serialized,
        names=tf.constant([], tf.string),
        sparse_keys=[contract.INPUT],
        sparse_types=[tf.string],
        dense_keys=[],
        dense_defaults=[],
        dense_shapes=[],
    )
    rows = parsed.sparse_indices[0][:, 0]
    features = join_rows(parsed.sparse_values[0], rows, tf.size(serialized), " ")
    given = tf.concat([features, _join_tokens(for_best)], 0)
    sentences = tf.placeholder_with_default(given, None, name=contract.SOURCE_NODE)
    best_only = tf.placeholder_with_default(tf.size(for_best) > 0, [], contract.BEST_ONLY_NODE)
    return Inputs(examples, for_best, sentences, best_only)


def _join_tokens(fed: Tensor) -> Tensor:
    shape = tf.concat([tf.shape(fed), [1]], 0)
    return tf.reduce_join(tf.reshape(fed, [shape[0], tf.reduce_prod(shape[1:])]), 1, separator=" ")


def as_rows(fed: Tensor) -> tuple[Tensor, Tensor]:
    """Strings of any rank as [batch] valid UTF-8, and which rows were emptied for their size."""
    rows = _join_tokens(fed)
    oversized = tf.strings.length(rows) > MAX_ROW_BYTES
    # One invalid byte, copied to an output, would spoil a whole REST reply.
    rows = tf.strings.unicode_transcode(tf.where_v2(oversized, "", rows), "UTF-8", "UTF-8")
    return rows, oversized


@dataclass(frozen=True)
class Sentences:
    tokens: Ragged  # a row that is too long has none
    ids: Ragged
    clipped: Tensor  # [batch]
    too_long: Tensor  # [batch]


class Lexicon:
    """One language's splitting and vocabulary."""

    def __init__(self, store: Store, name: str, vocabulary: Sequence[str]) -> None:
        self.tokens = store.variable(f"{name}/tokens", vocabulary)
        # Spare rows at the end repeat the unknown token, which a table would reject.
        size = len(dict.fromkeys(vocabulary))
        ids = tf.range(size, dtype=tf.int64)
        self.look_up = store.table(f"{name}/ids", self.tokens[:size], ids, UNKNOWN_ID)
        used = set("".join(vocabulary))
        self._separators = "".join(space for space in OTHER_WHITE_SPACE if space not in used)

    def plain_spaces(self, rows: Tensor) -> Tensor:
        return tf.strings.regex_replace(rows, character_class(self._separators), " ")

    def segmented(self, rows: Tensor, segmenter: Segmenter) -> Tensor:
        return segmenter(rows, self.plain_spaces(rows)) if segmenter else rows

    def split(self, rows: Tensor, oversized: Tensor, clip: Tensor, most: int) -> Sentences:
        """A `clip` above 0 shortens rows; otherwise rows of over `most` tokens are too long."""
        indices, tokens, _ = tf.raw_ops.StringSplit(input=self.plain_spaces(rows), delimiter=" ")
        ones = tf.ones_like(tokens, tf.int32)
        counts = tf.unsorted_segment_sum(ones, indices[:, 0], tf.size(rows))
        counts.set_shape([None])
        clips = clip > 0
        too_long = oversized | (~clips & (counts > most))
        clipped = clips & (counts > clip)
        lengths = tf.where_v2(too_long, 0, tf.where_v2(clipped, clip, counts))
        starts = tf.cumsum(counts, exclusive=True)
        ids = Ragged(self.look_up(tokens), starts, lengths)
        return Sentences(Ragged(tokens, starts, lengths), ids, clipped, too_long)

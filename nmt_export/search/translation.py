"""Encode and search a whole request, a bounded piece at a time."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from ..backends.tensorflow.compat import Tensor, tf
from ..backends.tensorflow.loops import PIECES_AT_ONCE, in_pieces
from ..backends.tensorflow.store import Store
from ..network.decoder import DECODERS
from ..network.encoder import Encoded, Encoder, source_width
from ..network.ragged import Ragged
from ..network.weights import Network
from ..text.vocabularies import Text
from .beams import Symbols, search
from .hypotheses import Hypotheses, empty_piece, flatten_piece
from .rules import Rules

# A piece is large enough for efficient products, and no larger.
FEWEST_SLOTS, MOST_SLOTS = 128, 640  # sentences × beam
MOST_TOKENS = 1024  # sentences × source length
MOST_ALIGNMENTS = 10_240  # sentences × beam × source length


class Details(NamedTuple):
    """For each of the hypotheses' tokens."""

    log_probs: Tensor  # [tokens]
    attended: Tensor  # [tokens]: the most attended source position
    attention: Tensor  # [tokens, longest source]


class Translator:
    def __init__(self, store: Store, network: Network, text: Text) -> None:
        encoder, decoder = network.encoder, network.decoder
        target = store.variable("decoder/embedding", decoder.embedding)
        self._encoder = None
        if encoder:
            shared = encoder.embedding is decoder.embedding
            source = target if shared else store.variable("encoder/embedding", encoder.embedding)
            self._encoder = Encoder(store, encoder, source, text.source_reverse)
        self._decoder = DECODERS[decoder.style](store, decoder, target)
        words = decoder.output_kernel.shape[1]
        self._symbols = Symbols(words, text.target_id(text.sos), text.target_id(text.eos))

    def __call__(self, source: Ragged, targets: Ragged, rules: Rules) -> tuple[Hypotheses, Details]:
        longest, eos = source.longest(), self._symbols.eos

        share = (tf.size(source.lengths) + PIECES_AT_ONCE - 1) // PIECES_AT_ONCE
        slots = tf.clip_by_value(share * rules.width, FEWEST_SLOTS, MOST_SLOTS)

        def sentences_per_piece(length: Tensor) -> Tensor:
            by_slots = tf.minimum(slots, MOST_ALIGNMENTS // length) // rules.width
            return tf.minimum(by_slots, MOST_TOKENS // length)

        def work(rows: Tensor) -> list[Tensor]:
            piece, wanted = source.take(rows), targets.take(rows)
            encoded = (
                self._encoder(piece) if self._encoder else Encoded(None, None, piece.lengths, ())
            )
            piece_rules = dataclasses.replace(
                rules,
                limits=tf.gather(rules.limits, rows),
                targets=wanted.padded(wanted.longest() + 1, eos),
            )
            found = search(
                *self._decoder.start(encoded),
                source_width(piece.lengths),
                self._symbols,
                piece_rules,
            )
            flat, kept = flatten_piece(rows, found.scores, found.log_probs, found.tokens, eos)
            alignment_rows = tf.gather_nd(found.alignment_rows, kept)
            attended = tf.argmax(found.alignments, 1, output_type=tf.int32)
            attention = tf.gather(found.alignments, alignment_rows)[:, : piece.longest()]
            return [
                *flat,
                tf.gather_nd(found.token_log_probs, kept),
                tf.gather(attended, alignment_rows),
                tf.pad(attention, [[0, 0], [0, longest - piece.longest()]]),
            ]

        no_details = Details(tf.zeros([0]), tf.zeros([0], tf.int32), tf.zeros([0, longest]))
        joined = in_pieces(
            source.lengths, sentences_per_piece, work, [*empty_piece(rules.width), *no_details]
        )
        return Hypotheses.from_pieces(joined[:-3], tf.size(source.lengths)), Details(*joined[-3:])

"""Raw text to subword pieces, exactly as sentencepiece and subword-nmt do it, in core ops."""

from __future__ import annotations

from ....network.ragged import placed
from ....search.pieces import in_pieces
from ....text.lexicon import Segmenter
from ....text.subwords import BpeCodes, SentencePieces, Subwords
from ....text.vocabularies import Text
from ..compat import Tensor, tf
from ..network_ops import GraphNetwork
from ..store import Store
from .bpe import CodesSegmenter
from .sentencepiece import PieceSegmenter

PIECE_BYTES = 32 * 1024


def segmenter_for(store: Store, subwords: Subwords | None, text: Text) -> Segmenter:
    segment: CodesSegmenter | PieceSegmenter
    if isinstance(subwords, SentencePieces):
        segment = PieceSegmenter(store, subwords)
    elif isinstance(subwords, BpeCodes):
        segment = CodesSegmenter(store, subwords, text.bpe_delimiter)
    else:
        return None

    ops = GraphNetwork(store)

    def segmenter(raw: Tensor, plainly_spaced: Tensor) -> Tensor:
        rows = raw if subwords.option == "spm" else plainly_spaced  # it has rules of its own
        blank = tf.strings.regex_full_match(plainly_spaced, " *")
        sizes = tf.where_v2(blank, 0, tf.strings.length(rows))
        numbers, pieces = in_pieces(
            ops,
            sizes,
            tf.zeros_like(sizes),
            lambda row: PIECE_BYTES // sizes[row],
            lambda numbers: [numbers, segment(tf.gather(rows, numbers))],
            (int, str),
            lambda: [tf.zeros([0], tf.int32), tf.zeros([0], tf.string)],
        )
        return placed(ops, pieces, numbers, tf.size(rows), "")

    return segmenter

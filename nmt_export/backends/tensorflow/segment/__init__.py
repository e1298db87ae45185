"""Raw text to subword pieces, exactly as sentencepiece and subword-nmt do it, in core ops."""

from __future__ import annotations

from ....network.ragged import placed
from ....search.pieces import in_pieces
from ....text.lexicon import Segmenter
from ....text.subwords import BpeCodes, SentencePieces, Subwords
from ....text.vocabularies import Text
from ...ops import Array
from ..network_ops import GraphNetwork
from ..text_ops import GraphText
from .bpe import CodesSegmenter
from .sentencepiece import PieceSegmenter

PIECE_BYTES = 32 * 1024


def segmenter_for(ops: GraphText, subwords: Subwords | None, text: Text) -> Segmenter:
    segment: CodesSegmenter | PieceSegmenter
    if isinstance(subwords, SentencePieces):
        segment = PieceSegmenter(ops, subwords)
    elif isinstance(subwords, BpeCodes):
        segment = CodesSegmenter(ops, subwords, text.bpe_delimiter)
    else:
        return None

    def segmenter(raw: Array, plainly_spaced: Array) -> Array:
        rows = raw if subwords.option == "spm" else plainly_spaced  # it has rules of its own
        sizes = ops.where(ops.matches(plainly_spaced, " *"), 0, ops.byte_lengths(rows))
        numbers, pieces = in_pieces(
            GraphNetwork(ops.store),
            sizes,
            0 * sizes,
            lambda row: PIECE_BYTES // sizes[row],
            lambda numbers: [numbers, segment(ops.gather(rows, numbers))],
            (int, str),
            lambda: [ops.fill([0], 0), ops.fill([0], "")],
        )
        return placed(ops, pieces, numbers, ops.length(rows), "")

    return segmenter

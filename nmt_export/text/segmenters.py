"""Subword models, run by the libraries that made them."""

from __future__ import annotations

import io
from typing import Callable

SUBWORD_FILES = {"spm": "spm.model", "bpe": "bpe.codes"}
_MOST_CACHED_WORDS = 100_000


def library_segmenter(option: str, content: bytes, delimiter: str) -> Callable[[str], str]:
    """A line to its pieces, joined by spaces. `content` is `Subwords.file_content()`."""
    if option == "spm":
        import sentencepiece

        processor = sentencepiece.SentencePieceProcessor(model_proto=content)
        return lambda line: " ".join(processor.encode(line, out_type=str))

    from subword_nmt.apply_bpe import BPE

    merger = BPE(io.StringIO(content.decode()), separator=delimiter)

    def segment(line: str) -> str:
        if len(merger.cache) > _MOST_CACHED_WORDS:  # or a server would grow for ever
            merger.cache = {}
        return " ".join(merger.segment_tokens(line.split(" ")))

    return segment

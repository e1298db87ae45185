"""Subword models, run by the libraries that made them."""

from __future__ import annotations

import io
from typing import Callable

from .limits import MAX_TARGET_TOKENS

SUBWORD_FILES = {"spm": "spm.model", "bpe": "bpe.codes"}
_LONG_WORD = 128  # characters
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
        words = line.split(" ")
        if max(map(len, words)) > _LONG_WORD:
            # The library's time grows with the square of a word's length. So first find out, from
            # parts, whether the row is past every limit, where its exact pieces do not matter.
            parts = [w[i : i + _LONG_WORD] for w in words for i in range(0, len(w), _LONG_WORD)]
            roughly = merger.segment_tokens(parts)
            if len(roughly) > MAX_TARGET_TOKENS + 2 * len(parts):
                return " ".join(roughly)
        return " ".join(merger.segment_tokens(words))

    return segment

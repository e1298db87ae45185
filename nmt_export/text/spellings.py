"""How target tokens spell words, so that a phrase is found however the model cuts it up.

A token's spelling shows where words part: "Mann " or "Man" by BPE, "Mann " for a word model, and
"▁Man" or "n" by SentencePiece. A phrase is spelled alike: "der Mann " or "▁der▁Mann".
"""

from __future__ import annotations

import unicodedata

from .subwords import SPACE_MARK
from .vocabularies import UNKNOWN, Text

# Scripts that put no space between words, where a word may begin or end at any character.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def marks_word_starts(text: Text) -> bool:
    """Otherwise spellings mark where words end."""
    return text.subword_option == "spm"


def spellings(text: Text) -> dict[str, int]:
    """The id for each spelling. The three symbols spell nothing."""
    symbols = (UNKNOWN, text.sos, text.eos)
    return {
        _spelling(text, token): number
        for number, token in enumerate(text.target_vocabulary)
        if token not in symbols
    }


def ends_word(text: Text, token: str) -> bool:
    """Whether a word may begin after this token, whatever follows."""
    if token in (text.sos, text.eos):
        return True
    if marks_word_starts(text):
        return not _is_word_character(token[-1:])
    return _spelling(text, token).endswith(" ")


def breaks_word(text: Text, token: str) -> bool:
    """Whether a word is over when this token follows it. Asked only if word starts are marked."""
    return token == text.eos or not _is_word_character(token[:1])


def _spelling(text: Text, token: str) -> str:
    if marks_word_starts(text):
        return token
    is_open = text.subword_option == "bpe" and token.endswith(text.bpe_delimiter)
    return token[: -len(text.bpe_delimiter)] if is_open else token + " "


def _is_word_character(character: str) -> bool:
    if character in ("", SPACE_MARK) or unicodedata.category(character)[0] not in "LMN":
        return False
    return not unicodedata.name(character, "").startswith(_UNSPACED)

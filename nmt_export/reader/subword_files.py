"""SentencePiece models and subword-nmt merge files."""

from __future__ import annotations

import logging
import re
import struct
from pathlib import Path
from typing import Any

from ..backends.protowire import fields
from ..errors import ModelError, OptionError
from ..text.files import read_lines
from ..text.subwords import WORD_END, BpeCodes, SentencePieces, Subwords
from ..text.vocabularies import Text
from .flags import ReadFlags

log = logging.getLogger(__name__)

# Numbers from sentencepiece_model.proto.
_ALGORITHMS = {1: "unigram", 2: "bpe", 3: "word", 4: "char"}
_NORMAL, _USER_DEFINED, _UNUSED = 1, 4, 5


def read_subwords(flags: ReadFlags, text: Text) -> Subwords | None:
    """The subword model that a flag names, if it belongs to the source vocabulary."""
    name = flags.spm_model or flags.bpe_codes
    if not name:
        return None
    try:
        subwords = (read_sentencepiece if flags.spm_model else read_bpe_codes)(Path(name))
    except OSError as error:
        raise ModelError(f"cannot read the subword model {name}: {error.strerror}.") from error
    share = subwords.coverage(text.source_vocabulary, text.bpe_delimiter)
    finding = f"{name} can produce only {share:.0%} of the source vocabulary's subwords"
    if not subwords.covers(text.source_vocabulary, text.bpe_delimiter):
        raise ModelError(f"{finding}. Pass the model that segmented the training data.")
    if share < 0.9:
        log.warning("%s. Check that it is the model that segmented the training data.", finding)
    return subwords


def read_sentencepiece(path: Path) -> SentencePieces:
    import sentencepiece

    serialized = path.read_bytes()
    try:
        sentencepiece.SentencePieceProcessor().LoadFromSerializedProto(serialized)
    except (RuntimeError, OSError, ValueError) as error:
        raise ModelError(
            f"{path} is not a SentencePiece model. Pass the .model file, not the .vocab file."
        ) from error

    model = fields(serialized)
    trainer, normalizer = (fields(_last(model, number, b"")) for number in (2, 3))
    pieces = [fields(piece) for piece in model[1]]
    algorithm = _ALGORITHMS[_last(trainer, 3, 1)]
    needs = {
        f"model_type={algorithm}": algorithm not in ("unigram", "bpe"),
        "treat_whitespace_as_suffix": _last(trainer, 24, False),
        "byte_fallback": _last(trainer, 35, False),
        "escape_whitespaces=false": not _last(normalizer, 5, True),
        "a restricted vocabulary": any(_last(piece, 3, _NORMAL) == _UNUSED for piece in pieces),
    }
    if any(needs.values()):
        raise ModelError(
            f"{path} needs {' and '.join(need for need in needs if needs[need])}, which the "
            "export cannot do. Leave out --spm_model and segment in the client."
        )

    def of_type(kind: int) -> dict[str, float]:
        return {
            piece[1][0].decode(): struct.unpack("<f", _last(piece, 2, bytes(4)))[0]
            for piece in pieces
            if _last(piece, 3, _NORMAL) == kind
        }

    return SentencePieces(
        serialized=serialized,
        algorithm=algorithm,
        scores=of_type(_NORMAL),
        user_symbols=list(of_type(_USER_DEFINED)),
        character_map=_last(normalizer, 2, b""),
        add_dummy_prefix=bool(_last(normalizer, 3, True)),
        remove_extra_whitespaces=bool(_last(normalizer, 4, True)),
        # The installed release is the best evidence of the one that segmented the training data.
        old_arithmetic=[int(n) for n in re.findall(r"\d+", sentencepiece.__version__)] < [0, 2, 2],
    )


def _last(message: dict[int, list[Any]], number: int, default: Any) -> Any:
    return message.get(number, [default])[-1]


def read_bpe_codes(path: Path) -> BpeCodes:
    remedy = "Pass the codes file that subword-nmt's learn-bpe wrote."
    try:
        lines = list(read_lines(path))
    except OptionError as error:
        raise ModelError(f"{error} {remedy}") from error
    numbered = [
        (number, line.strip(" ")) for number, line in enumerate(lines, 1) if line.strip(" ")
    ]
    version = "0.1"
    if numbered and numbered[0][1].startswith("#version:"):
        version = re.sub(r"(\.0+)*$", "", numbered.pop(0)[1].split()[-1])
    if version not in ("0.1", "0.2") or not numbered:
        raise ModelError(f"{path} holds no merges of version 0.1 or 0.2. {remedy}")
    merges = []
    for number, line in numbered:
        left, *others = line.split(" ")
        if len(others) != 1:
            raise ModelError(
                f"line {number} of {path} is not a pair of symbols: {line!r}. {remedy}"
            )
        merges.append((left, re.sub("</w>$", WORD_END, others[0])))
    return BpeCodes(merges, end_is_symbol=version == "0.1")

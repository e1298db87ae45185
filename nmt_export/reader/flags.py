"""The flags that say where a model's parts are and how to take them."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import OptionError
from ..flags import flag, flags_of

SUBWORD_OPTIONS = ("", "bpe", "spm")


@dataclass(frozen=True)
class ReadFlags:
    out_dir: str | None = flag(str, "Another way to give MODEL_DIR.")
    ckpt: str | None = flag(
        str, "A prefix, one of its files, a step, or a folder such as best_bleu.", label="ckpt-"
    )
    hparams_path: str | None = flag(
        str, "A JSON file, or a preset: iwslt15, wmt16, wmt16_gnmt_4_layer, wmt16_gnmt_8_layer."
    )
    vocab_prefix: str | None = flag(str, "The vocabularies are PREFIX.SRC and PREFIX.TGT.")
    embed_prefix: str | None = flag(str, "Pretrained embeddings are PREFIX.SRC and PREFIX.TGT.")
    src: str | None = flag(str, "The source language's suffix, such as en.")
    tgt: str | None = flag(str, "The target language's suffix.")
    subword_option: str | None = flag(str, "How output is joined.", choices=SUBWORD_OPTIONS)
    gnmt_layout: str | None = flag(
        str, "Asked for when nothing else tells.", choices=("old", "new")
    )
    spm_model: str | None = flag(str, "Embed this SentencePiece model.", metavar="FILE")
    bpe_codes: str | None = flag(str, "Embed these subword-nmt merges.", metavar="FILE")

    def __post_init__(self) -> None:
        if self.spm_model and self.bpe_codes:
            raise OptionError("a model has one segmentation. Pass --spm_model or --bpe_codes.")


READ_FLAGS = tuple(flags_of(ReadFlags))

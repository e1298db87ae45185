"""The flags that say where a model's parts are and how to take them."""

from __future__ import annotations

import re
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
    average_last: int | None = flag(
        int, "Average this many checkpoints, up to the chosen one.", limits=(1, 10_000), label="avg"
    )
    average_steps: tuple[str, ...] = flag(
        str, "Average the checkpoints of these steps.", repeats=True, metavar="STEP,..."
    )
    ensemble: tuple[str, ...] = flag(
        str, "A further run, or a checkpoint of one. May be repeated.", repeats=True, metavar="DIR"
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
    fork_flag: tuple[str, ...] = flag(
        str,
        "Set one of a fork's tf.flags, with --model_creator.",
        repeats=True,
        metavar="NAME=VALUE",
    )
    skip_dev_check: bool = flag(bool, "Do not check the export against output_dev.", False)

    @property
    def averaged_steps(self) -> list[int]:
        steps = [step.strip() for given in self.average_steps for step in given.split(",")]
        if not all(re.fullmatch("[0-9]+", step) for step in steps):
            raise OptionError(f"--average_steps is {','.join(steps)}; pass steps, such as 300,400.")
        return sorted(set(map(int, steps)))

    def __post_init__(self) -> None:
        if self.spm_model and self.bpe_codes:
            raise OptionError("a model has one segmentation. Pass --spm_model or --bpe_codes.")
        if self.averaged_steps and self.average_last:
            raise OptionError("pass --average_last or --average_steps, not both.")


READ_FLAGS = tuple(flags_of(ReadFlags))

"""The record of how an export was made, kept in its assets.extra. It holds no absolute path."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..errors import LoadError, OptionError
from ..options import TEXT_FLAGS, Decoding
from .contract import SignatureKeys
from .flags import NOT_QUANTIZED, SAVED_MODEL

FORMAT_VERSION = 2  # a field that format 1 lacks has a default, which is true of those exports
FILE = Path("assets.extra", "nmt_export.json")

_CHATBOT_INPUT = "what apply_bpe(tokenize(question)) gives, in nmt-chatbot's core.tokenizer"

_FORMAT_1_LACKS = (
    "raw_text",
    "split_sentences",
    "no_repeat_ngram_size",
    "repetition_penalty",
    "sampling_topk",
    "sampling_topp",
    "random_seed",
)


@dataclass(frozen=True)
class ModelFacts:
    architecture: str
    attention: bool
    model_creator: str | None
    src: str
    tgt: str
    src_vocab_size: int
    tgt_vocab_size: int
    subword_option: str
    embedded_subwords: str
    segments_targets: bool  # whether the embedded subword model also serves translations to score
    tgt_max_len: int = 50  # the longest target in training
    parameters: int = 0  # how many weights it has; 0 if not recorded
    src_lang: str = ""
    tgt_lang: str = ""
    recipe: str = ""  # the steps from ordinary text to the model's, in words
    raw_text_fault: str = ""  # why it cannot take ordinary text

    @property
    def is_chatbots(self) -> bool:
        """nmt-chatbot records `spm`, but makes its pieces itself and has no model to embed."""
        signs = (self.src, self.tgt, self.subword_option, self.embedded_subwords)
        return signs == ("from", "to", "spm", "")

    @property
    def why_no_raw_text(self) -> str:
        if self.raw_text_fault and self.is_chatbots:
            return f"the model has a tokenizer of its own. Send {_CHATBOT_INPUT}."
        return self.raw_text_fault

    def decoding(self, base: Decoding, flags: Mapping[str, Any]) -> Decoding:
        """`base` with flags applied, if this model can decode that way."""
        can_copy_words = self.attention and not self.model_creator
        if not can_copy_words and flags.get("replace_unk") is None:
            flags = {**flags, "replace_unk": False}  # or it would follow raw_text
        decoding = base.updated(**flags)
        for name in ("coverage_penalty_weight", "replace_unk"):
            if getattr(decoding, name) and not self.attention:
                raise OptionError(f"--{name} needs a model with attention. Leave it out.")
        if decoding.raw_text and self.raw_text_fault:
            raise OptionError(f"--raw_text is not possible: {self.why_no_raw_text}")
        return decoding


@dataclass(frozen=True)
class Origin:
    run: str  # the training directory's name
    checkpoint: str
    nmt_export: str
    tensorflow: str
    averaged: Sequence[str] = field(default_factory=list)  # the checkpoints, if it is their mean
    ensemble: Sequence[str] = field(default_factory=list)  # the further runs and their checkpoints
    dev_check: str = ""  # how much of the trainer's own output it reproduces
    float32_agreement: str = ""  # how many translations an approximate export leaves the same
    sweep_fingerprint: str = ""


@dataclass(frozen=True)
class Manifest:
    options: Decoding
    model: ModelFacts
    origin: Origin
    signatures: Mapping[str, SignatureKeys]
    format: str = SAVED_MODEL
    quantization: str = NOT_QUANTIZED
    shortlist: bool = False
    format_version: int = FORMAT_VERSION

    @property
    def approximate(self) -> bool:
        """Whether its beams may differ from the trainer's."""
        return self.shortlist or self.quantization != NOT_QUANTIZED

    def decoding(self, flags: Mapping[str, Any]) -> Decoding:
        """The options that a call with these flags decodes with."""
        if not flags:
            return self.options
        decoding = self.model.decoding(self.options, flags)
        own_text = {name: getattr(self.options, name) for name in TEXT_FLAGS}
        if self.model.model_creator and dataclasses.replace(decoding, **own_text) != self.options:
            raise OptionError(
                "this export runs a fork's own search, whose options are fixed. "
                "Export it again to change them."
            )
        for name in _FORMAT_1_LACKS if self.format_version == 1 else ():
            if getattr(decoding, name) != getattr(self.options, name):
                raise OptionError(f"this export is older than --{name}. Export it again.")
        return decoding

    def input_form(self) -> str:
        subwords = self.model.subword_option
        if self.model.embedded_subwords == "spm" or self.options.raw_text:
            return "raw text"
        if self.model.is_chatbots:
            return f"as in training: {_CHATBOT_INPUT}"
        if subwords and not self.model.embedded_subwords:
            flag = "--spm_model" if subwords == "spm" else "--bpe_codes"
            return f"text segmented ({subwords}) as in training; export with {flag} to embed that"
        return "text tokenized as in training"

    def write(self, version_dir: Path) -> None:
        stored = {**dataclasses.asdict(self), "approximate": self.approximate}
        (version_dir / FILE).parent.mkdir(parents=True, exist_ok=True)
        (version_dir / FILE).write_text(json.dumps(stored, indent=2) + "\n", "utf-8")

    @classmethod
    def read(cls, version_dir: Path) -> Manifest:
        try:
            stored = json.loads((version_dir / FILE).read_text("utf-8-sig"))
            if stored["format_version"] > FORMAT_VERSION:
                raise LoadError(
                    f"{version_dir} has format version {stored['format_version']}, and this "
                    f"nmt_export reads up to {FORMAT_VERSION}. Upgrade nmt_export."
                )
            stored.pop("approximate", None)
            signatures = stored.pop("signatures")
            return cls(
                Decoding(**stored.pop("options")),
                ModelFacts(**stored.pop("model")),
                Origin(**stored.pop("origin")),
                {name: SignatureKeys(**keys) for name, keys in signatures.items()},
                **stored,
            )
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise LoadError(
                f"{version_dir} has no readable {FILE}, so it is not a whole export of nmt_export. "
                "Copy the complete version directory, or export again."
            ) from error

"""Flags that several commands share. Their values are checked by the library, not here."""

from __future__ import annotations

from typing import Any, Callable, Iterable

import click

from ..options import INFER_MODES

_DECODING = {
    "infer_mode": (click.Choice(INFER_MODES), "Default: beam_search."),
    "beam_width": (int, "0 means greedy. Default: from hparams if above 0, else 5."),
    "length_penalty_weight": (float, "Above 0 favours longer output."),
    "coverage_penalty_weight": (float, "Above 0 favours output that attends to all of the source."),
    "sampling_temperature": (float, "For --infer_mode=sample. Default: 1."),
    "src_max_len_infer": (int, "Clip each sentence to this many tokens."),
    "tgt_max_len_infer": (
        int,
        "The most tokens in a translation. Default: twice the source's, and room for the longest "
        "training target.",
    ),
    "min_length": (int, "The fewest tokens in a translation."),
    "ban_unk": (bool, "Never choose <unk>."),
    "replace_unk": (bool, "Replace <unk> with the most attended source token."),
}
_READING = {
    "hparams_path": "A JSON file, or a preset: iwslt15, wmt16, wmt16_gnmt_4_layer, "
    "wmt16_gnmt_8_layer.",
    "vocab_prefix": "The vocabularies are PREFIX.SRC and PREFIX.TGT.",
    "embed_prefix": "The pretrained embeddings are PREFIX.SRC and PREFIX.TGT.",
    "src": "The source language's suffix, such as en.",
    "tgt": "The target language's suffix.",
    "subword_option": "How output is joined: bpe, spm or ''.",
    "gnmt_layout": "old or new; asked for when nothing else tells.",
    "spm_model": "Embed this SentencePiece model, so that the export takes raw text.",
    "bpe_codes": "Embed these subword-nmt merges, so that it takes tokenized text.",
}
CKPT_HELP = "A prefix, one of its files, a step, or a folder such as best_bleu."


class CommaList(click.ParamType):
    def __init__(self, item: Any) -> None:
        self._item = click.types.convert_type(item)
        self.name = f"{self._item.name},..."

    def convert(self, value: Any, param: Any, ctx: Any) -> list[Any]:
        return [self._item.convert(part.strip(), param, ctx) for part in value.split(",")]


def _together(options: Iterable[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    listed = list(options)

    def decorate(command: Any) -> Any:
        for option in reversed(listed):
            command = option(command)
        return command

    return decorate


def _decoding_option(name: str, kind: Any, text: str) -> Any:
    if kind is bool:
        return click.option(f"--{name}/--no_{name}", default=None, help=text)
    return click.option(f"--{name}", type=kind, help=text)


reading_flags = _together(click.option(f"--{name}", help=text) for name, text in _READING.items())
decoding_flags = _together(_decoding_option(name, *spec) for name, spec in _DECODING.items())
decoding_lists = _together(
    _decoding_option(name, kind if kind is bool else CommaList(kind), text)
    for name, (kind, text) in _DECODING.items()
)

"""Model config files that list a sweep's exports, and the commands that serve them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Sequence

from ..exports import serving_advice
from ..exports.flags import ONNX, SAVED_MODEL
from .results import SweepResult, Variant

ALL_MODELS = "models.config"
SAVED_MODELS = "saved_models.config"  # if formats are mixed, since TF Serving cannot run ONNX


def config_files(result: SweepResult) -> dict[str, str]:
    """Their texts, by name."""
    saved_models = [variant for variant in result.variants if variant.format == SAVED_MODEL]
    files = {ALL_MODELS: _config(result.base, result.variants)}
    if 0 < len(saved_models) < len(result.variants):
        files[SAVED_MODELS] = _config(result.base, saved_models)
    return files


def serving_the_winner(result: SweepResult) -> dict[str, str]:
    winner = result.winner
    return serving_advice.for_base(result.base / winner.name, winner.format) if winner else {}


def serving_all(result: SweepResult) -> dict[str, str]:
    formats = {variant.format for variant in result.variants}
    if not formats:
        return {}
    commands = serving_advice.for_config(
        result.base / ALL_MODELS, ONNX if ONNX in formats else SAVED_MODEL
    )
    if len(formats) > 1:
        return {**serving_advice.for_config(result.base / SAVED_MODELS, SAVED_MODEL), **commands}
    return commands


def _config(base: Path, variants: Sequence[Variant]) -> str:
    lines = ["model_config_list {"]
    for variant in variants:
        remark = "  # ONNX, which only nmt_export serve can run" if variant.format == ONNX else ""
        lines += [
            "  config {" + remark,
            f"    name: {_quoted(variant.name)}",
            f"    base_path: {_quoted(base / variant.name)}",
            '    model_platform: "tensorflow"',
            "  }",
        ]
    return "\n".join([*lines, "}\n"])


def _quoted(text: str | Path) -> str:
    """A protobuf text string: whatever is not plain ASCII becomes an octal escape."""
    plain = set(range(0x20, 0x7F)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in os.fsencode(text)) + '"'

"""The trainer's `hparams` file, in all its generations, and our presets."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Dict, Mapping

from ..errors import ModelError

Hparams = Dict[str, Any]

# The trainer's command-line defaults, which stand in for keys that a file lacks.
DEFAULTS: Hparams = {
    "unit_type": "lstm",
    "num_units": 32,
    "num_layers": 2,
    "encoder_type": "uni",
    "residual": False,
    "attention": "",
    "attention_architecture": "standard",
    "output_attention": True,
    "pass_hidden_state": True,
    "forget_bias": 1.0,
    "share_vocab": False,
    "language_model": False,
    "use_char_encode": False,
    "source_reverse": False,
    "check_special_token": True,
    "sos": "<s>",
    "eos": "</s>",
    "tgt_max_len": 50,
}
DECODING_KEYS = (
    "beam_width",
    "length_penalty_weight",
    "coverage_penalty_weight",
    "sampling_temperature",
    "src_max_len_infer",
    "tgt_max_len_infer",
)
DEPTH_KEYS = ("num_layers", "num_encoder_layers", "num_decoder_layers")
RESIDUAL_KEYS = tuple(key.replace("layers", "residual_layers") for key in DEPTH_KEYS)
_TEXT_KEYS = (
    *("src", "tgt", "out_dir", "vocab_prefix", "embed_prefix", "subword_option", "bpe_delimiter"),
    *("src_vocab_file", "tgt_vocab_file", "src_embed_file", "tgt_embed_file"),
)
_TYPES: dict[str, type] = {
    **{key: type(value) for key, value in DEFAULTS.items()},
    **dict.fromkeys((*DEPTH_KEYS, *RESIDUAL_KEYS, "src_vocab_size", "tgt_vocab_size"), int),
    **dict.fromkeys(DECODING_KEYS, float),
    **dict.fromkeys(_TEXT_KEYS, str),
}


def read(path: Path) -> Hparams:
    try:
        values = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{path} is not readable as JSON: {error}. Restore it (the trainer keeps a copy "
            "in best_bleu/) or pass --hparams_path."
        ) from error
    if not isinstance(values, dict):
        raise ModelError(f"{path} should hold a JSON object of hyperparameters.")
    return checked(values, path)


def from_live(live: Any) -> Hparams:
    """A copy of a dict, a `tf.contrib.training.HParams` or a namespace."""
    if not isinstance(live, Mapping):
        if callable(getattr(live, "values", None)):
            live = live.values()
        elif hasattr(live, "__dict__"):
            live = vars(live)
        else:
            raise ModelError(f"expected a training directory or hparams, but got {live!r}.")
    return checked(live, "hparams")


def checked(values: Mapping[str, Any], origin: object) -> Hparams:
    faults = []
    for key, kind in _TYPES.items():
        value = values.get(key)
        kinds = (int, kind) if kind in (float, bool) else (kind,)
        if value not in (None, "") and not isinstance(value, kinds):
            faults.append(f"{key} is {value!r}; expected a value of type {kind.__name__}.")
    if faults:
        raise ModelError.gathered(origin, faults)
    return dict(values)


def setting(hparams: Hparams, key: str) -> Any:
    """A value, or the trainer's default. Files write "off" as null or as an empty string."""
    value = hparams.get(key)
    return DEFAULTS.get(key) if value in (None, "") else value


def overlay(saved: Hparams, named: Hparams) -> Hparams:
    """`named` on top of `saved`, without the saved counts that `named` outdates."""
    stale = set(DEPTH_KEYS + RESIDUAL_KEYS) if named.keys() & set(DEPTH_KEYS) else set()
    return {**{key: value for key, value in saved.items() if key not in stale}, **named}


def presets() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # setup.py installs the checkout's hparams/ as presets/.
    folders = (package / "presets", package.parent / "hparams")
    folder = next(folder for folder in folders if folder.is_dir())
    return {path.stem: path for path in sorted(folder.glob("*.json"))}


def read_named(name: str) -> Hparams:
    """What --hparams_path names: a file, or else a preset."""
    if Path(name).is_file():
        return read(Path(name))
    if name not in presets():
        raise ModelError(
            f"--hparams_path={name} is neither a file nor a preset ({', '.join(presets())})."
        )
    return read(presets()[name])

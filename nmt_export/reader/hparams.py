"""The trainer's `hparams` file, in all its generations, and our presets."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from pathlib import Path
from typing import Any, Dict, Mapping, Sequence

from ..errors import ModelError, OptionError
from ..text.files import read_lines

Hparams = Dict[str, Any]

FILE, NVIDIA_FILE = "hparams", "train_hparams.txt"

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
PARTITION_KEYS = ("num_enc_emb_partitions", "num_dec_emb_partitions", "num_embeddings_partitions")
_TEXT_KEYS = (
    *("src", "tgt", "out_dir", "vocab_prefix", "embed_prefix", "subword_option", "bpe_delimiter"),
    *("src_vocab_file", "tgt_vocab_file", "src_embed_file", "tgt_embed_file"),
    *("train_prefix", "dev_prefix", "test_prefix", "output_dir"),
)
_TYPES: dict[str, type] = {
    **{key: type(value) for key, value in DEFAULTS.items()},
    **dict.fromkeys((*DEPTH_KEYS, *RESIDUAL_KEYS, "src_vocab_size", "tgt_vocab_size"), int),
    **dict.fromkeys(PARTITION_KEYS, int),
    **dict.fromkeys(DECODING_KEYS, float),
    **dict.fromkeys(_TEXT_KEYS, str),
}


def file_in(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / FILE, folder / NVIDIA_FILE)), None)


def read(path: Path) -> Hparams:
    try:
        lines = list(read_lines(path))
        values = _from_pairs(lines) if _is_pairs(lines) else json.loads("\n".join(lines))
    except OptionError as error:
        raise ModelError(str(error)) from error
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{path} is not readable as JSON: {error}. Restore it (the trainer keeps a copy "
            "in best_bleu/) or pass --hparams_path."
        ) from error
    if not isinstance(values, dict):
        raise ModelError(f"{path} should hold a JSON object of hyperparameters.")
    return checked(values, path)


def _is_pairs(lines: Sequence[str]) -> bool:
    return bool(lines) and re.match(r"\w+=", lines[0]) is not None


def _from_pairs(lines: Sequence[str]) -> Hparams:
    """NVIDIA's GNMT writes a line of `key=value` for each, with strings unquoted."""
    values: Hparams = {}
    for key, _, text in (line.strip().partition("=") for line in lines if line.strip()):
        values[key] = None if text == "None" else text
        if _TYPES.get(key) is not str:
            with contextlib.suppress(ValueError, SyntaxError):
                values[key] = ast.literal_eval(text)
    return values


def _as_stock(values: Mapping[str, Any]) -> Hparams:
    """The values with which tensorflow/nmt decodes as NVIDIA's GNMT does with its own."""
    if "use_fused_lstm" not in values:
        return dict(values)
    return {
        **values,
        "out_dir": values.get("output_dir"),
        "src_max_len_infer": values.get("src_max_len"),  # its inference clips by this one
        "src_vocab_multiple": 8,
        # It applies penalties on the step after a sentence's last beam has ended, and then
        # reads the tokens from the step before. So they never change its output.
        "length_penalty_weight": 0.0,
        "coverage_penalty_weight": 0.0,
    }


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
    return _as_stock(values)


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

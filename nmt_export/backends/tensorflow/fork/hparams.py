"""The hparams that a fork's class is built with."""

from __future__ import annotations

import copy
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Mapping

from ....errors import OptionError
from ....options import Decoding
from ....reader.architecture import depths, residual_layers
from ....reader.hparams import DEFAULTS, Hparams, setting
from ....reader.read import Reading
from ....reader.run import Run
from ....reader.sides import Sides

# hparams can only hold a number, so this one stands in the graph for each row's own output limit.
LIMIT_MARKER = 1_234_577

# The rest of the trainer's command-line defaults. We read none of them, but its classes do.
_OTHER_DEFAULTS: Hparams = {
    **dict.fromkeys(("train_prefix", "dev_prefix", "test_prefix", "vocab_prefix", "embed_prefix")),
    **dict.fromkeys(("src_max_len_infer", "steps_per_external_eval", "random_seed")),
    **dict.fromkeys(("src_embed_file", "tgt_embed_file", "decay_scheme"), ""),
    **dict.fromkeys(("log_device_placement", "override_loaded_hparams", "avg_ckpts"), False),
    "time_major": True,
    "num_embeddings_partitions": 0,
    "optimizer": "sgd",
    "learning_rate": 1.0,
    "warmup_steps": 0,
    "warmup_scheme": "t2t",
    "num_train_steps": 12000,
    "colocate_gradients_with_ops": True,
    "init_op": "uniform",
    "init_weight": 0.1,
    "src_max_len": 50,
    "dropout": 0.2,
    "max_gradient_norm": 5.0,
    "batch_size": 128,
    "infer_batch_size": 32,
    "steps_per_stats": 100,
    "max_train": 0,
    "num_buckets": 5,
    "num_sampled_softmax": 0,
    "num_gpus": 1,
    "metrics": ["bleu"],
    "num_keep_ckpts": 5,
    "num_translations_per_input": 1,
    "num_intra_threads": 0,
    "num_inter_threads": 0,
    "epoch_step": 0,
}


class _Hparams(SimpleNamespace):
    """The part of tf.contrib's HParams that model classes use."""

    def values(self) -> dict[str, Any]:
        return dict(vars(self))

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key, default)

    def add_hparam(self, key: str, value: Any) -> None:
        setattr(self, key, value)

    set_hparam = add_hparam


def inference_hparams(run: Run, reading: Reading, decoding: Decoding) -> Any:
    """A copy of the fork's hparams, with our options and with the files where they are now."""
    values = reading.hparams
    is_object = run.live_object is not None and not isinstance(run.live_object, Mapping)
    hparams = copy.deepcopy(run.live_object if is_object else _Hparams(**values))
    defaults = {**DEFAULTS, **_OTHER_DEFAULTS, **_derived(run, reading)}
    changes = {key: value for key, value in defaults.items() if key not in values}
    changes.update(
        infer_mode=decoding.infer_mode,
        beam_width=decoding.beam_width if decoding.infer_mode == "beam_search" else 0,
        length_penalty_weight=decoding.length_penalty_weight,
        coverage_penalty_weight=decoding.coverage_penalty_weight,
        sampling_temperature=0.0,
        tgt_max_len_infer=decoding.tgt_max_len_infer or LIMIT_MARKER,
    )
    if len(set(depths(values))) > 1:
        changes["pass_hidden_state"] = False
    for side, vocabulary in zip(("src", "tgt"), reading.vocabularies):
        changes[f"{side}_vocab_file"] = str(vocabulary.path)
        changes[f"{side}_vocab_size"] = len(vocabulary.words)
        if values.get(f"{side}_embed_file"):
            changes[f"{side}_embed_file"] = str(_only_embedding_file(Sides(run, values), side))
    for key, value in changes.items():
        setattr(hparams, key, value)
    return hparams


def _derived(run: Run, reading: Reading) -> Hparams:
    """What the trainer works out from its flags, and a preset therefore lacks."""
    encoder, decoder = depths(reading.hparams)
    encoder_residual, decoder_residual = residual_layers(reading.hparams, encoder, decoder)
    partitions = setting(reading.hparams, "num_embeddings_partitions") or 0
    return {
        "src": reading.languages[0],
        "tgt": reading.languages[1],
        "out_dir": str(run.home),
        "subword_option": reading.text.subword_option,
        "num_layers": decoder,
        "num_encoder_layers": encoder,
        "num_decoder_layers": decoder,
        "num_encoder_residual_layers": encoder_residual,
        "num_decoder_residual_layers": decoder_residual,
        "num_enc_emb_partitions": partitions,
        "num_dec_emb_partitions": partitions,
    }


def _only_embedding_file(sides: Sides, side: str) -> Path:
    files = sides.files("embed", side)
    if len(files) != 1:
        raise OptionError(
            f"found {len(files)} pretrained {side} embedding files. Name one with --embed_prefix."
        )
    return files[0]

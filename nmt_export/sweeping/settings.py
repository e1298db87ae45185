"""What a sweep records of each export, and which of that is worth comparing."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

from ..exports.flags import FormatFlags
from ..exports.manifest import Manifest
from ..options import DECODING_FLAGS
from ..reader.hparams import Hparams

SAMPLING_SEED = "sampling_seed"  # the decoding option random_seed; hparams' is that of training

FORMAT_KEYS = ("format", "quantization", "shortlist_prefix")
# Chosen when exporting. All other settings are the run's hparams.
EXPORT_KEYS = (
    "checkpoint",
    "average_last",
    *FORMAT_KEYS,
    *(SAMPLING_SEED if name == "random_seed" else name for name in DECODING_FLAGS),
)

_BOOKKEEPING = re.compile(r"epoch_step|(avg_)?best_.*|.*_(dir|file)")
_NOT_OF_THE_MODEL = re.compile(
    r"(train|dev|test|vocab|embed)_prefix|.*_path|ckpt|inference_.*|infer_batch_size"
    r"|num_(gpus|workers|int(er|ra)_threads|keep_ckpts|translations_per_input|.*_partitions)"
    r"|steps_per_.*|log_device_placement|colocate_gradients_with_ops|jobid|scope|metrics"
    r"|override_loaded_hparams|avg_ckpts|check_special_token|time_major"
)


def without_bookkeeping(hparams: Hparams) -> Hparams:
    """Less the keys that are only locations or the trainer's progress."""
    return {key: value for key, value in hparams.items() if not _BOOKKEEPING.fullmatch(key)}


def describes_the_model(key: str) -> bool:
    """False for paths, thread counts, and how often the trainer logged or saved."""
    return not _NOT_OF_THE_MODEL.fullmatch(key)


def of_export(manifest: Manifest, form: FormatFlags, hparams: Hparams) -> dict[str, Any]:
    """An ensemble has no one checkpoint, and no one run's hparams."""
    options = dataclasses.asdict(manifest.options)
    options[SAMPLING_SEED] = options.pop("random_seed")
    chosen = {
        "format": manifest.format,
        "quantization": manifest.quantization,
        "shortlist_prefix": form.shortlist_prefix,
        **options,
    }
    if manifest.origin.ensemble:
        return chosen
    origin = manifest.origin
    chosen = {"checkpoint": origin.checkpoint, "average_last": len(origin.averaged) or 1, **chosen}
    trained = {k: v for k, v in without_bookkeeping(hparams).items() if k not in EXPORT_KEYS}
    return {**chosen, **trained}

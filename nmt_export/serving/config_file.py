"""TF Serving's model config file, held to its rules."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from ..errors import OptionError
from .config import ModelConfig, check_names

_HONOURED = {
    "name",
    "base_path",
    "model_platform",
    "model_type",
    "model_version_policy",
    "version_labels",
}


def read(path: str) -> list[ModelConfig]:
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
        entries = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    except (OSError, ValueError, text_format.ParseError) as error:
        raise OptionError(
            f"{path} is not a model config file in TF Serving's format: {error}"
        ) from error
    check_names([entry.name for entry in entries])
    return [_model(entry, f"{entry.name} in {path}") for entry in entries]


def _model(entry: Any, where: str) -> ModelConfig:
    for field, _ in entry.ListFields():
        if field.name not in _HONOURED:
            raise OptionError(f"{where} has {field.name}, which this server lacks. Remove it.")
    base = Path(entry.base_path)
    if not base.is_absolute():
        raise OptionError(f"{where} needs an absolute base_path, as TF Serving does.")
    by_old_field = entry.model_type == 1 and not entry.model_platform
    if entry.model_platform != "tensorflow" and not by_old_field:
        raise OptionError(
            f'{where} needs model_platform: "tensorflow", as TF Serving does, whatever its format.'
        )
    policy = entry.model_version_policy
    kind = policy.WhichOneof("policy_choice")
    return ModelConfig(
        entry.name,
        base,
        newest=None if kind in ("all", "specific") else policy.latest.num_versions or 1,
        only=frozenset(policy.specific.versions) if kind == "specific" else None,
        labels=dict(entry.version_labels),
    )

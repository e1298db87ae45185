"""Which models to serve, as TF Serving's ModelConfig messages."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from ..errors import OptionError
from ..exports.repository import MODEL_FILE, find_version


def single(name: str, export: str) -> Any:
    """A base, whose newest version is served, or one version directory."""
    version_dir = find_version(export).absolute()
    config = ModelConfig(name=name, base_path=str(version_dir.parent))
    if (Path(export).expanduser() / MODEL_FILE).is_file():
        if not version_dir.name.isdecimal():
            raise OptionError(f"{export} has no version number. Move it to BASE/1 and serve BASE.")
        config.model_version_policy.specific.versions.append(int(version_dir.name))
    return _checked([config])[0]


def read(path: str) -> list[Any]:
    try:
        config = text_format.Parse(Path(path).read_text("utf-8-sig"), ModelServerConfig())
    except (OSError, ValueError, text_format.ParseError) as error:
        raise OptionError(
            f"{path} is not a model config file in TF Serving's format: {error}"
        ) from error
    return _checked(list(config.model_config_list.config))


def _checked(configs: list[Any]) -> list[Any]:
    names = [config.name for config in configs]
    if (
        not names
        or len(set(names)) < len(names)
        or not all(names)
        or set("/:") & set("".join(names))
    ):
        raise OptionError(f"models need distinct names without / or :, but the names are {names}.")
    return configs

"""Numbered version directories, as TensorFlow Serving sees them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ..errors import LoadError

MODEL_FILE = "saved_model.pb"
ONNX_FILE = "model.onnx"
MAX_VERSION = 2**63 - 1


def versions(base: Path) -> dict[int, Path]:
    """Oldest first. To a server any child with a numeric name is a version, even a file."""
    names = sorted(os.listdir(base)) if base.is_dir() else []
    numbered = {int(name): base / name for name in names if re.fullmatch("[+-]?[0-9]+", name)}
    return {number: numbered[number] for number in sorted(numbered) if number <= MAX_VERSION}


def is_export(path: Path) -> bool:
    """Whether this is a version directory, or a base that holds one."""
    return any((folder / MODEL_FILE).is_file() for folder in (path, *versions(path).values()))


def find_version(export: str | os.PathLike[str]) -> Path:
    """A version directory itself, or the newest version of a base."""
    path = Path(export).expanduser()
    if (path / MODEL_FILE).is_file():
        return path
    if is_export(path):
        return [folder for folder in versions(path).values() if folder.is_dir()][-1]
    if is_export(path / "export"):
        raise LoadError(f"{path} is a training directory. Its export is {path / 'export'}.")
    if (path / "models.config").is_file():
        raise LoadError(
            f"{path} holds a sweep. Name one export in it, or serve them all with "
            f"--model_config_file={path / 'models.config'}."
        )
    problem = "holds no export" if path.exists() else "does not exist"
    raise LoadError(f"{path} {problem}. Make one with: python -m nmt_export MODEL_DIR")

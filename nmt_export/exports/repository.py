"""Numbered version directories, as TensorFlow Serving sees them."""

from __future__ import annotations

import json
import logging
import os
import re
from pathlib import Path

from ..errors import LoadError, listing
from . import manifest
from .flags import ONNX, SAVED_MODEL

log = logging.getLogger(__name__)

MODEL_FILE = "saved_model.pb"
ONNX_FILE = "model.onnx"
ONNX_PACKED_FILE = "packed.onnx"
ONNX_WEIGHTS_FILE = "weights.bin"
SIZES_FILE = manifest.FILE.with_name("sizes.json")
MAX_VERSION = 2**63 - 1

_MODEL_FILES = {SAVED_MODEL: MODEL_FILE, ONNX: ONNX_FILE}
_WEIGHT_FILES = {
    SAVED_MODEL: ("variables/variables.index", "variables/variables.data-00000-of-00001"),
    ONNX: (ONNX_WEIGHTS_FILE,),
}


def versions(base: Path) -> dict[int, Path]:
    """Oldest first. To a server any child with a numeric name is a version, even a file."""
    names = sorted(os.listdir(base)) if base.is_dir() else []
    numbered = {int(name): base / name for name in names if re.fullmatch("[+-]?[0-9]+", name)}
    return {number: numbered[number] for number in sorted(numbered) if number <= MAX_VERSION}


def format_of(folder: Path) -> str | None:
    """None if this is not a version directory."""
    return next((form for form, name in _MODEL_FILES.items() if (folder / name).is_file()), None)


def is_export(path: Path) -> bool:
    """Whether this is a version directory, or a base that holds one."""
    return any(map(format_of, (path, *versions(path).values())))


def record_sizes(version_dir: Path) -> None:
    """So that a copy that was cut short can be told without loading it."""
    files = [path.relative_to(version_dir) for path in sorted(version_dir.rglob("*"))]
    sizes = {
        file.as_posix(): (version_dir / file).stat().st_size
        for file in files
        if (version_dir / file).is_file() and file.parent != SIZES_FILE.parent
    }
    (version_dir / SIZES_FILE).write_text(json.dumps(sizes, indent=2) + "\n", "utf-8")


def damage(version_dir: Path) -> str | None:
    """Why this is not a whole export, as far as can be told without an engine."""
    form = format_of(version_dir)
    if form is None:
        return f"it has no {MODEL_FILE} or {ONNX_FILE}"
    # Format 1 recorded no sizes.
    sizes = dict.fromkeys((manifest.FILE.as_posix(), _MODEL_FILES[form], *_WEIGHT_FILES[form]), 1)
    if (version_dir / SIZES_FILE).exists():
        try:
            sizes.update(json.loads((version_dir / SIZES_FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            return f"{SIZES_FILE} is unreadable"
    short = [
        name
        for name, size in sizes.items()
        if not (version_dir / name).is_file() or (version_dir / name).stat().st_size < size
    ]
    return f"{listing(short, 3)} is missing or cut short" if short else None


def is_whole(version_dir: Path) -> bool:
    return damage(version_dir) is None


def find_version(export: str | os.PathLike[str]) -> Path:
    """A version directory itself, or the newest whole version of a base."""
    path = Path(export).expanduser()
    if format_of(path):
        return path
    if is_export(path):
        return _newest_whole(path)
    if is_export(path / "export"):
        raise LoadError(f"{path} is a training directory. Its export is {path / 'export'}.")
    if (path / "models.config").is_file():
        raise LoadError(
            f"{path} holds a sweep. Name one export in it, or serve them all with "
            f"--model_config_file={path / 'models.config'}."
        )
    problem = "holds no export" if path.exists() else "does not exist"
    raise LoadError(f"{path} {problem}. Make one with: python -m nmt_export MODEL_DIR")


def _newest_whole(base: Path) -> Path:
    folders = [folder for folder in versions(base).values() if folder.is_dir()]
    whole = [folder for folder in folders if is_whole(folder)]
    if not whole:  # opening it will name the fault
        return [folder for folder in folders if format_of(folder)][-1]
    for folder in folders[folders.index(whole[-1]) + 1 :]:
        log.warning("using %s, not %s: %s.", whole[-1], folder, damage(folder))
    return whole[-1]

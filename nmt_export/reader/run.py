"""Locate a training run: its folder, its checkpoint and its hparams."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import ModelError, OptionError
from . import checkpoints
from . import hparams as hparams_files
from .architecture import describe
from .flags import ReadFlags
from .hparams import DECODING_KEYS, Hparams
from .paths import Surroundings, is_local
from .variables import Shapes, mismatches


@dataclass(frozen=True)
class Run:
    folder: Path
    prefix: Path
    flags: ReadFlags
    live: Hparams | None  # a running trainer's hparams, whose paths are current
    live_object: Any  # the same, as they were passed

    @property
    def checkpoint_name(self) -> str:
        """Relative to the training directory, so that it holds no absolute path."""
        inside = self.folder in self.prefix.parents
        return self.prefix.relative_to(self.folder).as_posix() if inside else self.prefix.name

    def surroundings(self, hparams: Hparams) -> Surroundings:
        return Surroundings(self.folder, self.prefix.parent, hparams.get("out_dir") or "")

    def hparams(self, shapes: Shapes) -> Hparams:
        """As in the trainer, --hparams_path sets decoding options and fills gaps in a saved file.

        It also overrides a saved file that cannot be right, since it does not fit the weights.
        """
        if not self.flags.hparams_path:
            saved = self._saved_hparams()
            if saved is None:
                raise ModelError(f"{self.folder} has no hparams file. {_offer_presets(shapes)}")
            return saved
        named = hparams_files.read_named(self.flags.hparams_path)
        try:
            saved = self._saved_hparams() or {}
        except ModelError:
            saved = {}
        decoding = {key: named[key] for key in (*DECODING_KEYS, "subword_option") if key in named}
        merged = {**hparams_files.overlay(named, saved), **decoding}
        return merged if fits(merged, shapes) else hparams_files.overlay(saved, named)

    def _saved_hparams(self) -> Hparams | None:
        if self.live is not None:
            return self.live
        files = [folder / "hparams" for folder in (self.prefix.parent, self.folder)]
        return next((hparams_files.read(file) for file in files if file.is_file()), None)


def locate(model: Any, flags: ReadFlags) -> Run:
    """`model` is a directory, live hparams, or None if the flags name a checkpoint."""
    is_path = model is None or isinstance(model, (str, os.PathLike))
    live = None if is_path else hparams_files.from_live(model)
    if is_path and model and flags.out_dir and not _same(model, flags.out_dir):
        raise OptionError(f"two training directories: {model} and --out_dir={flags.out_dir}.")
    named = flags.out_dir or (model if live is None else live.get("out_dir"))
    if not named and not flags.ckpt:
        raise OptionError("name the training directory (out_dir), or a checkpoint with --ckpt.")
    folder = _folder(os.fspath(named)) if named else None
    prefix = checkpoints.choose(folder, flags.ckpt)
    folder = folder or prefix.parent
    if checkpoints.is_side_folder(folder) and (folder.parent / "hparams").is_file():
        folder = folder.parent
    return Run(folder, prefix, flags, live, None if is_path else model)


def fits(hparams: Hparams, shapes: Shapes) -> bool:
    try:
        return not mismatches(describe(hparams), shapes)
    except ModelError:
        return False


def _same(first: Any, second: Any) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def _folder(name: str) -> Path:
    folder = Path(os.path.abspath(os.path.expanduser(name)))
    if folder.is_dir():
        return folder
    if not is_local(name):
        raise ModelError(f"{name} is remote. Copy the training directory to this machine first.")
    raise ModelError(
        f"{name} is not a directory. Pass the trainer's out_dir; a checkpoint goes in --ckpt."
    )


def _offer_presets(shapes: Shapes) -> str:
    presets = hparams_files.presets()
    fitting = [name for name, path in presets.items() if fits(hparams_files.read(path), shapes)]
    if fitting:
        flags = " or ".join(f"--hparams_path={name}" for name in fitting)
        return f"Its variables fit a preset: pass {flags}."
    return (
        f"No preset ({', '.join(presets)}) fits its variables: "
        "pass the JSON file that it was trained with as --hparams_path."
    )

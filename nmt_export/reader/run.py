"""Locate a training run: its folder, its checkpoint and its hparams."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

from ..errors import ModelError, OptionError
from . import checkpoints
from . import hparams as hparams_files
from .architecture import describe
from .flags import ReadFlags
from .hparams import DECODING_KEYS, Hparams
from .names import Shapes
from .paths import Surroundings, is_local, probe
from .variables import mismatches

# A trainer that did not write one of these did not have it either.
_NEVER_A_GAP = (
    "source_reverse",
    "output_attention",
    "bpe_delimiter",
    *hparams_files.PARTITION_KEYS,
)


@dataclass(frozen=True)
class Run:
    folder: Path  # the directory that was named
    prefixes: Sequence[Path]  # the checkpoints to average, oldest first; usually one
    flags: ReadFlags
    live: Hparams | None  # a running trainer's hparams, whose paths are current
    live_object: Any  # the same, as they were passed
    members: Sequence[Run] = ()  # the further runs of an ensemble

    @property
    def prefix(self) -> Path:
        return self.prefixes[-1]

    @property
    def home(self) -> Path:
        """The run that wrote the checkpoint. With --ckpt it need not be the one that was named."""
        own = _run_of(self.prefix.parent)
        is_part = self.folder.resolve() in own.resolve().parents and not hparams_files.file_in(own)
        return self.folder if is_part or _same(own, self.folder) else own

    @property
    def checkpoint_name(self) -> str:
        return self._name_of(self.prefix)

    @property
    def averaged_names(self) -> list[str]:
        return [self._name_of(prefix) for prefix in self.prefixes] if self.prefixes[1:] else []

    @property
    def member_names(self) -> list[str]:
        return [
            f"{' + '.join(member.averaged_names) or member.checkpoint_name} of {member.home.name}"
            for member in self.members
        ]

    def _name_of(self, prefix: Path) -> str:
        """Relative to the training directory, so that it holds no absolute path."""
        inside = self.home in prefix.parents
        return prefix.relative_to(self.home).as_posix() if inside else prefix.name

    def surroundings(self, hparams: Hparams) -> Surroundings:
        folder = self.home if hparams_files.file_in(self.home) else self.folder
        return Surroundings(folder, self.prefix.parent, hparams.get("out_dir") or "")

    def find(self, hparams: Hparams, recorded: Sequence[str]) -> list[Path]:
        """The existing files that paths in hparams may mean, gzipped or not."""
        if self.live is not None and probe(Path(recorded[0])):
            return [Path(os.path.abspath(recorded[0]))]
        around = self.surroundings(hparams)
        return around.find(recorded) or around.find(f"{path}.gz" for path in recorded)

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
        fillers = {key: named[key] for key in named if not (saved and key in _NEVER_A_GAP)}
        merged = {**hparams_files.overlay(fillers, saved), **decoding}
        return merged if fits(merged, shapes) else hparams_files.overlay(saved, named)

    def own_hparams(self, shapes: Shapes) -> Hparams:
        """What the checkpoint's own trainer wrote, if that is known; never another run's file."""
        if self.live is not None and self.home == self.folder:
            return self.live
        files = [hparams_files.file_in(folder) for folder in (self.prefix.parent, self.home)]
        named = Path(self.flags.hparams_path or "").resolve()
        if named.is_file() and _same(_run_of(named.parent), self.home):
            files.append(named)
        for file in filter(None, files):
            with contextlib.suppress(ModelError):
                saved = hparams_files.read(file)
                if fits(saved, shapes):
                    return saved
        return {}

    def _saved_hparams(self) -> Hparams | None:
        if self.live is not None:
            return self.live
        files = map(hparams_files.file_in, (self.prefix.parent, self.home, self.folder))
        return next((hparams_files.read(file) for file in files if file), None)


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
    if flags.averaged_steps:
        prefixes = checkpoints.at_steps(prefix, flags.averaged_steps)
        if flags.ckpt and (flags.ckpt.isdigit() or prefix.name in flags.ckpt):
            raise OptionError("with --average_steps, --ckpt can only name the checkpoints' folder.")
    else:
        prefixes = (
            checkpoints.last_up_to(prefix, flags.average_last) if flags.average_last else [prefix]
        )
    members = [_member(name, flags) for name in flags.ensemble]
    folder = _run_of(folder or prefix.parent)
    return Run(folder, prefixes, flags, live, None if is_path else model, members)


def _member(name: str, flags: ReadFlags) -> Run:
    """A choice that means something in any run, such as best_bleu, holds for every member."""
    own = ReadFlags(average_last=flags.average_last, subword_option=flags.subword_option)
    path = Path(name).expanduser()
    if not path.is_dir():
        try:
            checkpoints.choose(None, name)
        except ModelError as error:
            raise ModelError(f"--ensemble={name} is neither a run nor a checkpoint.") from error
        return locate(None, dataclasses.replace(own, ckpt=name))
    side = Path(flags.ckpt or "")
    if checkpoints.is_side_folder(side) and not checkpoints.is_side_folder(path):
        own = dataclasses.replace(own, ckpt=os.path.abspath(path / side.name))
    return locate(path, own)


def _run_of(folder: Path) -> Path:
    is_side = checkpoints.is_side_folder(folder) and hparams_files.file_in(folder.parent)
    return folder.parent if is_side else folder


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

"""Which checkpoint is meant: state files, --ckpt, and folders that have moved."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Sequence

from ..errors import ModelError, listing
from .paths import is_local, parts_of, probe

_FILE_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_SELECTED = re.compile(
    rb"""^\s*model_checkpoint_path\s*:\s*(["'])(.*?)\1\s*(#.*)?$""", re.MULTILINE
)
_SIDE_FOLDER = re.compile(r"(avg_)?best_.+|avg_checkpoints")


def is_side_folder(folder: Path) -> bool:
    """Whether the trainer gives this name to a run's best or averaged checkpoints."""
    return _SIDE_FOLDER.fullmatch(folder.name) is not None


def step_of(prefix: Path) -> int | None:
    digits = re.search(r"-(\d+)$", prefix.name)
    return int(digits.group(1)) if digits else None


def files_of(prefix: Path) -> list[Path]:
    return sorted(
        file
        for file in prefix.parent.iterdir()
        if file != prefix and _FILE_SUFFIX.sub("", file.name) == prefix.name
    )


def in_folder(folder: Path) -> list[Path]:
    """The prefixes of a folder's checkpoints, lowest step first."""
    prefixes = [file.with_suffix("") for file in folder.glob("*.index")]
    return sorted(prefixes, key=lambda prefix: (step_of(prefix) or 0, prefix.name))


def in_side_folders(folder: Path) -> list[Path]:
    sides = [child for child in sorted(folder.iterdir()) if is_side_folder(child)]
    return [prefix for side in sides if side.is_dir() for prefix in in_folder(side)]


def choose(folder: Path | None, ckpt: str | None) -> Path:
    """The prefix that --ckpt names, or else the one that the folder's state file selects."""
    if ckpt is None:
        assert folder is not None
        return _selected(folder)
    if folder and re.fullmatch("[0-9]+", ckpt):
        for prefixes in (in_folder(folder), in_side_folders(folder)):
            matches = [prefix for prefix in prefixes if step_of(prefix) == int(ckpt)]
            if len(matches) > 1:
                raise ModelError(f"step {ckpt} is in {listing(matches)}. Pass one as --ckpt.")
            if matches:
                return matches[0]
    for base in filter(None, (folder, Path.cwd())):
        path = Path(os.path.abspath(base / os.path.expanduser(ckpt)))
        prefix = path.parent / _FILE_SUFFIX.sub("", path.name)
        if _exists(prefix):
            return prefix
        if path.is_dir():
            return _selected(path)
        if path.name == "checkpoint" and path.is_file():
            return _selected(path.parent)
    raise ModelError(f"--ckpt={ckpt} names no checkpoint with an .index file. {_offer(folder)}")


def last_up_to(prefix: Path, count: int) -> list[Path]:
    """`count` checkpoints that end with this one, oldest first."""
    series = _series(prefix)
    earlier = series[: series.index(prefix) + 1]
    if len(earlier) < count:
        raise ModelError(
            f"--average_last={count} needs {count} checkpoints, but {prefix.parent} has "
            f"{len(earlier)} up to {prefix.name}. Pass a lower number; in training, "
            "--num_keep_ckpts keeps more."
        )
    return earlier[-count:]


def at_steps(prefix: Path, steps: Sequence[int]) -> list[Path]:
    """The checkpoints of these steps that lie beside this one."""
    by_step = {step_of(each): each for each in _series(prefix)}
    missing = [step for step in steps if step not in by_step]
    if missing:
        raise ModelError(
            f"{prefix.parent} has no checkpoint of step {listing(missing)}. Choose --average_steps "
            f"from: {listing((each.name for each in by_step.values()), 12)}."
        )
    return [by_step[step] for step in steps]


def _series(prefix: Path) -> list[Path]:
    return [each for each in in_folder(prefix.parent) if _stem(each) == _stem(prefix)]


def _stem(prefix: Path) -> str:
    return re.sub(r"-\d+$", "#", prefix.name)


def _exists(prefix: Path) -> bool:
    return probe(Path(f"{prefix}.index"))


def _selected(folder: Path) -> Path:
    recorded = _recorded_selection(folder / "checkpoint")
    if recorded is None:
        present = in_folder(folder)
        if not present:
            raise ModelError(f"{folder} holds no checkpoint (*.index). {_offer(folder)}")
        if len(set(map(_stem, present))) > 1:
            raise ModelError(f"{folder} has no state file to choose by. {_offer(folder)}")
        return present[-1]

    *parents, name = parts_of(recorded)
    # A copied folder still names the original, so its own files come first.
    places = [folder / name]
    if parents and is_side_folder(Path(parents[-1])) and parents[-1] != folder.name:
        run = folder.parent if is_side_folder(folder) else folder
        side = run / parents[-1]
        places = [side / name] if side.is_dir() else places
    if is_local(recorded):
        places.append(Path(os.path.abspath(folder / recorded)))
    for prefix in places:
        if _exists(prefix):
            return prefix
    raise ModelError(
        f"{folder / 'checkpoint'} selects {name}, but {name}.index is not there. {_offer(folder)}"
    )


def _recorded_selection(state_file: Path) -> str | None:
    """The selected path. Read leniently: Windows paths in these files are often badly escaped."""
    if not state_file.is_file():
        return None
    selections = _SELECTED.findall(state_file.read_text("utf-8-sig", "replace").encode())
    if not selections or not parts_of(selections[-1][1].decode()):
        return None
    octal = re.compile(rb"\\([23][0-7][0-7])")  # how non-ASCII bytes are written
    return os.fsdecode(octal.sub(lambda code: bytes([int(code.group(1), 8)]), selections[-1][1]))


def _offer(folder: Path | None) -> str:
    present = in_folder(folder) + in_side_folders(folder) if folder else []
    if folder is None or not present:
        return "Pass the trainer's out_dir, or --ckpt with the path of a checkpoint."
    return f"Choose with --ckpt from: {listing((p.relative_to(folder) for p in present), 12)}."

"""What a sweep has to do for one checkpoint, and what is already up to date."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Mapping

from ..errors import LoadError, ModelError
from ..exports.manifest import Manifest
from ..exports.repository import find_version
from ..reader.flags import ReadFlags
from ..reader.hparams import Hparams
from ..reader.run import Run, locate
from ..reader.sides import Sides
from ..version import __version__
from . import grid

FINGERPRINT = "sweep_fingerprint"  # in a manifest's origin
_HASHED_BYTES = 32 << 20


@dataclass(frozen=True)
class Target:
    base: Path  # BASE/<name>
    flags: Mapping[str, Any]
    fingerprint: str

    def current_version(self) -> Path | None:
        """The newest version, if it was made from these very inputs."""
        with contextlib.suppress(LoadError):
            version_dir = find_version(self.base)
            whole = len(list(version_dir.glob("variables/variables.*"))) > 1
            if whole and Manifest.read(version_dir).origin.sweep_fingerprint == self.fingerprint:
                return version_dir
        return None


@dataclass(frozen=True)
class Plan:
    run_name: str
    run: Run
    settings: Hparams  # its hparams, less the bookkeeping
    targets: list[Target]

    def pending(self) -> list[Target]:
        return [target for target in self.targets if not target.current_version()]


def plan(
    folder: Path,
    run_name: str,
    flags: ReadFlags,
    points: Mapping[str, Mapping[str, Any]],
    base: Path,
) -> Plan:
    """`points` all have the checkpoint that `flags` names."""
    run = locate(folder, flags)
    if flags.ckpt and run.folder not in run.prefix.parents:
        raise ModelError(
            f"{folder} has no checkpoint {flags.ckpt}. In a sweep, --ckpt is relative to each run."
        )
    hparams = run.hparams({})
    sides = Sides(run, hparams)
    files = [
        Path(f"{run.prefix}.index"),  # holds a checksum of every variable
        *(
            path
            for kind in ("vocab", "embed")
            for side in ("src", "tgt")
            for path in sides.files(kind, side)
        ),
        *map(Path, filter(None, (flags.spm_model, flags.bpe_codes))),
    ]
    settings = {key: value for key, value in hparams.items() if not _is_bookkeeping(key)}
    shared = [
        __version__,
        run.checkpoint_name,
        dataclasses.asdict(flags),
        settings,
        contents(files),
    ]
    targets = [
        Target(
            base / grid.export_name(run_name, label),
            grid.decoding_part(point),
            digest([shared, label]),
        )
        for label, point in points.items()
    ]
    return Plan(run_name, run, settings, targets)


def _is_bookkeeping(key: str) -> bool:
    """Whether an hparams key is only a location or the trainer's progress."""
    return (
        key == "epoch_step"
        or key.startswith(("best_", "avg_best_"))
        or key.endswith(("_dir", "_file"))
    )


def contents(files: Iterable[Path]) -> list[Any]:
    """A digest of each file; a large one is known by its size and time instead."""
    stats = {path: os.stat(path) for path in files}
    return [
        (stat.st_size, stat.st_mtime_ns)
        if stat.st_size > _HASHED_BYTES
        else hashlib.sha256(path.read_bytes()).hexdigest()
        for path, stat in stats.items()
    ]


def digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]

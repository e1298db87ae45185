"""Which exports a sweep wants, in groups that share their weights."""

from __future__ import annotations

import contextlib
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..errors import LoadError, ModelError, OptionError
from ..exports.flags import FormatFlags
from ..exports.manifest import Manifest
from ..exports.repository import is_whole, versions
from ..reader import checkpoints
from ..reader.flags import ReadFlags
from ..reader.run import Run, locate
from ..text.flags import TextFlags
from . import fingerprints, grid
from .discover import all_checkpoints
from .grid import Grid, Point, Weights


@dataclass(frozen=True)
class Target:
    base: Path  # BASE/<name>
    decoding: Mapping[str, Any]
    fingerprint: str

    @property
    def name(self) -> str:
        return self.base.name

    def current_version(self) -> Path | None:
        """The version that a server would take, if it is whole and made from these very inputs."""
        newest = list(versions(self.base).values())[-1:]
        with contextlib.suppress(LoadError):
            for version_dir in filter(is_whole, newest):
                if Manifest.read(version_dir).origin.sweep_fingerprint == self.fingerprint:
                    return version_dir
        return None


@dataclass(frozen=True)
class Plan:
    """A model that is read once, and the exports that are made of it."""

    run_name: str
    run: Run
    form: FormatFlags
    text_flags: TextFlags
    targets: Sequence[Target]


@dataclass(frozen=True)
class Planner:
    base: Path
    grid: Grid
    read_flags: ReadFlags
    text_flags: TextFlags

    def groups_of(self, folder: Path) -> tuple[list[list[Point]], list[Weights]]:
        """A run's combinations by their weights, and the averages that --ckpt=all passes over."""
        named = self.grid.lists.get("ckpt", [])
        found = (all_checkpoints(folder) or [grid.LATEST]) if grid.ALL in named else []
        expanded = [each for name in named for each in (found if name == grid.ALL else [name])]
        groups = _by_weights(self.grid.with_lists(ckpt=list(dict.fromkeys(expanded))))
        too_early = [w for w in groups if w.ckpt not in named and _is_too_early(folder, w)]
        if len(too_early) == len(groups):  # then planning them will say why
            too_early = []
        return [points for weights, points in groups.items() if weights not in too_early], too_early

    def of_run(self, run_name: str, folder: Path, points: Sequence[Point]) -> Plan:
        weights = points[0].weights
        flags = dataclasses.replace(
            self.read_flags, ckpt=weights.ckpt, average_last=weights.average_last
        )
        run = locate(folder, flags)
        if weights.ckpt and run.folder not in run.prefix.parents:
            raise ModelError(
                f"{folder} has no checkpoint {weights.ckpt}. In a sweep, --ckpt is relative to "
                "each run."
            )
        return self._plan(run_name, grid.stem_of(run_name), run, points)

    def of_ensemble(self, run_name: str, members: Sequence[Run]) -> list[Plan]:
        """Each member has its checkpoints already, so only formats and options are combined."""
        run = dataclasses.replace(members[0], members=members[1:])
        groups = _by_weights(self.grid.with_lists(ckpt=[], average_last=[]))
        return [self._plan(run_name, run_name, run, points) for points in groups.values()]

    def _plan(self, run_name: str, stem: str, run: Run, points: Sequence[Point]) -> Plan:
        form = points[0].weights.form
        shared = fingerprints.of_weights(run, form, self.text_flags)
        targets = [
            Target(
                self.base / grid.export_name(stem, point.label),
                point.decoding,
                fingerprints.digest([shared, point.decoding]),
            )
            for point in points
        ]
        home = run.folder.resolve()
        for target in targets:
            if target.base.resolve() in (home, *home.parents):
                raise OptionError(
                    f"its export would go into {target.base}, which holds the run itself. Give "
                    "the exports a folder of their own as --export_path."
                )
        return Plan(run_name, run, form, self.text_flags, targets)


def _by_weights(lists: Grid) -> dict[Weights, list[Point]]:
    groups: dict[Weights, list[Point]] = {}
    for point in lists.points():
        groups.setdefault(point.weights, []).append(point)
    return groups


def _is_too_early(folder: Path, weights: Weights) -> bool:
    """Whether it asks for an average of more checkpoints than come before it."""
    if not (weights.ckpt and weights.average_last):
        return False
    try:
        checkpoints.last_up_to(checkpoints.choose(folder, weights.ckpt), weights.average_last)
    except ModelError:
        return True
    return False

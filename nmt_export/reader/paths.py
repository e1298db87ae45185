"""Where a file recorded on another machine, or before a move, may be now."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable


def parts_of(recorded: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", recorded) if part not in ("", ".")]


def is_local(recorded: str) -> bool:
    """URIs and network shares found in a file are never opened."""
    return re.match(r"[A-Za-z][\w+.-]+://|[\\/]{2}", recorded) is None


def probe(path: Path) -> bool:
    """Whether this is a file, where a foreign path may be too long or off limits."""
    return os.path.isfile(path)


@dataclass(frozen=True)
class Surroundings:
    run: Path  # the training directory
    checkpoint_folder: Path
    recorded_out_dir: str

    def folders(self) -> list[Path]:
        near = (self.checkpoint_folder, self.run, self.run / "data")
        return list(dict.fromkeys((*near, self.run.parent, self.run.parent / "data")))

    def find(self, recorded_paths: Iterable[str]) -> list[Path]:
        """The distinct existing files that any of the recorded paths could mean."""
        found: dict[str, Path] = {}
        for recorded in recorded_paths:
            for place in filter(probe, self._places(recorded)):
                found.setdefault(os.path.realpath(place), place)
        return list(found.values())

    def _places(self, recorded: str) -> list[Path]:
        parts, out_dir = parts_of(recorded), parts_of(self.recorded_out_dir)
        if not parts:
            return []
        places = [folder / parts[-1] for folder in self.folders()]
        if is_local(recorded):
            as_written = recorded.replace("\\", "/")
            places += [base / as_written for base in (self.run, self.run.parent)]
            # A relative path starts from the trainer's working directory, as out_dir does.
            if os.path.abspath(self.recorded_out_dir) == str(self.run):
                places.append(Path(as_written))
        # The whole project may have moved: keep the file's place relative to out_dir.
        depth = "/_" * (parts + out_dir).count("..")
        relative = posixpath.relpath("/".join([depth, *parts]), "/".join([depth, *out_dir]) or "/")
        places.append(self.run / relative)
        return [Path(os.path.abspath(place)) for place in places]

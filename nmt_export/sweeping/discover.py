"""Find the training directories below a folder."""

from __future__ import annotations

import os
from pathlib import Path

from ..exports.repository import MODEL_FILE
from ..reader.checkpoints import is_side_folder


def find_runs(root: Path, skipped: Path) -> list[Path]:
    """Folders with hparams or a checkpoint, less a run's own best and averaged checkpoints."""
    runs: list[Path] = []
    seen = {os.path.realpath(skipped)} - {os.path.realpath(root)}
    for parent, folders, files in os.walk(root, followlinks=True):
        if os.path.realpath(parent) in seen or MODEL_FILE in files:
            folders.clear()
            continue
        seen.add(os.path.realpath(parent))
        is_run = "hparams" in files or any(name.endswith(".index") for name in files)
        runs += [Path(parent)] * is_run
        # Links come last, so that `latest -> run7` does not take that run's name.
        folders[:] = sorted(
            (
                name
                for name in folders
                if not (name.startswith(".") or (is_run and is_side_folder(Path(name))))
            ),
            key=lambda name: (os.path.islink(os.path.join(parent, name)), name),
        )
    return runs

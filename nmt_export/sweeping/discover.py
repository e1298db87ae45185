"""Find the training directories below a folder, and their checkpoints."""

from __future__ import annotations

import os
from pathlib import Path

from ..exports.repository import format_of
from ..reader import checkpoints, hparams


def find_runs(root: Path, skipped: Path) -> dict[str, Path]:
    """Folders with hparams or a checkpoint by name, less a run's best and averaged checkpoints."""
    runs = {}
    seen = {os.path.realpath(skipped)}
    for parent, folders, files in os.walk(root, followlinks=True):
        folder = Path(parent)
        if os.path.realpath(folder) in seen or format_of(folder):
            folders.clear()
            continue
        seen.add(os.path.realpath(folder))
        if hparams.file_in(folder) or any(file.endswith(".index") for file in files):
            name = root.name if folder == root else folder.relative_to(root).as_posix()
            runs[f"./{name}" if name in runs else name] = folder  # as in run/ and run/run/
            folders[:] = [name for name in folders if not checkpoints.is_side_folder(Path(name))]
        # Links come last, so that `latest -> run7` does not take that run's name.
        folders[:] = sorted(
            (name for name in folders if not name.startswith(".")),
            key=lambda name: (os.path.islink(os.path.join(parent, name)), name),
        )
    return runs


def all_checkpoints(folder: Path) -> list[str]:
    """As values of --ckpt: the run's own, and each side folder's if it is not among them."""
    own = checkpoints.in_folder(folder)
    steps = [checkpoints.step_of(prefix) for prefix in own]
    names = [
        str(step) if step is not None and steps.count(step) == 1 else prefix.name
        for prefix, step in zip(own, steps)
    ]
    for side in dict.fromkeys(prefix.parent for prefix in checkpoints.in_side_folders(folder)):
        is_averaged = side.name.startswith("avg_")
        if is_averaged or checkpoints.step_of(checkpoints.in_folder(side)[-1]) not in steps:
            names.append(side.name)
    return names

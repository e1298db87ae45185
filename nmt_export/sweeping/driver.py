"""A sweep from start to end: plan, export, evaluate, report."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from tqdm import tqdm

from ..errors import NmtExportError, OptionError, PublishError
from ..exports.manifest import Manifest
from ..flags import pick, reject_unknown
from ..reader.flags import READ_FLAGS, ReadFlags
from . import grid, reports, tasks
from .dev_set import DevSet
from .discover import find_runs
from .plan import Plan, Target, plan
from .results import SweepResult, Variant, rank
from .workers import Workers

log = logging.getLogger(__name__)

_READ_FLAGS = tuple(name for name in READ_FLAGS if name not in ("out_dir", "ckpt"))
_OWN_FLAGS = ("sweep_file", "inference_input_file", "inference_ref_file", "jobs", "dry_run")


def run_sweep(
    runs_dir: str | os.PathLike[str], export_path: str | os.PathLike[str], **flags: Any
) -> SweepResult:
    reject_unknown(flags, (*grid.GRID_FLAGS, *_READ_FLAGS, *_OWN_FLAGS))
    flags = {name: value for name, value in flags.items() if value is not None}
    points = grid.combinations(
        {**(grid.read_file(flags["sweep_file"]) if "sweep_file" in flags else {}), **flags}
    )
    jobs = flags.get("jobs", min(4, os.cpu_count() or 1))
    if not isinstance(jobs, int) or jobs < 1:
        raise OptionError(f"--jobs is {jobs!r}; pass a whole number from 1 on.")
    dev_files = [
        os.fspath(flags[name])
        for name in ("inference_input_file", "inference_ref_file")
        if name in flags
    ]
    if len(dev_files) == 1:
        raise OptionError("ranking needs both --inference_input_file and --inference_ref_file.")
    dev_set = DevSet(*dev_files) if dev_files else None

    root, base = (
        Path(os.path.abspath(os.path.expanduser(path))) for path in (runs_dir, export_path)
    )
    result = SweepResult(base)
    plans = _plans(
        root, pick(ReadFlags, {name: flags.get(name) for name in _READ_FLAGS}), points, result
    )
    pending = {target.base for each in plans for target in each.pending()}
    if flags.get("dry_run"):
        result.variants = list(_variants(plans, pending, dry_run=True))
        return result

    with contextlib.closing(Workers()) as workers:
        due = [each for each in plans if any(target.base in pending for target in each.targets)]
        _export(due, workers, jobs, result)
        result.variants = list(_variants(plans, pending, dry_run=False))
        if dev_set:
            result.variants = rank(result.variants, _evaluate(dev_set, workers, result))
    if result.variants:
        try:
            reports.write_all(result)
        except OSError as error:
            raise PublishError(f"cannot write the results to {base}: {error.strerror}.") from error
    return result


@contextlib.contextmanager
def _recording(result: SweepResult, name: str) -> Iterator[None]:
    try:
        yield
    except (NmtExportError, OSError) as error:
        result.failures[name] = "\n".join(filter(None, (result.failures.get(name), str(error))))


def _plans(
    root: Path, flags: ReadFlags, points: Mapping[str, Mapping[str, Any]], result: SweepResult
) -> list[Plan]:
    folders = find_runs(root, skipped=result.base)
    if not folders:
        raise OptionError(
            f"there is no training directory (with hparams or a checkpoint) in or below {root}."
        )
    if result.base == root:
        raise OptionError(
            "--export_path is the runs directory itself. Give the exports a folder of their own."
        )
    by_checkpoint: dict[str, dict[str, Any]] = {}
    for label, point in points.items():
        by_checkpoint.setdefault(str(point.get("ckpt", grid.LATEST)), {})[label] = point
    plans = []
    for folder in folders:
        name = root.name if folder == root else folder.relative_to(root).as_posix()
        for ckpt, group in by_checkpoint.items():
            with _recording(result, name):
                chosen = dataclasses.replace(flags, ckpt=None if ckpt == grid.LATEST else ckpt)
                plans.append(plan(folder, name, chosen, group, result.base))
    return plans


def _export(plans: Sequence[Plan], workers: Workers, jobs: int, result: SweepResult) -> None:
    with ThreadPoolExecutor(jobs) as threads:
        futures = {threads.submit(workers.call, tasks.export_pending, each): each for each in plans}
        try:
            for future in tqdm(
                as_completed(futures), "exporting", len(futures), unit="run", disable=None
            ):
                with _recording(result, futures[future].run_name):
                    failures, notes = future.result()
                    result.failures.update(failures)
                    for note in notes:
                        log.warning("%s: %s", futures[future].run_name, note)
        except BaseException:
            for future in futures:
                future.cancel()
            workers.close()
            raise


def _evaluate(dev_set: DevSet, workers: Workers, result: SweepResult) -> dict[str, dict[str, Any]]:
    """One at a time and after all exports, so that nothing of ours disturbs the timing."""
    evaluations = {}
    for variant in tqdm(result.variants, "scoring", unit="export", disable=None):
        assert variant.version_dir
        with _recording(result, variant.name):
            evaluations[variant.name] = dev_set.evaluate(variant.version_dir, workers)
    return evaluations


def _variants(plans: Sequence[Plan], pending: set[Path], dry_run: bool) -> Iterator[Variant]:
    for each in plans:
        for target in each.targets:
            version_dir = target.current_version()
            if version_dir or dry_run:
                state = (
                    "up to date"
                    if target.base not in pending
                    else "to export"
                    if dry_run
                    else "exported"
                )
                settings = _settings(each, target, None if dry_run else version_dir)
                yield Variant(target.base.name, each.run_name, state, version_dir, settings)


def _settings(each: Plan, target: Target, version_dir: Path | None) -> dict[str, Any]:
    if version_dir is None:
        return dict(target.flags)
    options = dataclasses.asdict(Manifest.read(version_dir).options)
    return {**options, "checkpoint": each.run.checkpoint_name, **each.settings, **options}

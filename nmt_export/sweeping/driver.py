"""A sweep from start to end: plan, export, score, time, report."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from tqdm import tqdm

from ..errors import ModelError, OptionError, PublishError, listing
from ..exports.manifest import Manifest
from ..exports.opened import usable_cores
from ..flags import flags_of, pick, reject_unknown
from ..reader.flags import READ_FLAGS, ReadFlags
from ..reader.hparams import read_named
from ..reader.paths import is_local
from ..reader.run import Run
from ..runtime.quality import OutputForm, Quality
from ..runtime.quality_flags import QualityFlags
from ..text.flags import TextFlags
from . import comparisons, exporting, grid, ranking, reports, settings
from .dev_set import DevSet
from .discover import find_runs
from .flags import NOT_FOR_SWEEPS, SweepFlags
from .journal import Journal
from .measuring import Bench
from .plan import Plan, Planner
from .results import Scoring, SweepResult, Variant
from .workers import Workers

MAX_DEFAULT_JOBS = 4

_READ_FLAGS = [name for name in READ_FLAGS if name not in (*NOT_FOR_SWEEPS, *grid.CHECKPOINT_AXES)]
_OTHER_FLAGS = [*flags_of(TextFlags), *flags_of(QualityFlags), *flags_of(SweepFlags)]


def run_sweep(
    runs_dir: str | os.PathLike[str], export_path: str | os.PathLike[str], **flags: Any
) -> SweepResult:
    reject_unknown(flags, (*grid.AXES, *_READ_FLAGS, *_OTHER_FLAGS))
    if not is_local(os.fspath(export_path)):
        raise OptionError(f"{export_path} is remote. Sweep to this machine, then copy the exports.")
    root, base = (Path(os.path.abspath(os.path.expanduser(p))) for p in (runs_dir, export_path))
    given = {name: value for name, value in flags.items() if value is not None}
    return _Sweep(root, base, given).run()


class _Sweep:
    def __init__(self, root: Path, base: Path, flags: Mapping[str, Any]) -> None:
        """Refuses whatever it can before any work is done."""
        self._flags = own = pick(SweepFlags, flags)
        self._planner = Planner(
            base,
            grid.Grid.of(flags, own.sweep_file),
            pick(ReadFlags, {name: flags.get(name) for name in _READ_FLAGS}),
            pick(TextFlags, flags),
        )
        self._tokenizer = pick(QualityFlags, flags).bleu_tokenizer
        Quality(OutputForm(), self._tokenizer)  # sacrebleu may lack what the tokenizer needs
        self._dev_set = None
        if own.inference_input_file and own.inference_ref_file:
            self._dev_set = DevSet.read(own.inference_input_file, own.inference_ref_file)
        for name in ("ensemble_top", "bleu_tokenizer"):
            if name in flags and not self._dev_set:
                raise OptionError(
                    f"--{name} needs a dev set. Pass --inference_input_file and "
                    "--inference_ref_file."
                )
        self._folders = _runs_below(root, base)
        self._check_ensemble()
        _check_named_files(flags)
        reports.earlier_files(base)

        self._result = SweepResult(base)
        self._journal, self._workers = Journal(self._result), Workers()
        self._runs: dict[str, Run] = {}  # by the variants' names

    def _check_ensemble(self) -> None:
        count = self._flags.ensemble_top
        if count and self._planner.read_flags.ensemble:
            raise OptionError("pass --ensemble or --ensemble_top, not both.")
        if count and count > len(self._folders):
            raise OptionError(
                f"--ensemble_top={count} needs {count} runs, but there is only "
                f"{listing(self._folders)}."
            )

    def run(self) -> SweepResult:
        result = self._result
        with self._journal.listening(), contextlib.closing(self._workers):
            plans = self._plans()
            if self._flags.dry_run:
                result.variants = [variant for plan in plans for variant in _intended(plan)]
                if self._flags.ensemble_top:
                    self._journal.note("the ensemble is added once the runs are ranked.")
                return result
            result.variants = self._export(plans)
            if self._dev_set:
                self._measure(self._dev_set)
        result.date = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        try:
            reports.write_all(result)
        except OSError as error:
            raise PublishError(
                f"cannot write the results to {result.base}: {error.strerror}. Free some space, "
                "or pass a folder that you can write to as --export_path."
            ) from error
        return result

    def _plans(self) -> list[Plan]:
        skipped = self._planner.grid.skipped()
        if skipped:
            self._journal.note(skipped)
        plans = []
        for name, folder in self._folders.items():
            with self._journal.failures_of(name):
                groups, too_early = self._planner.groups_of(folder)
                if too_early:
                    averages = dict.fromkeys(f"{w.average_last} up to {w.ckpt}" for w in too_early)
                    message = f"too few checkpoints to average {listing(averages)}; skipping those."
                    self._journal.about(name)(message, logging.INFO)
                for points in groups:
                    with self._journal.failures_of(name):
                        plans.append(self._planner.of_run(name, folder, points))
        return plans

    def _export(self, plans: Sequence[Plan]) -> list[Variant]:
        def export(plan: Plan) -> exporting.Outcome:
            notify = self._journal.about(plan.run_name)
            return self._workers.call(notify, exporting.bring_up_to_date, plan)

        variants: list[Variant] = []
        jobs = self._flags.jobs or min(MAX_DEFAULT_JOBS, usable_cores())
        with ThreadPoolExecutor(jobs) as threads:
            futures = [threads.submit(export, plan) for plan in plans]
            try:
                for plan, future in zip(
                    tqdm(plans, "exporting", unit="model", disable=None), futures
                ):
                    with self._journal.failures_of(plan.run_name):
                        variants += self._variants(plan, future.result())
            except BaseException:
                for future in futures:
                    future.cancel()
                self._workers.close()
                raise
        return variants

    def _variants(self, plan: Plan, outcome: exporting.Outcome) -> Iterator[Variant]:
        for name in (target.name for target in plan.targets):
            if name in outcome.failures:
                self._journal.fail(name, outcome.failures[name])
                continue
            version_dir = outcome.kept.get(name) or outcome.exported[name]
            files = [path for path in version_dir.rglob("*") if path.is_file()]
            members = [plan.run, *plan.run.members] if plan.run.members else []
            self._runs[name] = plan.run
            yield Variant(
                name,
                plan.run_name,
                "up to date" if name in outcome.kept else "exported",
                version_dir,
                settings.of_export(Manifest.read(version_dir), plan.form, outcome.hparams),
                size_mb=sum(path.stat().st_size for path in files) / 1e6,
                members=[_described(member) for member in members],
            )

    def _measure(self, dev_set: DevSet) -> None:
        result = self._result
        bench = Bench(dev_set, self._tokenizer, self._workers, self._journal)
        bench.score(result.variants)
        if self._flags.ensemble_top:
            name = f"{grid.ENSEMBLE_RUN}{self._flags.ensemble_top}"
            with self._journal.failures_of(name):
                members = self._best_runs(bench, self._flags.ensemble_top)
                ensembles = self._export(self._planner.of_ensemble(name, members))
                result.variants += ensembles
                bench.score(ensembles)
        bench.time(result.variants)  # last, so that nothing of ours disturbs it
        bench.raise_doubts()

        evaluations = bench.evaluations
        result.variants = ranking.rank(result.variants, evaluations)
        result.advice = ranking.advise(result.variants)
        if result.advice:
            names = [result.advice.name, *(v.name for v in result.variants if v.speeds)]
            outputs = {name: evaluations[name].outputs for name in names}
            result.examples = comparisons.examples(dev_set, outputs)
            result.scoring = Scoring(
                str(self._flags.inference_input_file),
                str(self._flags.inference_ref_file),
                len(dev_set.sources),
                evaluations[result.advice.name].signature,
            )

    def _best_runs(self, bench: Bench, count: int) -> list[Run]:
        """Each with the checkpoint or average that scored best."""
        scored = [variant for variant in self._result.variants if variant.name in bench.evaluations]
        best: dict[str, Run] = {}
        for variant in sorted(scored, key=lambda variant: -bench.evaluations[variant.name].bleu):
            best.setdefault(variant.run, self._runs[variant.name])
        if len(best) < count:
            raise ModelError(f"it needs {count} runs, but only {len(best)} could be scored.")
        return list(best.values())[:count]


def _check_named_files(flags: Mapping[str, Any]) -> None:
    """A slip that would fail every run should not cost the last sweep's results."""
    for name in ("spm_model", "bpe_codes", "recase_from"):
        if name in flags and not os.path.isfile(os.path.expanduser(flags[name])):
            raise OptionError(f"--{name}={flags[name]} is not a file. Check the path.")
    if "hparams_path" in flags:
        read_named(os.fspath(flags["hparams_path"]))


def _runs_below(root: Path, base: Path) -> dict[str, Path]:
    if os.path.realpath(base) == os.path.realpath(root):
        raise OptionError(
            "--export_path is the runs directory itself. Give the exports a folder of their own."
        )
    folders = find_runs(root, skipped=base)
    if not folders:
        raise OptionError(
            f"there is no training directory (with hparams or a checkpoint) in or below {root}."
        )
    return folders


def _intended(plan: Plan) -> Iterator[Variant]:
    """For a dry run, which loads nothing."""
    chosen = {"checkpoint": plan.run.checkpoint_name, "average_last": len(plan.run.prefixes)}
    for target in plan.targets:
        version_dir = target.current_version()
        flags = {**chosen, **dataclasses.asdict(plan.form), **target.decoding}
        state = "up to date" if version_dir else "to export"
        yield Variant(target.name, plan.run_name, state, version_dir, flags)


def _described(run: Run) -> str:
    average = f"mean of {len(run.prefixes)} up to " if run.averaged_names else ""
    return f"{run.folder.name} ({average}{run.checkpoint_name})"

"""In a worker: bring one plan's exports up to date."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

from ..errors import NmtExportError, VerificationError
from ..exports.repository import damage, versions
from ..exports.versions import Destination
from ..reader.hparams import Hparams
from ..runtime.local import LocalTranslator
from .plan import Plan, Target

if TYPE_CHECKING:
    from ..exports.prepared import Prepared

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """By the exports' names."""

    hparams: Hparams  # those that the weights fit, and that an export therefore uses
    kept: dict[str, Path] = field(default_factory=dict)
    exported: dict[str, Path] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def bring_up_to_date(plan: Plan) -> Outcome:
    from ..reader.bundle import open_bundle

    with open_bundle(plan.run.prefix) as bundle:
        outcome = Outcome(plan.run.hparams(bundle.shapes))
    for target in plan.targets:
        version_dir = _working_version(target)
        if version_dir:
            outcome.kept[target.name] = version_dir
    pending = [target for target in plan.targets if target.name not in outcome.kept]
    if pending:
        _export(plan, pending, outcome)
    return outcome


def _working_version(target: Target) -> Path | None:
    version_dir = target.current_version()
    if version_dir is None:
        for newest in filter(damage, list(versions(target.base).values())[-1:]):
            log.warning("exporting %s again, since %s.", newest, damage(newest))
        return None
    try:
        with LocalTranslator(version_dir) as translator:
            translator.translate(["a"], best_only=True)
    except NmtExportError as error:
        log.warning("exporting %s again: %s", target.name, error)
        return None
    return version_dir


def _export(plan: Plan, pending: Sequence[Target], outcome: Outcome) -> None:
    from ..exports.preparing import prepare

    try:
        prepared = prepare(plan.run, form=plan.form, text_flags=plan.text_flags)
    except NmtExportError as error:
        if not outcome.kept:
            raise
        outcome.failures.update({target.name: str(error) for target in pending})
        return
    with contextlib.closing(prepared):
        for target in pending:
            try:
                outcome.exported[target.name] = _publish(
                    prepared, target, outcome, is_last=target is pending[-1]
                )
            except NmtExportError as error:
                outcome.failures[target.name] = str(error)


def _publish(prepared: Prepared, target: Target, outcome: Outcome, is_last: bool) -> Path:
    def publish(same_weights: Path | None, last: bool) -> Path:
        decoding = prepared.decoding(dict(target.decoding))
        return prepared.publish(
            Destination(target.base),
            decoding,
            same_weights,
            last,
            sweep_fingerprint=target.fingerprint,
        )

    if outcome.kept and not outcome.exported:
        # An earlier sweep's weights may load and yet have been changed.
        with contextlib.suppress(VerificationError):
            return publish(next(iter(outcome.kept.values())), last=False)
    return publish(next(iter(outcome.exported.values()), None), is_last)

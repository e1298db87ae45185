"""What a worker process does."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import Any, Sequence

from ..errors import NmtExportError
from .plan import FINGERPRINT, Plan


def export_pending(plan: Plan) -> dict[str, str]:
    """Read the weights once and publish each pending target. Returns the failures by name."""
    from ..exports.exporter import prepare
    from ..exports.versions import Destination

    failures = {}
    same_weights = next(filter(None, (target.current_version() for target in plan.targets)), None)
    with contextlib.closing(prepare(plan.run)) as prepared:
        pending = plan.pending()
        for target in pending:
            try:
                decoding = prepared.decoding(dict(target.flags))
                origin = {FINGERPRINT: target.fingerprint}
                same_weights = prepared.publish(
                    Destination(target.base),
                    decoding,
                    same_weights,
                    target is pending[-1],
                    **origin,
                )
            except NmtExportError as error:
                failures[target.base.name] = str(error)
    return failures


def evaluate(
    version_dir: Path, sources: Sequence[str], references: Sequence[str]
) -> dict[str, Any]:
    from ..runtime.local import LocalTranslator
    from ..runtime.quality import OutputForm, Quality

    with LocalTranslator(version_dir) as translator:
        translator.translate(sources[:8])  # the first call prepares the graph
        began = time.perf_counter()
        outputs = [result.text for result in translator.translate(sources)]
        seconds = time.perf_counter() - began
    quality = Quality(OutputForm.of(translator.manifest))
    statistics = quality.add(outputs, references).tolist()
    return {
        "bleu": quality.bleu,
        "chrf": quality.chrf,
        "sentences_per_second": len(sources) / seconds,
        "unknown_share": translator.unknown_tokens / max(1, translator.source_tokens),
        "bleu_statistics": statistics,
    }

"""Score exports on a dev set, remembering each result beside its export."""

from __future__ import annotations

import contextlib
import json
import logging
from pathlib import Path
from typing import Any

from ..errors import OptionError
from ..exports.manifest import Manifest
from ..text.files import read_lines, replacing
from . import tasks
from .plan import digest
from .workers import Workers

log = logging.getLogger(__name__)

CACHE_FILE = "evaluation.json"


class DevSet:
    def __init__(self, source_file: str, reference_file: str) -> None:
        self.sources, self.references = _read(source_file), _read(reference_file)
        if len(self.sources) != len(self.references) or not self.sources:
            raise OptionError(
                f"{source_file} has {len(self.sources)} lines and {reference_file} has "
                f"{len(self.references)}. Pass a source and its reference, line for line."
            )
        self._digest = digest([self.sources, self.references])

    def evaluate(self, version_dir: Path, workers: Workers) -> dict[str, Any]:
        manifest, cache = Manifest.read(version_dir), version_dir.parent / CACHE_FILE
        key, evaluation = digest([self._digest, vars(manifest.origin)]), None
        with contextlib.suppress(OSError, ValueError, KeyError):
            evaluation = json.loads(cache.read_text("utf-8"))[key]
        if evaluation is None:
            evaluation, _ = workers.call(tasks.evaluate, version_dir, self.sources, self.references)
            with replacing(cache) as file:
                json.dump({key: evaluation}, file)
        if evaluation["unknown_share"] > 0.5:
            name = version_dir.parent.name
            log.warning(
                "most dev tokens are unknown to %s. It takes %s.", name, manifest.input_form()
            )
        return evaluation


def _read(path: str) -> list[str]:
    try:
        lines = list(read_lines(path))
    except OSError as error:
        raise OptionError(f"cannot read {path}: {error.strerror}.") from error
    while lines and not lines[-1].strip():
        lines.pop()
    return lines

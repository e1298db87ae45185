"""Digests of all that an export is made from, taken without reading its weights."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import os
from pathlib import Path
from typing import Any, Iterable

from ..errors import ModelError
from ..exports.flags import FormatFlags
from ..reader.hparams import Hparams, read_named
from ..reader.run import Run
from ..reader.sides import Sides
from ..text.flags import TextFlags
from ..text.parallel_corpus import corpus_files
from ..version import __version__
from .settings import without_bookkeeping

_HASHED_BYTES = 32 << 20


def digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def of_weights(run: Run, form: FormatFlags, text_flags: TextFlags) -> str:
    files = [Path(text_flags.recase_from).expanduser()] if text_flags.recase_from else []
    if form.shortlist_prefix:
        sides = Sides(run, _possible_hparams(run)[0])
        files += corpus_files(form.shortlist_prefix, [sides.language("src"), sides.language("tgt")])
    runs = [_facts_of(member) for member in (run, *run.members)]
    flags = [dataclasses.asdict(form), dataclasses.asdict(text_flags)]
    return digest([__version__, runs, flags, _contents(files)])


def _facts_of(run: Run) -> list[Any]:
    possible = _possible_hparams(run)
    files = [Path(f"{prefix}.index") for prefix in run.prefixes]  # has each variable's checksum
    files += [
        Path(name).expanduser() for name in (run.flags.spm_model, run.flags.bpe_codes) if name
    ]
    for hparams in possible:
        for kind in ("vocab", "embed"):
            files += [
                *Sides(run, hparams).files(kind, "src"),
                *Sides(run, hparams).files(kind, "tgt"),
            ]
    settings = [without_bookkeeping(hparams) for hparams in possible]
    return [run.checkpoint_name, dataclasses.asdict(run.flags), settings, _contents(files)]


def _possible_hparams(run: Run) -> list[Hparams]:
    """Only the weights can tell whether the saved file or --hparams_path wins, so both count."""
    if not run.flags.hparams_path:
        return [run.hparams({})]
    possible = [run.hparams({})]
    with contextlib.suppress(ModelError):
        unnamed = dataclasses.replace(run, flags=dataclasses.replace(run.flags, hparams_path=None))
        possible.insert(0, {**read_named(run.flags.hparams_path), **unnamed.hparams({})})
    return possible


def _contents(files: Iterable[Path]) -> list[Any]:
    """A digest of each file; a large one is known by its size and time instead."""
    return [
        stamp(path)
        if path.stat().st_size > _HASHED_BYTES
        else hashlib.sha256(path.read_bytes()).hexdigest()
        for path in dict.fromkeys(files)
    ]


def stamp(path: Path) -> tuple[int, int]:
    found = os.stat(path)
    return found.st_size, found.st_mtime_ns

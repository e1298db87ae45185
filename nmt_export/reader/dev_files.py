"""A run's dev and test sets, and the translations of them that the trainer left."""

from __future__ import annotations

import itertools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

from ..errors import OptionError
from ..text.files import read_lines
from .checkpoints import step_of
from .hparams import Hparams
from .paths import parts_of
from .run import Run

log = logging.getLogger(__name__)

# nmt-chatbot and NVIDIA's GNMT put the step in the name.
_OUTPUTS = (
    ("dev", "output_dev"),
    ("test", "output_test"),
    ("dev", "output_dev_{}"),
    ("test", "newstest2014_out_{}.tok.de"),
)


@dataclass(frozen=True)
class DevFiles:
    """Tokenized and segmented as in training."""

    source: Path
    reference: Path | None


@dataclass(frozen=True)
class TrainerOutput:
    """Lines at the same index belong together."""

    path: Path
    source_path: Path
    outputs: Sequence[str]  # subwords joined
    sources: Sequence[str]
    references: Sequence[str]  # empty if there are none


def dev_pair(run: Run, hparams: Hparams) -> DevFiles | None:
    """The dev set, or else the test set; one that has its reference is preferred."""
    found = [*_pairs(run, hparams, "dev"), *_pairs(run, hparams, "test")]
    return min(found, key=lambda files: files.reference is None, default=None)


def _pairs(run: Run, hparams: Hparams, kind: str) -> Iterator[DevFiles]:
    prefix, src, tgt = (hparams.get(key) for key in (f"{kind}_prefix", "src", "tgt"))
    if not (prefix and src):
        return
    # A file in a folder of the recorded name is likelier to be meant than a mere namesake.
    folder = parts_of(prefix)[-2:-1]
    found = run.find(hparams, [f"{prefix}.{src}"])
    for source in sorted(found, key=lambda path: [path.parent.name] != folder):
        stem = source.name[: source.name.rindex(f".{src}")]
        references = [source.with_name(f"{stem}.{tgt}{suffix}") for suffix in ("", ".gz")]
        yield DevFiles(source, next(filter(Path.is_file, references), None))


def trainer_outputs(run: Run, hparams: Hparams) -> Iterator[TrainerOutput]:
    """Each output in the checkpoint's own run, with each file that may have been its source."""
    for kind, pattern in _OUTPUTS:
        written = sorted(run.home.glob(pattern.format("[0-9]*")), key=lambda p: (len(p.name), p))
        if not written:
            continue
        own = run.home / pattern.format(step_of(run.prefix))
        path = own if own in written else written[-1]
        outputs = _lines(path)
        if not outputs:  # the trainer is just writing it, or never did
            continue
        matched = False
        for files in _pairs(run, hparams, kind):
            sources = _lines(files.source)
            if len(sources) == len(outputs):
                matched = True
                references = _lines(files.reference) if files.reference else []
                aligned = references if len(references) == len(sources) else []
                yield TrainerOutput(path, files.source, outputs, sources, aligned)
        if not matched:
            wanted = f"{hparams.get(f'{kind}_prefix')}.{hparams.get('src')}"
            log.info("not checked against %s: found no %s with as many lines.", path.name, wanted)


def training_pairs(run: Run, hparams: Hparams, most: int) -> list[tuple[str, str]]:
    """The first sources and targets of the training set, if it can be found."""
    for files in _pairs(run, hparams, "train"):
        if files.reference:
            return list(zip(_lines(files.source, most), _lines(files.reference, most)))
    return []


def _lines(path: Path, most: int | None = None) -> list[str]:
    """An export does not need these files, so one that cannot be read only earns a note."""
    try:
        return list(itertools.islice(read_lines(path), most))
    except (OptionError, OSError) as error:
        log.warning("passed over in checking the export: %s", error)
        return []

"""Test an export against the translations that the trainer left in its run.

A vocabulary in another order, or the wrong GNMT layout, fits every shape. But a model that is
read rightly, however little it was trained, is about as surprised by real translations as by its
own samples. One that is read wrongly is far more surprised.
"""

from __future__ import annotations

import contextlib
import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Sequence

import numpy as np

from ..errors import ModelError
from ..options import Decoding
from ..reader.dev_files import TrainerOutput, trainer_outputs, training_pairs
from ..reader.hparams import Hparams
from ..reader.read import Reading, recorded_decoding
from ..reader.run import Run
from ..text.joining import join_subwords
from ..text.subwords import SPACE_MARK
from ..text.vocabularies import Text
from . import contract
from .manifest import Manifest
from .opened import OpenExport, open_export

log = logging.getLogger(__name__)

SAMPLE_LINES = 20
_LONGEST = 25  # source tokens; longer lines take longer and tell no more
_STEPS = 60
_SURPRISING = -3.0  # a token's log-probability
# How much larger the share of surprising tokens may be than in the model's own samples.
_DOUBTFUL_EXCESS, _REFUSED_EXCESS = 0.15, 0.25
_REFUSED_SHARE = 0.45  # an overfitted model is sure of its samples, yet stays below this

_CAUSES = (
    "a vocabulary of the right size in another order (name the one from training with "
    "--vocab_prefix), the wrong --gnmt_layout, or dev files that changed after training"
)


@dataclass(frozen=True)
class Finding:
    sample: TrainerOutput
    agreeing: int
    # Shares of surprising tokens; 0 where there was no need or no way to score.
    share: float = 0.0
    own_share: float = 0.0

    @property
    def excess(self) -> float:
        return self.share - self.own_share

    @property
    def is_plain(self) -> bool:
        surprised = self.excess >= _REFUSED_EXCESS and self.share >= _REFUSED_SHARE
        return surprised and _is_evidence(self.sample)

    def __str__(self) -> str:
        return f"{self.agreeing} of {len(self.sample.outputs)} lines of {self.sample.path.name}"


@dataclass
class DevCheck:
    samples: Sequence[TrainerOutput]
    training: Sequence[tuple[str, str]]
    text: Text
    decoding: Decoding  # as the trainer decoded them
    _verdict: str | ModelError | None = None

    @classmethod
    def of(cls, run: Run, reading: Reading) -> DevCheck | None:
        """None if the run left nothing to check against, or the check is turned off."""
        if run.flags.skip_dev_check or reading.hparams.get("language_model"):
            return None
        found = map(_sampled, trainer_outputs(run, reading.hparams))
        samples = [sample for sample in found if sample.sources]
        if not samples:
            return None
        pairs = training_pairs(run, reading.hparams, most=10 * SAMPLE_LINES)
        training = [pair for pair in pairs if 0 < len(pair[0].split()) <= _LONGEST][:SAMPLE_LINES]
        return cls(samples, training, reading.text, _as_trained(reading.hparams))

    def apply(self, version_dir: Path) -> None:
        """Check a staged version and note the result in its manifest. A run is checked once."""
        if self._verdict is None:
            with contextlib.closing(open_export(version_dir)) as export:
                try:
                    self._verdict = self._agreement(export)
                except ModelError as refusal:
                    self._verdict = refusal
        if isinstance(self._verdict, ModelError):
            raise self._verdict
        manifest = Manifest.read(version_dir)
        origin = dataclasses.replace(manifest.origin, dev_check=self._verdict)
        dataclasses.replace(manifest, origin=origin).write(version_dir)

    def _agreement(self, export: OpenExport) -> str:
        """How many lines agree, in words. Raises if the model plainly wrote none of the outputs."""
        findings = []
        for sample in self.samples:
            findings.append(self._finding(export, sample))
            if findings[-1].excess < _DOUBTFUL_EXCESS:
                return str(findings[-1])
        best = min(findings, key=lambda finding: finding.excess)
        doubt = (
            f"the model finds {best.sample.path} unlikely as a translation of "
            f"{best.sample.source_path}, and reproduces {best}."
        )
        if best.is_plain:
            raise ModelError(
                f"{doubt} Nothing was published. The likely causes are {_CAUSES}. "
                "For the last, pass --skip_dev_check."
            )
        log.warning("%s Check its translations: the cause may be %s.", doubt, _CAUSES)
        return str(best)

    def _finding(self, export: OpenExport, sample: TrainerOutput) -> Finding:
        is_fork = export.manifest.model.model_creator  # whose search is fixed, and cannot score
        inputs = self._inputs(export, sample.sources)
        fixed = dataclasses.replace(export.manifest.options, raw_text=False, split_sentences=False)
        decoding = fixed if is_fork else self.decoding
        ours = export.call(contract.DEFAULT_SIGNATURE, inputs, ["seq_output"], decoding, True)
        pairs = zip(ours["seq_output"], sample.outputs)
        agreeing = sum(one.split() == other.split() for one, other in pairs)
        if is_fork or agreeing > len(sample.sources) / 2:
            return Finding(sample, agreeing)

        sampling = Decoding(tgt_max_len_infer=_STEPS).updated(infer_mode="sample", random_seed=1)
        drawn = export.call(contract.DEFAULT_SIGNATURE, inputs, ["tokens", "lengths"], sampling)
        own = [" ".join(t[0][: n[0]]) for t, n in zip(drawn["tokens"], drawn["lengths"])]
        # The reference vouches for a model whose output_dev is from early in training, and the
        # training set for one that has since overfitted.
        real = [
            list(zip(sample.sources, _segmented(sample.outputs, self.text))),
            list(zip(sample.sources, sample.references)),
            self.training,
        ]
        share = min(self._surprising_share(export, given) for given in real if given)
        own_share = self._surprising_share(export, list(zip(sample.sources, own)))
        return Finding(sample, agreeing, share, own_share)

    def _surprising_share(self, export: OpenExport, pairs: Sequence[tuple[str, str]]) -> float:
        """Not a mean log-probability, which a few confident errors would decide."""
        inputs = self._inputs(export, [source for source, _ in pairs])
        inputs[contract.TARGET_TOKENS] = [" ".join(target.split()[:_STEPS]) for _, target in pairs]
        scored = export.call("score_tokens", inputs, ["token_log_probs", "lengths"], Decoding())
        rows = zip(scored["token_log_probs"], scored["lengths"])
        log_probs = np.concatenate([row[: length + 1] for row, length in rows])
        return float(np.mean(log_probs < _SURPRISING))

    def _inputs(self, export: OpenExport, sources: Sequence[str]) -> dict[str, list[str]]:
        """Pieces are joined for an export that will segment them again."""
        embedded, delimiter = export.manifest.model.embedded_subwords, self.text.bpe_delimiter
        return {contract.INPUT: [join_subwords(line, embedded, delimiter) for line in sources]}


def _is_evidence(sample: TrainerOutput) -> bool:
    """Output from the start of training is unlikely too, but its length ignores the source's."""
    if sample.references:
        return True
    lengths = np.array([[len(line) for line in side] for side in (sample.sources, sample.outputs)])
    return bool(lengths.std(axis=1).all() and np.corrcoef(lengths)[0, 1] > 0.6)


def _sampled(whole: TrainerOutput) -> TrainerOutput:
    """Lines spread over the file, short ones if there are enough."""
    sizes = [len(line.split()) for line in whole.sources]
    by_size = sorted((row for row, size in enumerate(sizes) if size), key=sizes.__getitem__)
    short = sum(sizes[row] <= _LONGEST for row in by_size)
    usable = sorted(by_size[: max(short, SAMPLE_LINES)])
    rows = usable[:: max(1, len(usable) // SAMPLE_LINES)][:SAMPLE_LINES]

    def take(lines: Sequence[str]) -> list[str]:
        return [lines[row] for row in rows] if lines else []

    return dataclasses.replace(
        whole,
        outputs=take(whole.outputs),
        sources=take(whole.sources),
        references=take(whole.references),
    )


def _as_trained(hparams: Hparams) -> Decoding:
    """Unlike an export, the trainer is greedy unless infer_mode, where it has one, says not."""
    searches = hparams.get("infer_mode", "beam_search") == "beam_search"
    recorded = recorded_decoding(hparams, {})
    width = recorded.beam_width if searches and hparams.get("beam_width") else 0
    return recorded.updated(beam_width=width)


def _segmented(lines: Iterable[str], text: Text) -> list[str]:
    """Joined output as target tokens again, taking the longest known piece each time."""
    if not text.subword_option:
        return list(lines)
    known = set(text.target_vocabulary)
    is_bpe = text.subword_option == "bpe"

    def pieces(word: str) -> Iterator[str]:
        rest = word if is_bpe else SPACE_MARK + word
        while rest:
            for size in range(len(rest), 0, -1):
                piece = rest[:size] + (text.bpe_delimiter if is_bpe and rest[size:] else "")
                if piece in known:
                    break
            yield piece
            rest = rest[size:]

    return [" ".join(piece for word in line.split() for piece in pieces(word)) for line in lines]

"""The whole export: read, build, stage, verify, publish."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from ..backends.tensorflow import server_files
from ..backends.tensorflow.build import build
from ..backends.tensorflow.compat import reads_as_pattern, tf
from ..backends.tensorflow.draft import Draft
from ..backends.tensorflow.servable import cause_of
from ..backends.tensorflow.verify import expect, probe_sentences, verify
from ..errors import OptionError, PublishError
from ..flags import pick, reject_unknown
from ..options import DECODING_FLAGS, Decoding
from ..reader import checkpoints
from ..reader.ensemble import read_models
from ..reader.flags import READ_FLAGS, ReadFlags
from ..reader.hparams import Hparams
from ..reader.paths import is_local
from ..reader.read import Reading, recorded_decoding
from ..reader.run import Run, locate
from ..text.flags import TextFlags
from ..version import __version__
from .dev_check import DevCheck
from .flags import FormatFlags
from .manifest import Manifest, ModelFacts, Origin, SignatureKeys
from .versions import Destination

log = logging.getLogger(__name__)

DESTINATION_FLAGS = ("version_number", "on_conflict", "keep_versions")


def export(model: Any, export_path: str | os.PathLike[str] | None, flags: dict[str, Any]) -> Path:
    extras = ("model_creator", "num_translations_per_input")
    reject_unknown(flags, (*READ_FLAGS, *DECODING_FLAGS, *DESTINATION_FLAGS, *extras))
    flags = {name: value for name, value in flags.items() if value is not None}
    decoding_flags = {name: flags[name] for name in DECODING_FLAGS if name in flags}
    Decoding().updated(**decoding_flags)  # a bad flag is refused before any reading
    run = locate(model, pick(ReadFlags, flags))
    if export_path and not is_local(os.fspath(export_path)):
        raise OptionError(
            f"{export_path} is remote. Export to this machine, then copy the version."
        )
    base = Path(export_path).expanduser() if export_path else run.folder / "export"
    destination = Destination(
        base, **{name: flags[name] for name in DESTINATION_FLAGS if name in flags}
    )
    with _explained(destination):
        destination.clear_leftovers()
        destination.target()

    with contextlib.closing(prepare(run, flags.get("model_creator"), decoding_flags)) as prepared:
        decoding = prepared.decoding(decoding_flags)
        if flags.get("num_translations_per_input", 1) > decoding.beam_width:
            raise OptionError(
                f"an export returns its {decoding.beam_width} beams. For more translations pass "
                f"--beam_width={flags['num_translations_per_input']}."
            )
        version_dir = prepared.publish(destination, decoding, last=True)
    _note_choices(run, version_dir)
    return version_dir


@dataclass(frozen=True)
class Prepared:
    """A model that has been read and built once, and can be published with any options."""

    draft: Draft
    hparams: Hparams
    model: ModelFacts
    origin: Origin
    probes: Sequence[str]
    dev_check: DevCheck | None

    def decoding(self, flags: dict[str, Any]) -> Decoding:
        decoding = recorded_decoding(self.hparams, flags)
        return self.model.decoding(dataclasses.replace(decoding, raw_text=False), flags)

    def publish(
        self,
        destination: Destination,
        decoding: Decoding,
        same_weights: Path | None = None,
        last: bool = False,
        **origin: Any,
    ) -> Path:
        """After the `last` write the draft is closed, so that verifying has its memory."""
        expected = expect(self.draft, decoding, self.probes)
        signatures = {
            name: SignatureKeys(sorted(signature.inputs), sorted(signature.outputs))
            for name, signature in self.draft.servable.signatures.items()
        }
        with _explained(destination), destination.staging() as folder:
            self.draft.write(folder, decoding, same_weights)
            if last:
                self.close()
            server_files.write(folder, self.probes, signatures)
            Manifest(
                decoding, self.model, dataclasses.replace(self.origin, **origin), signatures
            ).write(folder)
            verify(folder, expected)
            if self.dev_check:
                self.dev_check.apply(folder)
            return destination.commit(folder)

    def close(self) -> None:
        self.draft.servable.close()


def prepare(
    run: Run,
    model_creator: Any = None,
    decoding_flags: dict[str, Any] | None = None,
    form: FormatFlags | None = None,
    text_flags: TextFlags | None = None,
) -> Prepared:
    if model_creator is None:
        reading, (architecture,), (network,) = read_models(run)
        built = build(network, reading.text, reading.subwords)
        facts: dict[str, Any] = {
            "architecture": str(architecture),
            "attention": bool(architecture.attention),
            "model_creator": None,
        }
        del network  # the session is about to take the weights over
    else:
        from ..backends.tensorflow.fork.build import build_fork

        reading, built, facts = build_fork(run, model_creator, decoding_flags or {})
    origin: dict[str, Any] = {
        "run": run.home.name,
        "averaged": run.averaged_names,
        "ensemble": run.member_names,
        "checkpoint": run.checkpoint_name,
        "nmt_export": __version__,
        "tensorflow": tf.__version__,
    }
    facts.update(_text_facts(reading))
    return Prepared(
        Draft(built),
        reading.hparams,
        ModelFacts(**facts),
        Origin(**origin),
        probe_sentences(reading.text),
        DevCheck.of(run, reading),
    )


def _text_facts(reading: Reading) -> dict[str, Any]:
    text, subwords = reading.text, reading.subwords
    return {
        "src": reading.languages[0],
        "tgt": reading.languages[1],
        "src_vocab_size": len(text.source_vocabulary),
        "tgt_vocab_size": len(text.target_vocabulary),
        "subword_option": text.subword_option,
        "tgt_max_len": text.tgt_max_len,
        "embedded_subwords": subwords.option if subwords else "",
        "segments_targets": bool(
            subwords and subwords.covers(text.target_vocabulary, text.bpe_delimiter)
        ),
    }


@contextlib.contextmanager
def _explained(destination: Destination) -> Iterator[None]:
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        cause = getattr(error, "strerror", None) or cause_of(error).rpartition("; ")[2]
        raise PublishError(
            f"cannot write to {destination.base}: {cause}. Free some space, or pass a folder that "
            "you can write to as --export_path."
        ) from error


def _note_choices(run: Run, version_dir: Path) -> None:
    sides = dict.fromkeys(prefix.parent for prefix in checkpoints.in_side_folders(run.folder))
    best = [folder.name for folder in sides if "best_" in folder.name]
    if best and run.prefix.parent not in sides and not run.flags.ckpt:
        choices = " or ".join(f"--ckpt={name}" for name in sorted(best, key=len))
        log.warning(
            "this is not the run's best checkpoint by its dev score; for that pass %s.", choices
        )
    if reads_as_pattern(version_dir.absolute()):
        log.warning(
            "TensorFlow's own loaders misread [ ] * ? in a path. Move the export before serving it."
        )

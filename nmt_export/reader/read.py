"""Read a located run into a `Text` and a `Network`, or report all that stands in the way."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import dataclass
from typing import Iterator

import numpy as np

from ..errors import ModelError, OptionError
from ..network.weights import Network
from ..options import Decoding
from ..text.subwords import SPACE_MARK, Subwords
from ..text.vocabularies import Text
from . import embeddings, gnmt_layout, variables
from .architecture import Architecture, describe
from .averaging import read_weights
from .bundle import Bundle, open_bundle
from .flags import SUBWORD_OPTIONS
from .hparams import DECODING_KEYS, Hparams, setting
from .run import Run
from .sides import Sides
from .subword_files import read_subwords
from .vocabulary import Vocabulary

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """All of a run but its weights."""

    hparams: Hparams
    languages: tuple[str, str]
    vocabularies: tuple[Vocabulary, Vocabulary]
    text: Text
    subwords: Subwords | None


def read_model(run: Run) -> tuple[Reading, Architecture, Network]:
    if run.flags.fork_flag:
        raise OptionError("--fork_flag is for an export with --model_creator. Leave it out.")
    faults: list[str] = []
    with open_bundle(run.prefix) as bundle:
        sides = Sides(run, run.hparams(bundle.shapes))
        arch = None
        with gathering(faults):
            arch = describe(sides.hparams)
            faults += variables.mismatches(arch, bundle.shapes)
            own = run.own_hparams(bundle.shapes)
            old_layout = gnmt_layout.is_old(arch, own, run.prefix, run.flags.gnmt_layout)
        with gathering(faults):
            reading = read_text(sides, variables.vocabulary_sizes(sides.shared, bundle.shapes))
        with gathering(faults):
            weights = read_weights(run, bundle)
        if arch and not faults:
            with gathering(faults):
                source, target = _embeddings(arch, bundle, weights, sides, reading.vocabularies)
        if faults or not arch:
            raise ModelError.gathered(run.prefix, faults)
    mapper = variables.Mapper(arch, bundle.shapes, lambda name, _: weights[name], old_layout)
    return reading, arch, mapper.network(source, target, reading.text.source_reverse)


def read_text(sides: Sides, sizes: tuple[int, int]) -> Reading:
    hparams, flags = sides.hparams, sides.run.flags
    source, target = sides.vocabularies(sizes)
    delimiter = setting(hparams, "bpe_delimiter") or "@@"
    subword_option = flags.subword_option
    if subword_option is None:
        subword_option = _recorded_subwords(hparams) or _evident_subwords(target, delimiter)
    text = Text(
        source_vocabulary=source.entries,
        target_vocabulary=target.by_id(),
        sos=setting(hparams, "sos"),
        eos=setting(hparams, "eos"),
        subword_option=subword_option,
        bpe_delimiter=delimiter,
        source_reverse=bool(setting(hparams, "source_reverse")),
        tgt_max_len=max(0, setting(hparams, "tgt_max_len")),
    )
    languages = (sides.language("src"), sides.language("tgt"))
    return Reading(hparams, languages, (source, target), text, read_subwords(flags, text))


def _recorded_subwords(hparams: Hparams) -> str:
    option = setting(hparams, "subword_option") or ("bpe" if hparams.get("bpe_delimiter") else "")
    if option not in SUBWORD_OPTIONS:
        raise ModelError(
            f"hparams has subword_option={option!r}. Pass --subword_option=bpe, spm or ''."
        )
    return option


def _evident_subwords(target: Vocabulary, delimiter: str) -> str:
    """The trainer's inference blanks subword_option in hparams, but the vocabulary tells."""
    marked = {
        "bpe": sum(entry.endswith(delimiter) for entry in target.entries),
        "spm": sum(entry.startswith(SPACE_MARK) for entry in target.entries),
    }
    for option, count in marked.items():
        if count > len(target.entries) / 10:
            log.warning(
                "hparams has no subword_option, but the target vocabulary is made of %s pieces, "
                "so output is joined. Pass --subword_option='' to keep the pieces apart.",
                option,
            )
            return option
    return ""


def recorded_decoding(hparams: Hparams, flags: dict[str, object]) -> Decoding:
    """Flags over hparams. Its infer_mode is ignored: owners who set a width wanted beams."""
    recorded = {key: hparams.get(key) or None for key in DECODING_KEYS if flags.get(key) is None}
    temperature = recorded.pop("sampling_temperature", None)
    if temperature and flags.get("infer_mode") == "sample":
        flags = {**flags, "sampling_temperature": temperature}
    if not hparams.get("attention"):
        recorded.pop("coverage_penalty_weight", None)
    return Decoding().updated(**recorded).updated(**flags)


def _embeddings(
    arch: Architecture,
    bundle: Bundle,
    weights: dict[str, np.ndarray],
    sides: Sides,
    vocabularies: tuple[Vocabulary, Vocabulary],
) -> tuple[np.ndarray, np.ndarray]:
    def matrix(variable: variables.Embedding, words: Vocabulary, files: list[str]) -> np.ndarray:
        stored = weights[variable.name]
        if not variable.pretrained:
            # The trainer's avg_ckpts saves partitions as one variable, but in their order.
            half = "enc" if files[0] == "src" else "dec"
            keys = (f"num_{half}_emb_partitions", "num_embeddings_partitions")
            recorded = next((sides.hparams[key] for key in keys if key in sides.hparams), 1)
            saved = bundle.partitions(variable.name)
            return embeddings.in_vocabulary_order(stored, saved if saved > 1 else recorded or 1)
        candidates = next(filter(None, (sides.files("embed", side) for side in files)), [])
        return embeddings.with_pretrained(stored, words.words, candidates)

    source, target = variables.embeddings(arch.share_vocab, bundle.shapes)
    if arch.share_vocab:  # the trainer takes the source's file if there is one
        shared = matrix(source, vocabularies[0], ["src", "tgt"])
        return shared, shared
    return matrix(source, vocabularies[0], ["src"]), matrix(target, vocabularies[1], ["tgt"])


@contextlib.contextmanager
def gathering(faults: list[str]) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        faults.append(str(error))

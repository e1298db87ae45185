"""Decoding options: their defaults, their limits and how they combine."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

from .errors import OptionError
from .flags import flag, flags_of, given_flags, reject_unknown
from .text.limits import MAX_ROW_BYTES

NO_HYPOTHESIS = -1e9  # the score and log-probability of an empty beam
NO_SEED = -1

INFER_MODES = ("beam_search", "greedy", "sample")
SAMPLING_FLAGS = ("sampling_temperature", "sampling_topk", "sampling_topp", "random_seed")
PENALTY_FLAGS = ("length_penalty_weight", "coverage_penalty_weight")
TEXT_FLAGS = ("raw_text", "split_sentences")  # these work around any search, a fork's too
FOLLOW_RAW_TEXT = ("split_sentences", "replace_unk")


@dataclass(frozen=True)
class Decoding:
    """The options that a search runs with. A length or size of 0 means that it is not set."""

    infer_mode: str = flag(str, "Default: beam_search.", "beam_search", choices=INFER_MODES)
    beam_width: int = flag(
        int, "0 means greedy. Default: from hparams, else 5.", 5, limits=(0, 1000), label="beam"
    )
    length_penalty_weight: float = flag(
        float, "Above 0 favours longer output.", 0.0, limits=(-5, 5), label="lp"
    )
    coverage_penalty_weight: float = flag(
        float, "Above 0 favours attending to all the source.", 0.0, limits=(-100, 100), label="cp"
    )
    sampling_temperature: float = flag(
        float, "For --infer_mode=sample. Default: 1.", 0.0, limits=(0, 1000), label="temp"
    )
    src_max_len_infer: int = flag(
        int, "Clip each sentence to this many tokens.", 0, limits=(0, MAX_ROW_BYTES), label="src"
    )
    tgt_max_len_infer: int = flag(
        int,
        "The most tokens in a translation. Default: twice the source's, and room for the longest "
        "training target.",
        0,
        limits=(0, 10_000),
        label="tgt",
    )
    min_length: int = flag(
        int, "The fewest tokens in a translation.", 0, limits=(0, 10_000), label="min"
    )
    ban_unk: bool = flag(bool, "Never choose <unk>.", False, label="banunk")
    replace_unk: bool = flag(
        bool, "Replace <unk> with the most attended source token.", False, label="replaceunk"
    )
    raw_text: bool = flag(bool, "Take and return ordinary text.", False, label="raw")
    split_sentences: bool = flag(
        bool, "Translate a row sentence by sentence. On with --raw_text.", False, label="split"
    )
    no_repeat_ngram_size: int = flag(
        int, "Never repeat a run of this many tokens.", 0, limits=(0, 100), label="norepeat"
    )
    repetition_penalty: float = flag(
        float, "Above 1 discourages tokens already used.", 1.0, limits=(0.01, 100), label="rp"
    )
    sampling_topk: int = flag(
        int, "Sample among this many likeliest tokens.", 0, limits=(0, 1_000_000), label="topk"
    )
    sampling_topp: float = flag(
        float,
        "Sample among the likeliest tokens that have this much probability together.",
        1.0,
        limits=(0.001, 1),
        label="topp",
    )
    random_seed: int = flag(
        int, "Makes samples repeat. -1 is no seed.", NO_SEED, limits=(-1, 2**31 - 1), label="seed"
    )

    def updated(self, **flags: Any) -> Decoding:
        """These options with flags applied. A flag of None is not given."""
        reject_unknown(flags, DECODING_FLAGS)
        given = given_flags(Decoding, flags)
        mode = given.get("infer_mode") or _implied_mode(given) or self.infer_mode
        _check_mode(mode, given)

        values = {**vars(self), **given, "infer_mode": mode}
        if mode != "beam_search":
            values.update(dict.fromkeys(PENALTY_FLAGS, 0.0), beam_width=1)
        elif self.infer_mode != mode and "beam_width" not in given:
            values["beam_width"] = Decoding.beam_width
        if mode == "sample":
            values["sampling_temperature"] = values["sampling_temperature"] or 1.0
        else:
            values.update({name: getattr(Decoding, name) for name in SAMPLING_FLAGS})
        if values["raw_text"] != self.raw_text:
            values.update({name: given.get(name, values["raw_text"]) for name in FOLLOW_RAW_TEXT})
        if 0 < values["tgt_max_len_infer"] < values["min_length"]:
            raise OptionError(
                "--min_length={min_length} is above --tgt_max_len_infer={tgt_max_len_infer}. "
                "Lower the first or raise the second.".format(**values)
            )
        return Decoding(**values)

    def inputs(self) -> dict[str, Any]:
        """The graph's option inputs. Widths and temperatures already express the mode."""
        return {name: value for name, value in vars(self).items() if name != "infer_mode"}

    def __str__(self) -> str:
        return " ".join(
            f"{field.name}={getattr(self, field.name)}"
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
            or field.name in ("infer_mode", "beam_width")
        )


@dataclass(frozen=True)
class Phrases:
    """What one request asks its translation to hold or avoid, in the form of its output."""

    prefix: str | None = flag(str, "The translation begins with this.", metavar="TEXT")
    require: tuple[str, ...] = flag(
        str, "A word or phrase that must appear.", repeats=True, metavar="PHRASE"
    )
    ban: tuple[str, ...] = flag(
        str, "A word or phrase that must not appear.", repeats=True, metavar="PHRASE"
    )


DECODING_FLAGS = tuple(flags_of(Decoding))
PHRASE_FLAGS = tuple(flags_of(Phrases))


def _sampling_asked_by(given: dict[str, Any]) -> list[str]:
    return [n for n in SAMPLING_FLAGS if n in given and given[n] != getattr(Decoding, n)]


def _implied_mode(given: dict[str, Any]) -> str | None:
    asked = [name for name in _sampling_asked_by(given) if name != "random_seed"]
    if asked:
        if given.get("beam_width", 0) > 1:
            raise OptionError(f"sampling has no beams. Drop --beam_width or --{asked[0]}.")
        return "sample"
    if "beam_width" in given:
        return "beam_search" if given["beam_width"] else "greedy"
    return None


def _check_mode(mode: str, given: dict[str, Any]) -> None:
    if mode == "beam_search" and given.get("beam_width") == 0:
        raise OptionError("--infer_mode=beam_search needs a --beam_width of 1 or more.")
    if mode == "sample" and given.get("sampling_temperature") == 0:
        raise OptionError("--infer_mode=sample needs a --sampling_temperature above 0.")
    # The trainer's own flags pair a temperature with any mode.
    asked = [name for name in _sampling_asked_by(given) if name != "sampling_temperature"]
    if mode != "sample" and asked:
        raise OptionError(f"--{asked[0]} is for sampling. Drop it, or pass --infer_mode=sample.")

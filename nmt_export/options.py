"""Decoding options: their defaults, their limits and how flags combine."""

from __future__ import annotations

import dataclasses
import difflib
import math
import numbers
from dataclasses import dataclass
from typing import Any, Iterable

from .errors import OptionError

MAX_ROW_TOKENS = 1024
MAX_ROW_BYTES = 64 * 1024
NO_HYPOTHESIS = -1e9  # the score and log-probability of an empty beam

INFER_MODES = ("beam_search", "greedy", "sample")
RANGES = {
    "beam_width": (0, 1000),
    "length_penalty_weight": (-5.0, 5.0),
    "coverage_penalty_weight": (-100.0, 100.0),
    "sampling_temperature": (0.0, 1000.0),
    "src_max_len_infer": (0, MAX_ROW_BYTES),
    "tgt_max_len_infer": (0, 10_000),
    "min_length": (0, 10_000),
}


@dataclass(frozen=True)
class Decoding:
    """The options that a search runs with. A length of 0 means that it is not set."""

    infer_mode: str = "beam_search"
    beam_width: int = 5
    length_penalty_weight: float = 0.0
    coverage_penalty_weight: float = 0.0
    sampling_temperature: float = 0.0
    src_max_len_infer: int = 0
    tgt_max_len_infer: int = 0
    min_length: int = 0
    ban_unk: bool = False
    replace_unk: bool = False

    def updated(self, **flags: Any) -> Decoding:
        """These options with flags applied. A flag of None is not given."""
        reject_unknown(flags, DECODING_FLAGS)
        given = {name: _checked(name, value) for name, value in flags.items() if value is not None}
        mode = given.get("infer_mode") or _implied_mode(given) or self.infer_mode
        if mode == "beam_search" and given.get("beam_width") == 0:
            raise OptionError("--infer_mode=beam_search needs a --beam_width of 1 or more.")
        if mode == "sample" and given.get("sampling_temperature") == 0:
            raise OptionError("--infer_mode=sample needs a --sampling_temperature above 0.")

        values = {**dataclasses.asdict(self), **given, "infer_mode": mode}
        if mode != "beam_search":
            values.update(beam_width=1, length_penalty_weight=0.0, coverage_penalty_weight=0.0)
        elif self.infer_mode != mode and "beam_width" not in given:
            values["beam_width"] = Decoding.beam_width
        temperature = values["sampling_temperature"] or 1.0
        values["sampling_temperature"] = temperature if mode == "sample" else 0.0
        if 0 < values["tgt_max_len_infer"] < values["min_length"]:
            raise OptionError(
                "--min_length={min_length} is above --tgt_max_len_infer={tgt_max_len_infer}. "
                "Lower the first or raise the second.".format(**values)
            )
        return Decoding(**values)

    def require_attention(self, has_attention: bool) -> None:
        for name in ("coverage_penalty_weight", "replace_unk"):
            if getattr(self, name) and not has_attention:
                raise OptionError(f"--{name} needs a model with attention. Leave it out.")

    def inputs(self) -> dict[str, Any]:
        """The graph's option inputs. Widths and temperatures already express the mode."""
        return {name: getattr(self, name) for name in DECODING_FLAGS if name != "infer_mode"}

    def __str__(self) -> str:
        shown = {name: value for name, value in dataclasses.asdict(self).items() if value}
        return " ".join(f"{name}={value}" for name, value in shown.items())


DECODING_FLAGS = tuple(field.name for field in dataclasses.fields(Decoding))


def reject_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    choices = sorted(known)
    for name in names:
        if name not in choices:
            close = difflib.get_close_matches(name, choices, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Options: {', '.join(choices)}."
            raise OptionError(f"there is no option {name!r}. {hint}")


def _implied_mode(given: dict[str, Any]) -> str | None:
    if given.get("sampling_temperature"):
        if given.get("beam_width", 0) > 1:
            raise OptionError("sampling has no beams. Drop --beam_width or --sampling_temperature.")
        return "sample"
    if "beam_width" in given:
        return "beam_search" if given["beam_width"] else "greedy"
    return None


def _checked(name: str, value: Any) -> Any:
    if name == "infer_mode":
        if value not in INFER_MODES:
            raise OptionError(f"--infer_mode is {value!r}; choose from {', '.join(INFER_MODES)}.")
        return value
    if name not in RANGES:
        if value not in (True, False):
            raise OptionError(f"{name} is {value!r}; pass True or False.")
        return bool(value)
    low, high = RANGES[name]
    whole = isinstance(low, int)
    typed = isinstance(value, numbers.Integral if whole else numbers.Real)
    if not (typed and math.isfinite(value) and low <= value <= high):
        kind = "a whole number" if whole else "a number"
        raise OptionError(f"--{name} is {value!r}; pass {kind} from {low:g} to {high:g}.")
    return int(value) if whole else float(value)

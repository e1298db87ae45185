"""The combinations of flags in a sweep, and the name of each export."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
import os
import re
import unicodedata
from dataclasses import dataclass
from typing import Any, Iterator, Mapping, Sequence

from ..errors import OptionError
from ..exports.flags import NOT_QUANTIZED, ONNX, SAVED_MODEL, FormatFlags
from ..flags import flags_of, pick, reject_unknown
from ..options import DECODING_FLAGS, Decoding
from ..reader.flags import ReadFlags
from ..text.files import read_lines

LATEST, ALL = "latest", "all"  # as checkpoints: the state file's choice, and each in turn
NO_SHORTLIST = "none"
ENSEMBLE_RUN = "ensemble-top"  # and K
MAX_COMBINATIONS = 1000

CHECKPOINT_AXES = ("ckpt", "average_last")
AXES = (*CHECKPOINT_AXES, *flags_of(FormatFlags), *DECODING_FLAGS)

_FLAGS = {**flags_of(ReadFlags), **flags_of(FormatFlags), **flags_of(Decoding)}
# These mean what leaving the flag out means, so they add nothing to a name.
_UNNAMED = {
    "average_last": 1,
    "format": SAVED_MODEL,
    "quantization": NOT_QUANTIZED,
    "shortlist_prefix": NO_SHORTLIST,
}
_PLAIN = re.compile(r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*")
_RESERVED = re.compile(rf"results\..*|.*models\.config|{ENSEMBLE_RUN}[0-9]+")


@dataclass(frozen=True)
class Weights:
    """What decides an export's weights. Exports that agree in it share their files."""

    ckpt: str | None
    average_last: int | None
    form: FormatFlags


@dataclass(frozen=True)
class Point:
    label: str
    weights: Weights
    decoding: Mapping[str, Any]


@dataclass(frozen=True)
class Grid:
    lists: Mapping[str, Sequence[Any]]  # checked values, by flag

    @classmethod
    def of(cls, flags: Mapping[str, Any], sweep_file: str | None) -> Grid:
        given = {**(_read_file(sweep_file) if sweep_file else {}), **flags}
        grid = cls({n: _checked(n, given[n]) for n in AXES if given.get(n) is not None})
        grid.points()  # so that a bad combination is refused before any work
        return grid

    def skipped(self) -> str | None:
        """A note on the combinations that cannot be made."""
        if any(map(self._is_skipped, self._combinations())):
            return f"skipping {SAVED_MODEL} with int8, since only {ONNX} can be quantized."
        return None

    def with_lists(self, **lists: Sequence[Any]) -> Grid:
        """An empty list leaves its flag out."""
        merged = {**self.lists, **lists}
        return dataclasses.replace(self, lists={n: merged[n] for n in AXES if merged.get(n)})

    def points(self) -> list[Point]:
        return [self._point(each) for each in self._combinations() if not self._is_skipped(each)]

    def _combinations(self) -> Iterator[dict[str, Any]]:
        count = 1
        for values in self.lists.values():
            count *= len(values)
        if count > MAX_COMBINATIONS:
            raise OptionError(
                f"that is {count:,} combinations a run, and the most is {MAX_COMBINATIONS:,}. "
                "Shorten the lists."
            )
        return (dict(zip(self.lists, each)) for each in itertools.product(*self.lists.values()))

    def _is_skipped(self, flags: Mapping[str, Any]) -> bool:
        """With no onnx in the list, int8 would never be made, so it is refused instead."""
        is_quantized = flags.get("quantization", NOT_QUANTIZED) != NOT_QUANTIZED
        return is_quantized and flags.get("format") != ONNX and ONNX in self.lists.get("format", ())

    def _point(self, flags: Mapping[str, Any]) -> Point:
        flags = {name: value for name, value in flags.items() if value != _UNNAMED.get(name)}
        decoding = {name: flags[name] for name in DECODING_FLAGS if name in flags}
        Decoding().updated(**decoding)
        ckpt = None if flags.get("ckpt") == LATEST else flags.get("ckpt")
        weights = Weights(ckpt, flags.get("average_last"), pick(FormatFlags, flags))
        return Point("-".join(self._word(*flag) for flag in flags.items()), weights, decoding)

    def _word(self, name: str, value: Any) -> str:
        if name == "shortlist_prefix":
            names = [os.path.basename(prefix) for prefix in self.lists[name]]
            is_enough = names.count(os.path.basename(value)) == 1
            return "shortlist-" + _slug(os.path.basename(value) if is_enough else value)
        if isinstance(value, str):
            return _FLAGS[name].label + _slug(value)
        return _FLAGS[name].label + re.sub(r"\.0$", "", repr(float(value)))


def _read_file(path: str) -> dict[str, Any]:
    try:
        lists = json.loads("\n".join(read_lines(path)))
    except (OSError, json.JSONDecodeError) as error:
        raise OptionError(f"the sweep file {path} is not readable as JSON: {error}.") from error
    if not isinstance(lists, dict):
        raise OptionError(f'the sweep file {path} should look like {{"beam_width": [2, 5]}}.')
    reject_unknown(lists, AXES)
    return lists


def _checked(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, (list, tuple, range)) else [given]
    if not values or None in values or "" in values:
        raise OptionError(f"{name} has an empty list or value. Give values, or leave it out.")
    return list(dict.fromkeys(_FLAGS[name].checked(name, value) for value in values))


def export_name(stem: str, label: str) -> str:
    """Depends on nothing but one run and one combination, so it survives changes to the sweep."""
    return f"{stem}--{label}" if label else stem


def stem_of(run_name: str) -> str:
    return _slug(run_name, is_free=not _RESERVED.fullmatch(run_name))


def _slug(text: str, is_free: bool = True) -> str:
    """Safe in a URL and as a file name. What had to be changed is made unique by a hash."""
    if is_free and _PLAIN.fullmatch(text) and len(text) <= 80:
        return text
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = "-".join(re.findall("[A-Za-z0-9]+(?:[._][A-Za-z0-9]+)*", plain))[:60].rstrip("._-")
    return f"{words or 'run'}-{hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}"

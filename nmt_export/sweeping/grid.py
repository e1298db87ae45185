"""The combinations of options in a sweep, and the name of each export."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
import unicodedata
from pathlib import Path
from typing import Any, Mapping

from ..errors import OptionError
from ..flags import flags_of, reject_unknown
from ..options import DECODING_FLAGS, Decoding
from ..reader.flags import ReadFlags

LATEST = "latest"  # as a checkpoint: the one that the state file selects
MAX_COMBINATIONS = 1000
GRID_FLAGS = ("ckpt", *DECODING_FLAGS)
_AXES = {**flags_of(ReadFlags), **flags_of(Decoding)}
_PLAIN = re.compile(r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*")
_RESERVED = re.compile(r"results\..*|models\.config")


def read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        axes = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise OptionError(f"the sweep file {path} is not readable as JSON: {error}.") from error
    if not isinstance(axes, dict):
        raise OptionError(f'the sweep file {path} should look like {{"beam_width": [2, 5]}}.')
    reject_unknown(axes, GRID_FLAGS)
    return axes


def combinations(axes: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each combination of flags, by its label."""
    lists = {
        name: list(axes[name]) if isinstance(axes[name], (list, tuple, range)) else [axes[name]]
        for name in GRID_FLAGS
        if axes.get(name) is not None
    }
    for name, values in lists.items():
        if not values or None in values or "" in values:
            raise OptionError(f"{name} has an empty list or value. Give values, or leave it out.")
    points = {}
    for chosen in itertools.product(*lists.values()):
        point = dict(zip(lists, chosen))
        Decoding().updated(**decoding_part(point))
        points[
            "-".join(_AXES[name].label + _word(name, value) for name, value in point.items())
        ] = point
        if len(points) > MAX_COMBINATIONS:
            raise OptionError(
                f"that is over {MAX_COMBINATIONS} combinations a run. Shorten the lists."
            )
    return points


def decoding_part(point: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in point.items() if name != "ckpt"}


def export_name(run: str, label: str) -> str:
    """Depends on nothing but this run and this combination, so it survives changes to the sweep."""
    return _slug(run) + (f"--{label}" if label else "")


def _word(name: str, value: Any) -> str:
    if name in ("ckpt", "infer_mode"):
        return _slug(str(value))
    return re.sub(r"\.0$", "", repr(float(value)))


def _slug(text: str) -> str:
    """Safe in a URL and as a file name. What had to be changed is made unique by a hash."""
    if _PLAIN.fullmatch(text) and len(text) <= 80 and not _RESERVED.fullmatch(text):
        return text
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    words = "-".join(re.findall("[A-Za-z0-9]+(?:[._][A-Za-z0-9]+)*", plain))[:60].rstrip("._-")
    return f"{words or 'run'}-{hashlib.sha256(os.fsencode(text)).hexdigest()[:8]}"

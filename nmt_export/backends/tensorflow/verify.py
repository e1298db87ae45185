"""Load the written files afresh, as a server would, and compare them with the draft."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np

from ...errors import LoadError, VerificationError, listing
from ...exports import contract
from ...options import Decoding
from ...text.vocabularies import Text
from .compat import tf
from .servable import Servable, cause_of, open_servable
from .store import TRANSFER_BYTES, checksum

if TYPE_CHECKING:
    from .draft import Draft

SCORE_TOLERANCE = 1e-4
# Sampling would differ from run to run, and a few steps use every weight.
_PROBE_OPTIONS = {"sampling_temperature": 0.0, "tgt_max_len_infer": 12}


def probe_sentences(text: Text) -> list[str]:
    words = [word for word in text.source_vocabulary[3:] if word.strip()] or ["a"]
    spread = words[:: max(1, len(words) // 5)]
    return [" ".join(words[:4]), " ".join(spread[:6])]


@dataclass(frozen=True)
class Expected:
    """What the draft held and answered before anything was written."""

    checksums: Mapping[str, Any]
    options: Mapping[str, Any]
    probes: Mapping[str, Any]
    probe_options: Mapping[str, Any]
    answers: Mapping[str, np.ndarray]


def expect(draft: Draft, decoding: Decoding, sentences: Sequence[str]) -> Expected:
    options, probes = draft.option_feeds(decoding), {contract.INPUT: [*sentences, ""]}
    repeatable = {name: value for name, value in _PROBE_OPTIONS.items() if name in options}
    answers = draft.servable.call(
        contract.DEFAULT_SIGNATURE, probes, None, {**options, **repeatable}
    )
    return Expected(draft.checksums, options, probes, repeatable, answers)


def verify(folder: Path, expected: Expected) -> None:
    try:
        with contextlib.closing(open_servable(folder)) as written:
            faults = _weight_faults(written, expected) or _option_faults(written, expected)
            faults = faults or _decoding_faults(written, expected)
    except (LoadError, tf.errors.OpError) as error:
        faults = [f"it does not run: {cause_of(error)}"]
    if faults:
        raise VerificationError.of("; ".join(faults))


def _weight_faults(written: Servable, expected: Expected) -> list[str]:
    groups: list[list[str]] = [[]]
    size = 0
    for name, (shape, _) in expected.checksums.items():  # a few at a time, as each fetch is a copy
        if size > TRANSFER_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(name)
        size += 4 * int(np.prod(shape))
    changed = [
        name
        for names in groups
        for name, array in zip(names, written.session.run([f"{name}:0" for name in names]))
        if checksum(np.asarray(array)) != expected.checksums[name]
    ]
    return [f"these weights are not the checkpoint's: {listing(changed, 3)}"] if changed else []


def _option_faults(written: Servable, expected: Expected) -> list[str]:
    wanted = expected.options
    stored = written.session.run({name: f"{contract.OPTION_SCOPE}/{name}:0" for name in wanted})
    return [
        f"{name} is {stored[name]}, not {value}"
        for name, value in wanted.items()
        if not np.isclose(stored[name], value)
    ]


def _decoding_faults(written: Servable, expected: Expected) -> list[str]:
    before = expected.answers
    after = written.call(contract.DEFAULT_SIGNATURE, expected.probes, None, expected.probe_options)
    changes = {key: difference(before[key], after[key]) for key in before}
    return [f"the probes' {key} {change}" for key, change in changes.items() if change][:1]


def difference(before: np.ndarray, after: np.ndarray) -> str | None:
    """The first element that changed, in words."""
    if before.shape != after.shape:
        return f"changed in shape from {list(before.shape)} to {list(after.shape)}"
    if before.dtype.kind == "f":
        same = np.isclose(before, after, rtol=0, atol=SCORE_TOLERANCE)
    else:
        same = before == after
    if same.all():
        return None
    place = tuple(np.argwhere(~same)[0].tolist())
    return f"changed at {list(place)} from {before.item(place)!r} to {after.item(place)!r}"

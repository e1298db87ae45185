"""Load the written files afresh, as a server would, and compare them with the draft."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from .. import contract
from ..errors import LoadError, VerificationError, listing
from ..graph.store import TRANSFER_BYTES
from ..model import Text
from ..options import Decoding
from ..saved import Servable, cause_of, open_servable
from ..tfcompat import tf
from .draft import Draft, checksum

SCORE_TOLERANCE = 1e-4
_PROBE_STEPS = 12


def probe_sentences(text: Text) -> list[str]:
    words = [word for word in text.source_vocabulary[3:] if word.strip()] or ["a"]
    spread = words[:: max(1, len(words) // 5)]
    return [" ".join(words[:4]), " ".join(spread[:6])]


def verify(folder: Path, draft: Draft, decoding: Decoding, probes: Sequence[str]) -> None:
    try:
        with contextlib.closing(open_servable(folder)) as written:
            faults = _weight_faults(written, draft) or _option_faults(written, draft, decoding)
            faults = faults or _decoding_faults(written, draft, decoding, [*probes, ""])
    except (LoadError, tf.errors.OpError) as error:
        faults = [f"it does not run: {cause_of(error)}"]
    if faults:
        raise VerificationError(
            f"the written model failed its check, so nothing was published: {'; '.join(faults)}. "
            "Check the disk and export again."
        )


def _weight_faults(written: Servable, draft: Draft) -> list[str]:
    groups: list[list[str]] = [[]]
    size = 0
    for name, (shape, _) in draft.checksums.items():  # a few at a time, as each fetch is a copy
        if size > TRANSFER_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(name)
        size += 4 * int(np.prod(shape))
    changed = [
        name
        for names in groups
        for name, array in zip(names, written.session.run([f"{name}:0" for name in names]))
        if checksum(np.asarray(array)) != draft.checksums[name]
    ]
    return [f"these weights are not the checkpoint's: {listing(changed, 3)}"] if changed else []


def _option_faults(written: Servable, draft: Draft, decoding: Decoding) -> list[str]:
    wanted = draft.option_feeds(decoding)
    stored = written.session.run({name: f"{contract.OPTION_SCOPE}/{name}:0" for name in wanted})
    return [
        f"{name} is {stored[name]}, not {value}"
        for name, value in wanted.items()
        if not np.isclose(stored[name], value)
    ]


def _decoding_faults(
    written: Servable, draft: Draft, decoding: Decoding, probes: Sequence[str]
) -> list[str]:
    # Sampling would differ from run to run, and a few steps use every weight.
    repeatable: dict[str, Any] = {"sampling_temperature": 0.0, "tgt_max_len_infer": _PROBE_STEPS}
    overrides = {name: repeatable[name] for name in draft.option_names if name in repeatable}
    call = (contract.DEFAULT_SIGNATURE, {contract.INPUT: probes})
    before = draft.servable.call(*call, options={**draft.option_feeds(decoding), **overrides})
    after = written.call(*call, options=overrides)
    return [
        f"the probes' {key} changed from {before[key].flat[0]!r} to {after[key].flat[0]!r}"
        for key in before
        if not _same(before[key], after[key])
    ][:1]


def _same(before: np.ndarray, after: np.ndarray) -> bool:
    if before.dtype.kind == "f" and before.shape == after.shape:
        return bool(np.allclose(before, after, rtol=0, atol=SCORE_TOLERANCE))
    return bool(np.array_equal(before, after))

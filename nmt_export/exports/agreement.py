"""Run a written export beside the whole model in float32, in TensorFlow."""

from __future__ import annotations

import dataclasses
from typing import Sequence

import numpy as np

from ..errors import VerificationError
from ..options import NO_HYPOTHESIS, Decoding
from . import contract
from .opened import OpenExport

SCORE_TOLERANCE = 1e-3
# How much less likely an approximate export's translations may be, in nats a token. Sound exports
# lose under 0.1; one word in five gone wrong costs over 1.
GROSS_LOSS = 0.5
_PROBE_STEPS = 12  # a few steps use every weight


def check_exact(written: OpenExport, exact: OpenExport, sentences: Sequence[str]) -> None:
    """Scores are compared, not tokens, which a near-tie may change."""
    decoding = dataclasses.replace(_plain(written), tgt_max_len_infer=_PROBE_STEPS)
    inputs = {contract.INPUT: [*sentences, ""]}
    ours, wanted = (
        export.call(contract.DEFAULT_SIGNATURE, inputs, ["scores"], decoding)["scores"][:, 0]
        for export in (written, exact)
    )
    row = int(np.argmax(~np.isclose(ours, wanted, rtol=0, atol=SCORE_TOLERANCE)))
    if not abs(ours[row] - wanted[row]) <= SCORE_TOLERANCE:
        raise VerificationError.of(f"probe {row + 1} scores {ours[row]:.4f}, not {wanted[row]:.4f}")


def approximate_agreement(written: OpenExport, exact: OpenExport, sentences: Sequence[str]) -> int:
    """How many best beams are the exact model's. Raises if the others are far worse."""
    decoding, inputs = _plain(written), {contract.INPUT: list(sentences)}

    def best_beams(export: OpenExport) -> list[str]:
        found = export.call(
            contract.DEFAULT_SIGNATURE, inputs, ["tokens", "lengths"], decoding, True
        )
        return [" ".join(beams[0][: n[0]]) for beams, n in zip(found["tokens"], found["lengths"])]

    def log_prob_per_token(beams: list[str]) -> float:
        given = {**inputs, contract.TARGET_TOKENS: beams}
        scored = exact.call("score_tokens", given, ["log_probs", "lengths"], decoding)
        real = scored["log_probs"] > NO_HYPOTHESIS
        return float(scored["log_probs"][real].sum() / max(1, (scored["lengths"][real] + 1).sum()))

    ours, wanted = best_beams(written), best_beams(exact)
    same = sum(one == other for one, other in zip(ours, wanted))
    loss = log_prob_per_token(wanted) - log_prob_per_token(ours) if same < len(ours) else 0.0
    if not loss <= GROSS_LOSS:
        manifest = written.manifest
        remedy = (
            "Check that --shortlist_prefix names this model's training corpus, line for line, or "
            "leave it out"
            if manifest.shortlist
            else "Leave out --quantization"
        )
        raise VerificationError(
            f"the approximate model translates far worse than the whole one, so nothing was "
            f"published: {same} of {len(ours)} translations are the same, and the log-probability "
            f"of a token falls by {loss:.2f}. {remedy}."
        )
    return same


def _plain(export: OpenExport) -> Decoding:
    """Its own width, on tokenized text and with nothing left to chance."""
    return Decoding(beam_width=export.manifest.options.beam_width)

"""One loaded version of a model."""

from __future__ import annotations

import weakref
from pathlib import Path

from ..errors import LoadError
from ..exports import contract, repository
from ..exports.cost import Estimator
from ..exports.manifest import SignatureKeys
from ..exports.opened import open_export
from . import memory, padding
from .refusal import UNKNOWN_SIGNATURE, Reason, Refusal

ORDINARY_SENTENCE = "word " * 25  # the unit of work


class Version:
    """A request holds its version, so a replaced one lives until its last request is answered."""

    def __init__(self, model: str, number: int, folder: Path, threads: int | None) -> None:
        damage = repository.damage(folder)
        if damage:
            raise LoadError(f"{damage}. Copy it again, or export again.")
        self.model, self.number = model, number
        self.export = open_export(folder, threads)
        weakref.finalize(self, memory.release, self.export)
        self.manifest = self.export.manifest
        self.estimators = {
            name: Estimator(self.manifest, name) for name in self.manifest.signatures
        }
        self.ordinary = self.estimators[contract.DEFAULT_SIGNATURE].row(ORDINARY_SENTENCE)
        self._warm_up()
        # An engine may prepare a batch apart from a single row. A blank row is all padding.
        batch = self.export.call(contract.DEFAULT_SIGNATURE, {contract.INPUT: ["", *"a" * 32]})
        self.end_symbol: str = batch["tokens"][0, 0, 0]

    def signature(self, name: str, reason: Reason = UNKNOWN_SIGNATURE) -> SignatureKeys:
        if name not in self.manifest.signatures:
            raise Refusal(
                f'Serving signature name: "{name:.60}" not found in signature def. This version '
                f"has {', '.join(sorted(self.manifest.signatures))}.",
                reason,
            )
        return self.manifest.signatures[name]

    def _warm_up(self) -> None:
        for name, keys in self.manifest.signatures.items():
            if contract.INPUT in keys.inputs:
                inputs = {key: ["" if key == contract.OPTIONS else "a"] for key in keys.inputs}
                self.export.call(name, inputs, padding.with_widths(name, keys.outputs))

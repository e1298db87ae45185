"""An export, running in this process."""

from __future__ import annotations

import os
from typing import Any, Mapping

from ..errors import OptionError
from ..exports import contract
from ..exports.opened import open_export
from ..exports.repository import find_version
from .translator import Translator


class LocalTranslator(Translator):
    """What `nmt_export.load` returns. Several threads may share one."""

    def __init__(self, export: str | os.PathLike[str], threads: int | None = None) -> None:
        self.path = find_version(export)
        self._export = open_export(self.path, threads)
        self.manifest = self._export.manifest
        self.unknown_tokens = self.source_tokens = 0  # of all input so far

    def _checked(self, options: Mapping[str, Any]) -> Any:
        return self.manifest.decoding(options)

    def _call(
        self, signature: str, inputs: Mapping[str, list[str]], options: Any, best_only: bool
    ) -> Mapping[str, Any]:
        if signature not in self.manifest.signatures:
            raise OptionError(
                f"this export runs a fork's own search, so it has no signature {signature!r}."
            )
        wanted = [*self.manifest.signatures[signature].outputs, contract.TOKEN_COUNTS]
        outputs = self._export.call(signature, inputs, wanted, options, best_only)
        unknown, total = outputs.pop(contract.TOKEN_COUNTS).tolist()
        self.unknown_tokens += unknown
        self.source_tokens += total
        if best_only:
            outputs.update(
                {key: outputs[key][:, :1] for key in contract.BEAM_OUTPUTS & set(outputs)}
            )
        return {key: array.tolist() for key, array in outputs.items()}

    def close(self) -> None:
        self._export.close()

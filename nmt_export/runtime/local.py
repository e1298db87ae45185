"""An export, running in this process."""

from __future__ import annotations

import os
from typing import Any, Mapping

import numpy as np

from .. import contract
from ..errors import OptionError
from ..manifest import Manifest
from ..options import Decoding
from ..repository import find_version
from .translator import Translator

_decode = np.frompyfunc(bytes.decode, 1, 1)


def as_lists(array: np.ndarray) -> Any:
    return (_decode(array) if array.dtype == object else array).tolist()


def call_options(manifest: Manifest, flags: Mapping[str, Any]) -> Decoding:
    """The options that a call with these flags decodes with."""
    decoding = manifest.options.updated(**flags) if flags else manifest.options
    if manifest.options_are_fixed and decoding != manifest.options:
        raise OptionError(
            "this export runs a fork's own search, whose options are fixed. "
            "Export it again to change them."
        )
    decoding.require_attention(manifest.model["attention"])
    return decoding


class LocalTranslator(Translator):
    """What `nmt_export.load` returns. Several threads may share one."""

    def __init__(self, export: str | os.PathLike[str]) -> None:
        self.path = find_version(export)
        self.manifest = Manifest.read(self.path)
        self.unknown_tokens = self.source_tokens = 0  # of all input so far
        from ..saved import open_servable  # imports TensorFlow, so a wrong path fails first

        self._servable = open_servable(self.path)

    def _checked(self, options: Mapping[str, Any]) -> Any:
        decoding = call_options(self.manifest, options)
        return None if decoding == self.manifest.options else decoding.inputs()

    def _call(
        self, signature: str, inputs: Mapping[str, list[str]], options: Any, best_only: bool
    ) -> Mapping[str, Any]:
        if signature not in self._servable.signatures:
            raise OptionError(
                f"this export runs a fork's own search, so it has no signature {signature!r}."
            )
        feeds = {key: np.array(rows, dtype=object) for key, rows in inputs.items()}
        outputs = self._servable.call(
            signature, feeds, None, options, [contract.TOKEN_COUNTS_NODE], best_only
        )
        unknown, total = outputs.pop(contract.TOKEN_COUNTS_NODE).tolist()
        self.unknown_tokens += unknown
        self.source_tokens += total
        if best_only:
            outputs.update(
                {key: outputs[key][:, :1] for key in contract.BEAM_OUTPUTS & set(outputs)}
            )
        return {key: as_lists(array) for key, array in outputs.items()}

    def close(self) -> None:
        self._servable.close()

"""An export, running in this process."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import Any, Mapping

from ..errors import OptionError
from ..exports import contract
from ..exports.cost import fitting_calls
from ..exports.manifest import Manifest
from ..exports.opened import open_export
from ..exports.repository import find_version
from ..options import Decoding
from .glossary import Glossary
from .steering import Steering
from .translator import Columns, Translator


class TooLarge(OptionError):
    """A row's search could not fit in memory."""


class LocalTranslator(Translator):
    """What `nmt_export.load` returns. Several threads may share one."""

    def __init__(self, export: str | os.PathLike[str], threads: int | None = None) -> None:
        self.path = find_version(export)
        self._identity = identity_of(self.path)
        self._export = open_export(self.path, threads)
        self.manifest = self._export.manifest
        self.unknown_tokens = self.source_tokens = 0  # of all input so far
        self._counting = threading.Lock()

    @property
    def identity(self) -> str:
        return self._identity

    def checked(
        self, call: Steering, own: Steering | None = None, glossary: Glossary | None = None
    ) -> Decoding:
        return checked_for(self.manifest, call, own, glossary)

    def _call(
        self, signature: str, inputs: Columns, decoding: Decoding, best_only: bool
    ) -> Mapping[str, Any]:
        wanted = [*self.manifest.signatures[signature].outputs, contract.TOKEN_COUNTS]
        outputs = self._export.call(signature, inputs, wanted, decoding, best_only)
        unknown, total = outputs.pop(contract.TOKEN_COUNTS).tolist()
        with self._counting:
            self.unknown_tokens += unknown
            self.source_tokens += total
        return {key: array.tolist() for key, array in outputs.items()}

    def _fitting(self, signature: str, inputs: Columns, decoding: Decoding) -> list[list[int]]:
        check_signature(self.manifest, signature)
        try:
            return fitting_calls(self.manifest, signature, inputs, decoding)
        except OptionError as error:
            raise TooLarge(str(error)) from None

    def close(self) -> None:
        self._export.close()


def identity_of(version_dir: Path) -> str:
    """Changes when a file of the version does, without reading any."""
    files = {path: path.stat() for path in sorted(version_dir.resolve().rglob("*"))}
    return "\n".join(f"{path} {found.st_size} {found.st_mtime_ns}" for path, found in files.items())


def check_signature(manifest: Manifest, signature: str) -> None:
    if signature not in manifest.signatures:
        cause = "runs a fork's own search" if manifest.model.model_creator else "is an older one"
        raise OptionError(f"this export {cause}, so it has no signature {signature!r}.")


def checked_for(
    manifest: Manifest, call: Steering, own: Steering | None, glossary: Glossary | None
) -> Decoding:
    """`Translator.checked`, for which an export need not be loaded."""
    steering = call.with_own(own) if own else call
    decoding = manifest.decoding(steering.flags)
    steering.check_mode(decoding, has_glossary=bool(glossary))
    if contract.GUIDED not in manifest.signatures:
        asked = [f"--{name}" for name in steering.phrase_names]
        if glossary:
            asked.append("--glossary")
        if steering.flags != call.flags:
            asked.append("options for each sentence")
        if asked and manifest.model.model_creator:
            raise OptionError(f"a fork's own search cannot take {asked[0]}. Leave that out.")
        if asked:
            raise OptionError(f"this export is older than {asked[0]}. Export it again.")
    widest = manifest.decoding(call.flags).beam_width if own else decoding.beam_width
    if decoding.beam_width > widest:
        raise OptionError(
            f"one sentence cannot have more beams than the call, which has {widest}. Pass "
            f"--beam_width={decoding.beam_width} for the whole call."
        )
    return decoding

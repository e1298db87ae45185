"""A client of TensorFlow Serving's REST API, which `nmt_export serve` also speaks."""

from __future__ import annotations

import copy
import logging
import re
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from ..errors import OptionError, ServerError
from ..exports import contract
from ..options import Decoding, Phrases
from .connection import Connection, Refused
from .glossary import Glossary
from .steering import Steering, guessed_decoding
from .translator import Columns, Result, Translator

log = logging.getLogger(__name__)

_PATH = re.compile(r"(?P<model>.*?)(?P<choice>/versions/\d+|/labels/[^/:]+)?(:predict)?/*")
_MOST_VERSION_CHANGES = 3  # during one piece of work


class VersionGone(ServerError):
    """The server dropped the version that some work had begun with."""


class _Served(NamedTuple):
    version: int
    signatures: Sequence[str]

    @classmethod
    def read(cls, metadata: Any) -> _Served:
        signatures = metadata["metadata"]["signature_def"]["signature_def"]
        return cls(int(metadata["model_spec"]["version"]), list(signatures))


class RemoteTranslator(Translator):
    """What `nmt_export.connect` returns."""

    call_rows = 64  # a server gives a request 30 seconds
    takes_decoding = False

    def __init__(self, url: str, timeout: float, retries: int) -> None:
        self._connection = Connection(url, timeout, retries)
        path: Any = _PATH.fullmatch(self._connection.path)
        self._model = path["model"] or f"/v1/models/{contract.DEFAULT_MODEL_NAME}"
        self._choice = path["choice"] or ""
        self._pinned: int | None = None  # a version that we chose, rather than the user

    @property
    def identity(self) -> str:
        return self._connection.site + self._model + self._choice

    def on_one_version(
        self, work: Callable[[Translator], Result], repeatable: bool = True
    ) -> Result:
        if self._choice.startswith("/versions/"):
            return work(self)
        for _ in range(_MOST_VERSION_CHANGES if repeatable else 0):
            try:
                return work(self._pinned_now())
            except VersionGone:
                log.warning("the server has changed version, so the work begins again.")
        return work(self._pinned_now())

    def _pinned_now(self) -> RemoteTranslator:
        pinned = copy.copy(self)
        pinned._pinned = self._served().version
        pinned._choice = f"/versions/{pinned._pinned}"
        return pinned

    def _served(self) -> _Served:
        return self._connection.request(f"{self._model}{self._choice}/metadata", _Served.read)

    def checked(
        self, call: Steering, own: Steering | None = None, glossary: Glossary | None = None
    ) -> Decoding:
        steering = call.with_own(own) if own else call
        decoding = guessed_decoding(steering.flags)
        steering.check_mode(decoding, has_glossary=bool(glossary))
        return decoding

    def _call(
        self, signature: str, inputs: Columns, decoding: Decoding, best_only: bool
    ) -> Mapping[str, Any]:
        body = {"signature_name": signature, "inputs": inputs}
        try:
            return self._connection.request(f"{self._model}{self._choice}:predict", _outputs, body)
        except Refused as error:
            if error.status == 404 and self._pinned is not None:
                raise VersionGone(
                    f"the server dropped version {self._pinned} partway, and two versions' lines "
                    "are never mixed. Run it again, or have the server keep that version."
                ) from error
            is_guided = contract.OPTIONS in inputs
            if error.status == 400 and is_guided and signature not in self._served().signatures:
                raise OptionError(
                    f"{self.identity} has no signature {signature!r}, so it decodes with its "
                    "export's own options and takes no phrases. It is an older export or a "
                    "fork's: export it again, or leave the options out."
                ) from error
            raise

    def _explain_refusal(self, call: Steering, rows: Sequence[Steering]) -> None:
        """Only the server knows its export, so try the call's options on a blank row."""
        shared = Steering(call.flags, Phrases())
        inputs = {contract.INPUT: [""], contract.OPTIONS: [shared.as_text()]}
        reply = self._call(contract.GUIDED, inputs, Decoding(), best_only=False)
        served_width = len(reply["beams"][0])
        asked_width = max(row.beams_asked() or 0 for row in rows)
        if asked_width > served_width:
            raise OptionError(
                f"--beam_width is {asked_width}, but a server gives at most its export's "
                f"{served_width}. Ask for fewer, or export again with more."
            )
        if reply["status"][0] == contract.BAD_OPTIONS:
            raise OptionError(
                f"{self.identity} cannot decode with {' '.join(shared.as_text().split())}. To "
                "learn why, pass the same options to the export itself."
            )

    def close(self) -> None:
        self._connection.close()


def _outputs(reply: Any) -> Mapping[str, Any]:
    if "status" not in reply["outputs"]:
        raise KeyError("status")  # some other kind of model
    return {**reply["outputs"]}

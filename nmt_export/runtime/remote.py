"""A client of TensorFlow Serving's REST API, which `nmt_export serve` also speaks."""

from __future__ import annotations

from typing import Any, Mapping
from urllib.parse import urlsplit

import requests

from ..errors import OptionError, ServerError
from ..exports import contract
from .translator import Translator


class RemoteTranslator(Translator):
    """What `nmt_export.connect` returns."""

    call_rows = 64  # a server gives a request 30 seconds

    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.netloc:
            raise OptionError(f"{url!r} is not a URL such as http://localhost:8501/v1/models/nmt.")
        if not timeout > 0:
            raise OptionError(f"--timeout is {timeout}; pass a number of seconds above 0.")
        path = parts.path.rstrip("/") or f"/v1/models/{contract.DEFAULT_MODEL_NAME}"
        path += "" if path.endswith(":predict") else ":predict"
        self._url = parts._replace(path=path).geturl()
        self._shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"  # no password
        self._timeout = timeout
        self._session = requests.Session()

    def _checked(self, options: Mapping[str, Any]) -> None:
        given = [name for name, value in options.items() if value is not None]
        if given:
            raise OptionError(
                f"a server decodes with its export's own options. To change {', '.join(given)}, "
                "export again, or load the export itself."
            )

    def _call(
        self, signature: str, inputs: Mapping[str, list[str]], options: Any, best_only: bool
    ) -> Mapping[str, Any]:
        body = {"signature_name": signature, "inputs": inputs}
        try:
            response = self._session.post(self._url, json=body, timeout=self._timeout)
        except requests.Timeout:
            raise ServerError(
                f"{self._shown} did not answer within {self._timeout:g} s. Raise the time-out, or "
                "try later."
            ) from None
        except requests.RequestException as error:
            raise ServerError(
                f"cannot reach {self._shown}. Check that the server runs and that this is its "
                "REST port."
            ) from error
        try:
            reply = response.json()
            if not response.ok:
                raise ServerError(
                    f"{self._shown} answered {response.status_code}: {reply['error']}"
                )
            outputs = {**reply["outputs"], "status": reply["outputs"]["status"]}
            for key in contract.BEAM_OUTPUTS & set(outputs) if best_only else ():
                outputs[key] = [beams[:1] for beams in outputs[key]]
            return outputs
        except (ValueError, KeyError, TypeError):
            raise ServerError(
                f"{self._shown} answered {response.status_code}, but not as a served export does. "
                "The URL should look like http://localhost:8501/v1/models/nmt."
            ) from None

    def close(self) -> None:
        self._session.close()

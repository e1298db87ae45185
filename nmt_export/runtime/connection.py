"""Requests to a server's REST API: what is retried, and how a failure is told."""

from __future__ import annotations

import ipaddress
import time
from typing import Any, Callable, TypeVar
from urllib.parse import urlsplit

import requests

from ..errors import OptionError, ServerError

Result = TypeVar("Result")

EXAMPLE_URL = "http://localhost:8501/v1/models/nmt"
# Translating changes nothing on a server, so a request that it has not worked on can go again.
# One that timed out cannot: the server may still be at it.
_TRY_AGAIN = (429, 502, 503)
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 30.0
_RETRIES_BEFORE_CONTACT = 2  # a server that has never answered is more likely a wrong address


class Refused(ServerError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    def __init__(self, url: str, timeout: float, retries: int) -> None:
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise OptionError(f"{url!r} is not a URL such as {EXAMPLE_URL}.")
        if not (isinstance(timeout, (int, float)) and 0 < timeout < 1e9):
            raise OptionError(f"--timeout is {timeout!r}; pass a number of seconds above 0.")
        if not (isinstance(retries, int) and retries >= 0):
            raise OptionError(f"--retries is {retries!r}; pass a whole number from 0 on.")
        self.path = parts.path
        self.site = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"  # without a password
        self._parts, self._timeout, self._retries = parts, timeout, retries
        self._has_answered = False
        self._session = requests.Session()
        self._session.hooks["response"].append(_keep_method)

    def request(self, path: str, read: Callable[[Any], Result], body: Any = None) -> Result:
        """POST a body, or else GET, and `read` what is wanted from the reply's JSON."""
        shown = self.site + path
        try:
            response = self._persist(self._parts._replace(path=path).geturl(), body)
        except requests.Timeout:
            raise ServerError(
                f"{shown} did not answer within {self._timeout:g} s. Raise the time-out, or try "
                "later."
            ) from None
        except requests.RequestException as error:
            raise ServerError(
                f"cannot reach {shown}. Check that the server runs and that this is its REST port."
            ) from error
        status = response.status_code
        try:
            if response.ok:
                return read(response.json())
            raise Refused(f"{shown} answered {status}: {response.json()['error']}", status)
        except (ValueError, KeyError, TypeError):
            if status in _TRY_AGAIN:
                raise ServerError(f"{shown} keeps answering {status}. Try later.") from None
            raise ServerError(
                f"{shown} answered {status}, but not as a served export does. The URL should look "
                f"like {EXAMPLE_URL}."
            ) from None

    def _persist(self, url: str, body: Any) -> requests.Response:
        host = self._parts.hostname or ""
        retries, pause = 0, _FIRST_PAUSE_SECONDS
        while True:
            asked_pause = ""
            try:
                response = self._session.request(
                    "GET" if body is None else "POST",
                    url,
                    json=body,
                    timeout=self._timeout,
                    proxies={"no_proxy": host} if _is_this_machine(host) else None,
                )
                self._has_answered = True
                if response.status_code not in _TRY_AGAIN or retries == self._retries:
                    return response
                asked_pause = response.headers.get("Retry-After", "")
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError) as error:
                is_hopeless = isinstance(error, (requests.Timeout, requests.exceptions.SSLError))
                is_unknown = not self._has_answered and retries == _RETRIES_BEFORE_CONTACT
                if is_hopeless or is_unknown or retries == self._retries:
                    raise
            wait = max(pause, float(asked_pause)) if asked_pause.isdecimal() else pause
            time.sleep(min(wait, _LONGEST_PAUSE_SECONDS))
            retries, pause = retries + 1, 2 * pause

    def close(self) -> None:
        self._session.close()


def _keep_method(response: requests.Response, **_: Any) -> None:
    """After a 301 or 302, requests would drop the body and GET, as a browser does."""
    if response.status_code in (301, 302):
        response.status_code = 307


def _is_this_machine(host: str) -> bool:
    """A proxy would see the text, and then reach its own machine rather than this one."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").split(".")[-1] == "localhost"
    return address.is_loopback or address.is_unspecified

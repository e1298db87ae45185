"""Keep other sites' pages, open in a browser on this machine, away from the server."""

from __future__ import annotations

import ipaddress
import socket
from urllib.parse import urlsplit

from ..errors import OptionError
from .refusal import FOREIGN, Refusal
from .settings import Settings

_ANY = "*"


class Origins:
    def __init__(self, settings: Settings) -> None:
        self._hosts = {"localhost", settings.host.lower(), *map(_host_flag, settings.allow_host)}
        self._origins = set(map(_origin_flag, settings.allow_origin))
        self._checks = bool(settings.allow_host) or _listens_on_loopback(settings.host)

    def check(self, host: str | None, origin: str | None) -> None:
        """A foreign `Host` is a name that was pointed at this machine after its page loaded."""
        if not self._checks:
            return
        if host is not None and _ANY not in self._hosts:
            name = _name_in(host)
            if name not in self._hosts and not _is_loopback(name):
                raise Refusal(
                    f"The host {name:.99} is not this server's. To allow it, pass --allow_host.",
                    FOREIGN,
                )
        if origin is not None and origin.partition("://")[2] != host and not self._allows(origin):
            raise Refusal(
                f"Pages from {origin:.99} may not call this server. To allow them, pass "
                "--allow_origin.",
                FOREIGN,
            )

    def cors_headers(self, origin: str | None) -> dict[str, str]:
        if origin is None or not self._allows(origin):
            return {}
        return {
            "Access-Control-Allow-Origin": _ANY if _ANY in self._origins else origin,
            "Access-Control-Allow-Methods": "POST, GET",
            "Access-Control-Allow-Headers": "Content-Type",
            "Vary": "Origin",
        }

    def _allows(self, origin: str) -> bool:
        return _ANY in self._origins or origin.lower() in self._origins


def _name_in(host: str) -> str:
    """Without the port."""
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _listens_on_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError) as error:
        raise OptionError(f"--host is {host!r}, which is no address. Try 127.0.0.1.") from error
    return all(_is_loopback(str(address[0])) for *_, address in found)


def _host_flag(host: str) -> str:
    if "/" in host or not _name_in(host):
        raise OptionError(f"--allow_host is {host!r}; pass a name such as nmt.example.com.")
    return _name_in(host)


def _origin_flag(origin: str) -> str:
    scheme, _, host = origin.lower().rstrip("/").partition("://")
    if origin != _ANY and (not scheme or not host or "/" in host):
        raise OptionError(f"--allow_origin is {origin!r}; pass one such as https://example.com.")
    return origin.lower().rstrip("/")

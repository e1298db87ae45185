"""Start, watch for new versions, and stop."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import time
from typing import TYPE_CHECKING, Any, Awaitable, Callable, NoReturn, Sequence

from aiohttp import web

from ..errors import ServerError
from . import monitor, rest
from .config import ModelConfig
from .models import Models
from .origins import Origins
from .service import Service
from .settings import Settings

if TYPE_CHECKING:
    from .rpc import GrpcServer

log = logging.getLogger(__name__)

_CLOSING_SECONDS = 5.0  # for replies that are still on their way


def run(read_config: Callable[[], Sequence[ModelConfig]], settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM, then end the process."""
    origins = Origins(settings)
    monitor.log_with_times()
    asyncio.run(_serve(Models(read_config, settings), origins, settings))


async def _serve(models: Models, origins: Origins, settings: Settings) -> None:
    stop = _stop_on_signals()
    service = Service(models, settings)
    http = web.AppRunner(
        rest.application(service, origins),
        access_log=None,
        logger=monitor.http_logger(),
        handler_cancellation=True,
    )
    await http.setup()
    remote = None
    if settings.port:
        from . import rpc

        remote = rpc.GrpcServer(service)
        await _listen(remote.listen(settings.address(settings.port)), "port", settings)
    if settings.rest_api_port:
        site = web.TCPSite(http, settings.host, settings.rest_api_port, backlog=1024)
        await _listen(site.start(), "rest_api_port", settings)
    print("\n".join(_addresses(models, settings)), flush=True)

    async def until_stopped() -> None:
        await stop.wait()
        await _shut_down(service, http, remote)

    await asyncio.gather(service.lanes.work(), _watch(models, settings), until_stopped())


def _stop_on_signals() -> asyncio.Event:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)

    def on_signal(*_: Any) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        loop.call_soon_threadsafe(stop.set)

    for number in numbers:
        signal.signal(number, on_signal)
    return stop


async def _listen(listening: Awaitable[None], flag: str, settings: Settings) -> None:
    try:
        await listening
    except (OSError, RuntimeError) as error:
        address = settings.address(getattr(settings, flag))
        raise ServerError(
            f"cannot listen on {address}; it may be in use. Pass another --{flag}."
        ) from error


async def _shut_down(service: Service, http: web.AppRunner, remote: GrpcServer | None) -> NoReturn:
    """The ports stay open while requests finish, to tell health checks and new requests why."""
    seconds = service.settings.shutdown_seconds
    deadline = time.monotonic() + seconds
    log.info("stopping; requests under way have %g s. Signal again to stop at once.", seconds)
    service.admission.stopping = True
    if remote:
        await remote.announce_stop()
    while not service.admission.idle and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    if service.admission.idle:
        left = min(_CLOSING_SECONDS, max(0, deadline - time.monotonic()))
        closing = [http.cleanup(), remote.stop(left)] if remote else [http.cleanup()]
        await asyncio.wait(map(asyncio.ensure_future, closing), timeout=left)
        log.info("stopped.")
    else:
        log.warning("stopped with requests unanswered.")
    os._exit(0)  # Python would wait for a search or a load, which cannot be interrupted


def _addresses(models: Models, settings: Settings) -> list[str]:
    lines = []
    if settings.rest_api_port:
        site = f"http://{settings.address(settings.rest_api_port)}"
        lines += [f"Page  {site}/", *(f"REST  {site}/v1/models/{name}" for name in models.by_name)]
    if settings.port:
        lines.append(f"gRPC  {settings.address(settings.port)}")
    return lines


async def _watch(models: Models, settings: Settings) -> None:
    while settings.file_system_poll_wait_seconds:
        await asyncio.sleep(settings.file_system_poll_wait_seconds)
        await asyncio.to_thread(models.refresh)

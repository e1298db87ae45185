"""Start, watch for new versions, and stop."""

from __future__ import annotations

import asyncio
import signal
from dataclasses import dataclass
from typing import Any, Sequence

import grpc
from aiohttp import web

from ..errors import ServerError
from . import rest, rpc
from .batching import Batcher
from .models import Models
from .service import Service

GRACE_SECONDS = 30.0  # for the requests under way when the server is told to stop


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    rest_api_port: int
    file_system_poll_wait_seconds: float
    max_body_bytes: int
    max_queued_requests: int

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"


def run(configs: Sequence[Any], settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM."""
    models = Models(configs)
    models.refresh()
    for name, model in models.by_name.items():
        if not model.versions:
            raise ServerError(
                f"no version of {name} in {model.config.base_path} can be loaded. Export it again."
            )
    asyncio.run(_serve(models, settings))


async def _serve(models: Models, settings: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    batcher = Batcher(settings.max_queued_requests)
    service = Service(models, batcher)
    app = rest.application(service, settings.max_body_bytes)
    http = web.AppRunner(
        app, access_log=None, shutdown_timeout=GRACE_SECONDS, handler_cancellation=True
    )
    await http.setup()
    # Without the first option, a second server would silently share the port.
    limits = [
        ("grpc.so_reuseport", 0),
        ("grpc.max_receive_message_length", settings.max_body_bytes),
    ]
    remote = grpc.aio.server(options=limits)
    rpc.register(service, remote)
    chores = [asyncio.ensure_future(chore) for chore in (batcher.work(), _watch(models, settings))]
    try:
        await _listen(http, remote, settings)
        print("\n".join(_addresses(models, settings)), flush=True)
        await stop.wait()
    finally:
        await asyncio.gather(http.cleanup(), remote.stop(GRACE_SECONDS))
        for chore in chores:
            chore.cancel()


async def _listen(http: web.AppRunner, remote: Any, settings: Settings) -> None:
    flag = "port"
    try:
        if settings.port:
            remote.add_insecure_port(settings.address(settings.port))
        await remote.start()
        flag = "rest_api_port"
        if settings.rest_api_port:
            await web.TCPSite(http, settings.host, settings.rest_api_port, backlog=1024).start()
    except (OSError, RuntimeError) as error:
        address = settings.address(getattr(settings, flag))
        raise ServerError(
            f"cannot listen on {address}; it may be in use. Pass another --{flag}."
        ) from error


def _addresses(models: Models, settings: Settings) -> list[str]:
    site = f"http://{settings.address(settings.rest_api_port)}"
    web_lines = [f"Page  {site}/", *(f"REST  {site}/v1/models/{name}" for name in models.by_name)]
    return web_lines * bool(settings.rest_api_port) + [
        f"gRPC  {settings.address(settings.port)}"
    ] * bool(settings.port)


async def _watch(models: Models, settings: Settings) -> None:
    while settings.file_system_poll_wait_seconds:
        await asyncio.sleep(settings.file_system_poll_wait_seconds)
        await asyncio.get_running_loop().run_in_executor(None, models.refresh)

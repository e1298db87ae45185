"""TF Serving's REST API, with health and metrics."""

from __future__ import annotations

import asyncio
from typing import Awaitable, Callable, Iterator

from aiohttp import web

from . import descriptions, json_tensors, page
from .origins import Origins
from .refusal import BODY_TOO_LARGE, DEADLINE, Refusal
from .service import Service, aside_if_large, no_regression
from .version import Version

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_MODEL = "/v1/models/{name:[^/:]+}"
_SELECTORS = ("", "/versions/{version:[0-9]{1,19}}", "/labels/{label:[^/:]+}")
_CHUNK_CHARACTERS = 128 << 10


def application(service: Service, origins: Origins) -> web.Application:
    api = _Api(service, origins)
    app = web.Application(client_max_size=service.settings.max_body_bytes, middlewares=[api.guard])
    app.on_response_prepare.append(api.allow_origin)
    for path in (_MODEL + selector for selector in _SELECTORS):
        app.router.add_post(f"{path}:predict", api.predict)
        app.router.add_post(f"{path}:classify", api.classify)
        app.router.add_post(f"{path}:regress", api.regress)
        app.router.add_get(f"{path}/metadata", api.metadata)
        app.router.add_get(path, api.status)
    app.router.add_get("/health", api.health)
    app.router.add_get("/monitoring/prometheus/metrics", api.metrics)
    app.add_routes(page.routes(service.models))
    return app


class _Api:
    def __init__(self, service: Service, origins: Origins) -> None:
        self._service = service
        self._origins = origins

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Checks where a request is from, keeps its deadline, and words its refusal."""
        try:
            if not request.path.startswith("/v1/") and self._is_welcome(request):
                return await handler(request)
            with self._service.monitor.request("REST"):
                self._check_origin(request)
                return await self._in_time(request, handler)
        except Refusal as refusal:
            return web.json_response({"error": str(refusal)}, status=refusal.reason.http_status)

    async def allow_origin(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(self._origins.cors_headers(request.headers.get("Origin")))

    async def predict(self, request: web.Request) -> web.StreamResponse:
        version = self._version(request)
        with self._service.admission.holding(_body_bound(request)):
            data = await _body(request)
            asked = await aside_if_large(len(data), json_tensors.to_predict, data, version)
            async with self._service.predicted(version, asked.signature, asked.inputs) as outputs:
                return await _reply(request, json_tensors.prediction(outputs, asked.in_rows))

    async def classify(self, request: web.Request) -> web.StreamResponse:
        version, most = self._version(request), request.client_max_size
        with self._service.admission.holding(_body_bound(request)):
            data = await _body(request)
            name, texts = await aside_if_large(len(data), json_tensors.to_classify, data, most)
            async with self._service.classified(version, name, texts) as outputs:
                return await _reply(request, json_tensors.classification(outputs))

    async def regress(self, request: web.Request) -> web.Response:
        self._version(request)
        raise no_regression()

    async def status(self, request: web.Request) -> web.Response:
        name = request.match_info["name"]
        return web.json_response(descriptions.status(self._service.models, name, _number(request)))

    async def metadata(self, request: web.Request) -> web.Response:
        version = self._version(request)
        return web.json_response(
            {
                "model_spec": descriptions.model_spec(version),
                "metadata": {"signature_def": descriptions.signature_defs(version)},
            }
        )

    async def health(self, request: web.Request) -> web.Response:
        if self._service.admission.stopping:
            return web.json_response({"status": "stopping"}, status=503)
        return web.json_response({"status": "ok"})

    async def metrics(self, request: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=self._service.monitor.exposition(), headers=headers)

    def _check_origin(self, request: web.Request) -> None:
        self._origins.check(request.headers.get("Host"), request.headers.get("Origin"))

    def _is_welcome(self, request: web.Request) -> bool:
        try:
            self._check_origin(request)
        except Refusal:
            return False
        return True

    async def _in_time(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.method == "OPTIONS":
            if "://" not in request.headers.get("Origin", ""):
                raise Refusal("Origin header is missing in CORS preflight")
            return web.Response()
        if request.match_info.http_exception or request.query_string:
            raise Refusal(f"Malformed request: {request.method} {request.path_qs:.200}")
        milliseconds = self._service.settings.rest_api_timeout_in_ms
        try:
            return await asyncio.wait_for(handler(request), milliseconds / 1000)
        except asyncio.TimeoutError:
            raise Refusal(
                f"The request took over {milliseconds} ms. Send fewer rows, or raise "
                "--rest_api_timeout_in_ms.",
                DEADLINE,
            ) from None

    def _version(self, request: web.Request) -> Version:
        found = request.match_info
        return self._service.models.find(found["name"], _number(request), found.get("label"))


def _number(request: web.Request) -> int | None:
    return int(request.match_info["version"]) if "version" in request.match_info else None


def _body_bound(request: web.Request) -> int:
    if request.content_length is None or "Content-Encoding" in request.headers:
        return request.client_max_size
    return min(request.content_length, request.client_max_size)


async def _body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(
            f"The body is over {request.client_max_size} bytes. Send fewer rows, or raise "
            "--max_body_bytes.",
            BODY_TOO_LARGE,
        ) from None
    except web.RequestPayloadError:
        raise Refusal("The body does not match its Content-Encoding or length.") from None


async def _reply(request: web.Request, pieces: Iterator[str]) -> web.StreamResponse:
    """A large reply is sent as it is written: it is never whole in memory, and holds nobody up."""
    headers = {"Content-Type": "application/json; charset=utf-8"}
    chunk = _next_chunk(pieces)
    if len(chunk) < _CHUNK_CHARACTERS:
        return web.Response(body=chunk.encode(), headers=headers)
    response = web.StreamResponse(headers=headers)
    try:
        await response.prepare(request)
        while chunk:
            await response.write(chunk.encode())
            await asyncio.sleep(0)
            chunk = _next_chunk(pieces)
    finally:
        if chunk and request.transport:  # no error can follow half a reply
            request.transport.abort()
    return response


def _next_chunk(pieces: Iterator[str]) -> str:
    taken, size = [], 0
    for piece in pieces:
        taken.append(piece)
        size += len(piece)
        if size >= _CHUNK_CHARACTERS:
            break
    return "".join(taken)

"""TF Serving's REST API, and the page at /."""

from __future__ import annotations

import asyncio
import json
from pathlib import Path
from typing import Any, Callable

from aiohttp import web
from google.protobuf.json_format import MessageToDict

from ..exports import contract
from . import json_tensors
from .models import Version
from .refusal import Refusal
from .service import Service, metadata

_MODEL = "/v1/models/{name:[^/:]+}"
_SELECTORS = ("", "/versions/{version:[0-9]{1,18}}", "/labels/{label:[^/:]+}")
_INLINE_VALUES = 20_000  # a larger reply is written in a thread, so that others are not held up


def application(service: Service, max_body_bytes: int) -> web.Application:
    api = _Api(service)
    app = web.Application(client_max_size=max_body_bytes, middlewares=[_errors_as_json])
    for path in (_MODEL + selector for selector in _SELECTORS):
        app.router.add_post(f"{path}:predict", api.predict)
        app.router.add_post(f"{path}:classify", api.classify)
        app.router.add_get(f"{path}/metadata", api.metadata)
        app.router.add_get(path, api.status)
    app.router.add_get("/", api.page)
    app.router.add_get("/models.json", api.listing)
    return app


@web.middleware
async def _errors_as_json(request: web.Request, handler: Callable[..., Any]) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        message, status = str(refusal), refusal.http_status
    except web.HTTPRequestEntityTooLarge:
        message, status = (
            f"The body is over {request.client_max_size} bytes. Send fewer rows, or raise "
            "--max_body_bytes.",
            413,
        )
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        if not request.path.startswith("/v1/"):
            raise
        message, status = f"Malformed request: {request.method} {request.path}", 400
    return web.json_response({"error": message}, status=status)


class _Api:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def predict(self, request: web.Request) -> web.Response:
        body, name = await _body(request)
        version = self._version(request)
        inputs = json_tensors.inputs_of(body, sorted(version.signature(name).inputs))
        outputs = await self._service.predict(version, name, inputs)

        def reply() -> str:
            return json.dumps(json_tensors.reply_to(body, outputs), ensure_ascii=False)

        small = sum(values.size for values in outputs.values()) < _INLINE_VALUES
        return web.json_response(
            text=reply() if small else await asyncio.get_running_loop().run_in_executor(None, reply)
        )

    async def classify(self, request: web.Request) -> web.Response:
        body, name = await _body(request)
        results = await self._service.classify(
            self._version(request), name, json_tensors.examples_of(body)
        )
        return web.json_response({"results": results})

    async def status(self, request: web.Request) -> web.Response:
        return web.json_response(
            _as_dict(self._service.status(request.match_info["name"], _number(request)))
        )

    async def metadata(self, request: web.Request) -> web.Response:
        reply = _as_dict(metadata(self._version(request)))
        del reply["metadata"]["signature_def"]["@type"]
        return web.json_response(reply)

    async def page(self, request: web.Request) -> web.FileResponse:
        return web.FileResponse(Path(__file__).with_name("page.html"))

    async def listing(self, request: web.Request) -> web.Response:
        """What the page needs to know of each model."""
        models = self._service.models
        manifests = {name: models.find(name).manifest for name in models.by_name}
        return web.json_response(
            [
                {"name": name, "input": m.input_form(), "detailed": "detailed" in m.signatures}
                for name, m in manifests.items()
            ]
        )

    def _version(self, request: web.Request) -> Version:
        found = request.match_info
        return self._service.models.find(found["name"], _number(request), found.get("label"))


def _number(request: web.Request) -> int | None:
    return int(request.match_info["version"]) if "version" in request.match_info else None


async def _body(request: web.Request) -> tuple[dict[str, Any], str]:
    """The JSON object, and the signature that it names."""
    try:
        body = json.loads((await request.read()).decode("utf-8-sig", "surrogateescape"))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"JSON Parse error: {error}") from error
    if not isinstance(body, dict) or not isinstance(body.get("signature_name", ""), str):
        raise Refusal("The body must be a JSON object, and its signature_name a string.")
    return body, body.get("signature_name") or contract.DEFAULT_SIGNATURE


def _as_dict(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )

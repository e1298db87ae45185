"""The translator page at /, and what it needs to know of each model."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from aiohttp import web

from ...exports import contract
from ..models import Models
from ..version import Version

_FILES = {"/": "index.html", "/page.css": "page.css", "/page.js": "page.js"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def routes(models: Models) -> list[web.RouteDef]:
    async def file(request: web.Request) -> web.FileResponse:
        return web.FileResponse(Path(__file__).with_name(_FILES[request.path]), headers=_HEADERS)

    async def listing(request: web.Request) -> web.Response:
        newest = [_facts(models.find(name)) for name in models.by_name]
        return web.json_response(newest, headers=_HEADERS)

    return [web.get("/models.json", listing), *(web.get(path, file) for path in _FILES)]


def _facts(version: Version) -> dict[str, Any]:
    manifest, model = version.manifest, version.manifest.model
    guided = contract.GUIDED in manifest.signatures
    detailed = contract.GUIDED_DETAILED if guided else "detailed"
    return {
        "name": version.model,
        "version": str(version.number),
        "languages": [model.src_lang or model.src, model.tgt_lang or model.tgt],
        "guided": guided,
        "rawText": guided and not model.raw_text_fault,
        "subwords": bool(model.subword_option),
        "inputForm": manifest.input_form(),
        "plainSignature": contract.GUIDED if guided else contract.DEFAULT_SIGNATURE,
        "detailedSignature": detailed if detailed in manifest.signatures else None,
    }

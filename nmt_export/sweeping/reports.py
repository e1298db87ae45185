"""Write a sweep's result files, in place of none but those that a sweep wrote."""

from __future__ import annotations

import contextlib
import csv
import hashlib
import json
import logging
import os
import re
from pathlib import Path

from ..errors import LoadError, PublishError, listing
from ..text.files import replacing
from . import configs, page, tables
from .results import JSON_FILE, SweepResult

log = logging.getLogger(__name__)

CSV_FILE, PAGE_FILE = "results.csv", "results.html"
_LISTED_FILES = (CSV_FILE, PAGE_FILE, configs.ALL_MODELS, configs.SAVED_MODELS)


def earlier_files(base: Path) -> dict[str, str]:
    """The digests of the result files that are there. Any that is not a sweep's is refused."""
    present = [name for name in (JSON_FILE, *_LISTED_FILES) if os.path.lexists(base / name)]
    ours = {}
    with contextlib.suppress(LoadError):
        earlier = SweepResult.read(base)
        for name in filter(lambda name: (base / name).is_file(), present):
            data = (base / name).read_bytes()
            if name == JSON_FILE or _wrote(earlier, name, data):
                ours[name] = _digest(data)
    foreign = [name for name in present if name not in ours]
    if foreign:
        raise PublishError(
            f"a sweep would replace {listing(foreign)} in {base}, which no sweep of this or an "
            "earlier release wrote, or which has been changed since. Move that away, or pass "
            "another folder as --export_path."
        )
    return ours


def write_all(result: SweepResult) -> None:
    earlier = earlier_files(result.base)
    texts = {
        CSV_FILE: tables.as_csv(result),
        PAGE_FILE: page.render(result),
        **configs.config_files(result),
    }
    # results.json goes first and lists the old digests too, so a kill in between disowns nothing.
    result.files = {name: [earlier[name]] for name in _LISTED_FILES if name in earlier}
    for name, text in texts.items():
        result.files.setdefault(name, []).append(_digest(text.encode("utf-8", "replace")))
    for name, text in {JSON_FILE: result.as_json(), **texts}.items():
        with replacing(result.base / name) as file:
            file.write(text)
    for name in earlier.keys() - {JSON_FILE, *texts}:
        (result.base / name).unlink()
    if earlier:
        log.info("replaced the results of the last sweep in %s.", result.base)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _wrote(earlier: SweepResult, name: str, data: bytes) -> bool:
    if earlier.format_version > 1:
        return _digest(data) in earlier.files.get(name, [])
    # Format 1 kept no digests, so its files are known by holding just what results.json does.
    text, names = data.decode("utf-8", "replace"), [variant.name for variant in earlier.variants]
    if name == PAGE_FILE:
        return "<h1>Sweep results</h1>" in text and all(each in text for each in names)
    if name == CSV_FILE:
        settings = json.loads((earlier.base / JSON_FILE).read_bytes())["differing_settings"]
        heading = ["name", *(tables.FIGURES if earlier.ranked else ()), "state", "run", *settings]
        rows = list(csv.reader(text.splitlines(keepends=True)))
        return rows[:1] == [heading] and [row[:1] for row in rows[1:]] == [[n] for n in names]
    written = configs.config_files(earlier).get(name, "")
    folder = re.compile(r'(?<=base_path: ").*/')  # the base may have moved
    return folder.sub("", text) == folder.sub("", written)

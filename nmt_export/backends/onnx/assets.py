"""The files from which an ONNX export handles text."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

from ...exports.manifest import Manifest
from ...text.lexicon import Segmenter
from ...text.recipe import Recipe
from ...text.segmenters import SUBWORD_FILES, library_segmenter
from ...text.side import TextSide
from ...text.vocabularies import Text
from .text_ops import as_strings

FOLDER = "assets"
TEXT_FILE = "text.json"
RECIPE_FILE = "recipe.json"


def write(version_dir: Path, side: TextSide) -> None:
    folder = version_dir / FOLDER
    folder.mkdir()
    stored = json.dumps(dataclasses.asdict(side.text), ensure_ascii=False, indent=0)
    (folder / TEXT_FILE).write_text(stored, "utf-8")
    (folder / RECIPE_FILE).write_text(side.recipe.to_json(), "utf-8")
    if side.subwords:
        (folder / SUBWORD_FILES[side.subwords.option]).write_bytes(side.subwords.file_content())


def read(version_dir: Path, manifest: Manifest) -> tuple[TextSide, Segmenter]:
    """The subword model comes as the segmenter alone, since a library holds it."""
    folder, option = version_dir / FOLDER, manifest.model.embedded_subwords
    text = Text(**json.loads((folder / TEXT_FILE).read_text("utf-8")))
    recipe = Recipe.from_json((folder / RECIPE_FILE).read_text("utf-8"))
    side = TextSide(text, None, manifest.model.segments_targets, recipe)
    if not option:
        return side, None
    segment = library_segmenter(
        option, (folder / SUBWORD_FILES[option]).read_bytes(), text.bpe_delimiter
    )

    def segmenter(raw: Any, plainly_spaced: Any) -> Any:
        rows = raw if option == "spm" else plainly_spaced  # it has rules of its own
        return as_strings(
            [segment(row) if plain.strip(" ") else "" for row, plain in zip(rows, plainly_spaced)]
        )

    return side, segmenter

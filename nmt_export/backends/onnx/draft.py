"""An ONNX export before it is written, and the check of its files."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from ...errors import VerificationError, listing
from ...exports.blueprint import Blueprint
from ...exports.manifest import Manifest
from ...exports.repository import ONNX_WEIGHTS_FILE
from ...exports.sharing import share
from . import assets
from .build import Built


class OnnxDraft:
    def __init__(self, blueprint: Blueprint, is_int8: bool) -> None:
        self._built, self._text_side = Built(blueprint, is_int8), blueprint.text_side

    def write(self, folder: Path, manifest: Manifest, same_weights: Path | None) -> None:
        for name, content in self._built.files(manifest.options).items():
            (folder / name).write_bytes(content)
        if same_weights:
            share(same_weights / ONNX_WEIGHTS_FILE, folder / ONNX_WEIGHTS_FILE)
        else:
            self._built.weights.write(folder / ONNX_WEIGHTS_FILE)
        assets.write(folder, self._text_side)

    def verifier(self, manifest: Manifest) -> Callable[[Path], None]:
        """Checks the bytes. The exporter then runs the files beside the model in TensorFlow."""

        def verify(folder: Path) -> None:
            changed = self._built.weights.changed_in(folder / ONNX_WEIGHTS_FILE)
            if changed:
                raise VerificationError.of(
                    f"these weights are not the checkpoint's: {listing(changed, 3)}"
                )
            for name, content in self._built.files(manifest.options).items():
                if (folder / name).read_bytes() != content:
                    raise VerificationError.of(f"{name} is not as it was written")

        return verify

    def close(self) -> None:
        self._built.weights.release()

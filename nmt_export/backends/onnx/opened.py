"""An ONNX export as an `OpenExport`: the text pipeline in NumPy, around ONNX Runtime."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from ...errors import LoadError, OptionError
from ...exports import contract
from ...exports.examples import text_of
from ...exports.flags import NOT_QUANTIZED
from ...exports.manifest import Manifest
from ...options import Decoding
from ...text.lexicon import Fed
from ...text.limits import MAX_ROW_BYTES
from ...text.pipeline import Call, Pipeline
from . import assets
from .session import SessionSearch
from .text_ops import EagerText, as_strings

_OPS = EagerText()


class OnnxExport:
    def __init__(self, version_dir: Path, manifest: Manifest, threads: int) -> None:
        self.manifest = manifest
        try:
            side, segmenter = assets.read(version_dir, manifest)
            is_int8 = manifest.quantization != NOT_QUANTIZED
            self._search = SessionSearch(version_dir, threads, short_products=is_int8)
        except Exception as error:  # the libraries' errors have no common base
            cause = str(error).strip().splitlines()[0][-200:].rstrip(".")
            raise LoadError(
                f"cannot load {version_dir}: {cause}. Copy it again, or export again."
            ) from error
        self._pipeline = Pipeline(_OPS, side, segmenter, self._search, manifest.signatures)

    def call(
        self,
        signature: str,
        inputs: Mapping[str, Any],
        outputs: Sequence[str] | None = None,
        decoding: Decoding | None = None,
        best_only: bool = False,
    ) -> dict[str, np.ndarray]:
        wanted = outputs or self.manifest.signatures[signature].outputs
        if signature == "classify":
            inputs = {contract.INPUT: [text_of(e) for e in _array(inputs[contract.EXAMPLES]).flat]}
        fed = {key: _as_rows(strings) for key, strings in inputs.items()}
        if len({int(_OPS.length(each.rows)) for each in fed.values()}) > 1:
            raise OptionError(contract.ONE_FOR_EACH[signature])
        options = (decoding or self.manifest.options).inputs()
        call = Call(
            source=fed[contract.INPUT],
            options=fed.get(contract.OPTIONS, _NO_ROWS),
            target_text=fed.get(contract.TARGET_TEXT, _NO_ROWS),
            target_tokens=fed.get(contract.TARGET_TOKENS, _NO_ROWS),
            defaults={name: _OPS.constant(value) for name, value in options.items()},
            best_only=_OPS.constant(best_only or signature == "best"),
            detailed=_OPS.constant(signature in contract.DETAILED),
            with_attention="attention" in wanted,
        )
        made = self._pipeline(call)
        return {key: _narrowed(made.of_signature(signature, key)) for key in wanted}

    def close(self) -> None:
        self._search.close()


def _array(strings: Any) -> np.ndarray:
    return np.atleast_1d(np.asarray(strings, dtype=object))


def _as_rows(strings: Any) -> Fed:
    """Strings of any rank as [batch]. A row of several is tokens."""
    rows = [
        b" ".join(map(_as_bytes, row.flat)) if isinstance(row, np.ndarray) else _as_bytes(row)
        for row in _array(strings)
    ]
    oversized: Any = np.array([len(row) > MAX_ROW_BYTES for row in rows], bool)
    texts = ["" if over else row.decode("utf-8", "replace") for row, over in zip(rows, oversized)]
    return Fed(as_strings(texts), oversized)


def _as_bytes(string: str | bytes) -> bytes:
    return string if isinstance(string, bytes) else string.encode("utf-8", "replace")


def _narrowed(values: Any) -> np.ndarray:
    """The signatures promise 32-bit integers."""
    return values.astype(np.int32) if values.dtype == np.int64 else values


_NO_ROWS = _as_rows([])

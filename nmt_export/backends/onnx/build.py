"""model.onnx: padded ids in and out, with the whole search inside. docs/onnx.md describes it."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ...exports.blueprint import Blueprint
from ...exports.repository import ONNX_FILE, ONNX_PACKED_FILE
from ...network.ragged import Ragged, highest
from ...options import Decoding
from ...search.request import NO_PIECE, SEARCH_OPTIONS, PhraseTable, Request, RowOptions
from ...search.translation import Searcher
from ...version import __version__
from ..graph import Value
from .int8 import Int8Network
from .network_ops import OnnxNetwork
from .packing import with_local_matrices
from .writer import OnnxWriter, described

_OPSETS = {"": 18, "com.microsoft": 1}
_IR_VERSION = 8

# An input with a default may be left out. Sizes are named apart, since a default has its own.
_DEFAULTS: dict[str, Any] = {
    "best_only": False,
    "with_attention": False,
    "target_ids": np.zeros([0, 0], int),
    "target_lengths": np.zeros([0], int),
    "phrase_pieces": [[NO_PIECE]],
    "phrase_lengths": [0],
    "phrase_roles": [0],
    "sentence_phrases": [[0]],
}


class Built:
    def __init__(self, blueprint: Blueprint, is_int8: bool) -> None:
        self._writer = OnnxWriter()
        self.weights = self._writer.weights
        ops = self._ops = (Int8Network if is_int8 else OnnxNetwork)(self._writer)
        self._inputs: list[Any] = []
        text = blueprint.text_side.text
        found = Searcher(ops, blueprint.networks, text, blueprint.shortlist)(self._request())

        eos = text.target_id(text.eos)
        ends = ops.equal(found.ids, eos)
        beam, step = ["batch", "beam"], ["batch", "beam", "time"]
        outputs: dict[str, tuple[Any, list[str]]] = {
            "ids": (found.padded(ops, found.ids, eos), step),
            "lengths": (found.count_of(ops, ~ends), beam),
            "finished": (found.count_of(ops, ends) > 0, beam),
            "scores": (found.scores, beam),
            "log_probs": (found.log_probs, beam),
            "token_log_probs": (found.padded(ops, found.token_log_probs, 0.0), step),
            "attended": (found.padded(ops, found.attended, 0), step),
            "attention": (found.padded_attention(ops), [*step, "attended_source"]),
            "unknown_phrase": (found.unknown_phrase, ["batch"]),
            "unmet": (found.unmet, ["batch"]),
        }
        named = [
            described(self._writer.named(v, key), shape) for key, (v, shape) in outputs.items()
        ]
        self._graph = self._writer.graph(self._inputs, named)
        del self._ops  # it refers to the checkpoint's arrays

    def _input(self, name: str, kind: type, shape: list[Any]) -> Value:
        value = self._writer.fresh(self._writer.dtypes[kind], name)
        self._inputs.append(described(value, shape))
        return value

    def _request(self) -> Request:
        ops = self._ops
        ids = self._input("source_ids", int, ["batch", "source"])
        lengths = self._input("source_lengths", int, ["batch"])
        batch, defaults = ops.length(lengths), Decoding().inputs()
        given = {name: self._input(name, type(defaults[name]), [None]) for name in SEARCH_OPTIONS}
        options = RowOptions(lambda name: ops.fill([batch], given[name]))
        optional = {
            name: self._input(
                name, bool if np.ndim(default) == 0 else int, [None] * np.ndim(default)
            )
            for name, default in _DEFAULTS.items()
        }
        target_lengths, numbers = optional["target_lengths"], optional["sentence_phrases"]
        targets = Ragged.of_padded(ops, optional["target_ids"], target_lengths)
        none = ops.fill([batch], 0)
        return Request(
            source=Ragged.of_padded(ops, ids, lengths),
            options=options,
            beams=highest(ops, given["beam_width"]),
            best_only=optional["best_only"],
            phrases=PhraseTable(
                optional["phrase_pieces"],
                optional["phrase_lengths"],
                optional["phrase_roles"],
                ops.fill([batch, ops.length(numbers, 1)], numbers),
            ),
            scoring=ops.length(target_lengths) > 0,
            targets=Ragged(
                targets.values,
                ops.concat([targets.starts, none])[:batch],
                ops.concat([targets.lengths, none])[:batch],
            ),
            with_attention=optional["with_attention"],
        )

    def files(self, decoding: Decoding) -> dict[str, bytes]:
        """By name, with these options as the defaults of their inputs."""
        model = helper.make_model(
            self._graph,
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="nmt_export",
            producer_version=__version__,
        )
        options = {name: [getattr(decoding, name)] for name in SEARCH_OPTIONS}
        for name, default in {**options, **_DEFAULTS}.items():
            array = np.asarray(default)
            array = array.astype(np.float32) if array.dtype.kind == "f" else array
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        models = {ONNX_FILE: model, ONNX_PACKED_FILE: with_local_matrices(model)}
        return {name: each.SerializeToString(deterministic=True) for name, each in models.items()}

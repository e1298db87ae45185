"""The trainer's variable names and shapes, and how they become a `Network`.

The mapping is written once, against a `take(name, shape)` function. Run with a recorder it
lists what a checkpoint must hold; run with a reader it loads the weights.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Callable

import numpy as np

from ..errors import listing
from ..network.weights import Attention, Cell, Decoder, Encoder, Network
from .architecture import FORK_REMEDY, Architecture
from .names import DECODER, ENCODER, GNMT_ATTENTION, Shape, Shapes

Take = Callable[[str, Shape], np.ndarray]

OUTPUT_KERNEL = f"{DECODER}/output_projection/kernel"
OUTPUT_BIAS = f"{DECODER}/output_projection/bias"
PRETRAINED = "pretrain_embeddings/emb_mat_var"
PRETRAINED_ROWS = 3

_NORMS = ("input", "transform", "forget", "output", "state")


@dataclass(frozen=True)
class Embedding:
    """An embedding variable. Its height comes from the checkpoint, not from hparams."""

    name: str
    shape: Shape

    @property
    def pretrained(self) -> bool:
        return self.name.endswith(PRETRAINED)


def embeddings(shared: bool, shapes: Shapes, units: int = 0) -> tuple[Embedding, Embedding]:
    def find(scope: str, name: str) -> Embedding:
        pretrained = f"{scope}/{PRETRAINED}"
        if len(shapes.get(pretrained, ())) == 2:
            return Embedding(pretrained, (PRETRAINED_ROWS, shapes[pretrained][1]))
        found = shapes.get(f"{scope}/{name}") or (0,)
        return Embedding(f"{scope}/{name}", (found[0], units))

    if shared:
        both = find("embeddings", "embedding_share")
        return both, both
    return (
        find("embeddings/encoder", "embedding_encoder"),
        find("embeddings/decoder", "embedding_decoder"),
    )


def vocabulary_sizes(shared: bool, shapes: Shapes) -> tuple[int, int]:
    """Source and target sizes as the weights have them, or 0 where they do not tell."""
    source, target = (0 if e.pretrained else e.shape[0] for e in embeddings(shared, shapes))
    target = target or (shapes.get(OUTPUT_KERNEL) or (0,))[-1]
    return (target if shared else source), target


def expected_shapes(arch: Architecture, shapes: Shapes) -> dict[str, Shape]:
    expected: dict[str, Shape] = {}

    def record(name: str, shape: Shape) -> np.ndarray:
        expected[name] = shape
        return np.broadcast_to(np.float32(1), shape)

    source, target = (
        record(e.name, e.shape) for e in embeddings(arch.share_vocab, shapes, arch.num_units)
    )
    Mapper(arch, shapes, record).network(source, target)
    return expected


def mismatches(arch: Architecture, shapes: Shapes) -> list[str]:
    """How a checkpoint's weights differ from an architecture. No variable is passed over."""
    expected = expected_shapes(arch, shapes)
    missing = [name for name in expected if name not in shapes]
    misshapen = [
        f"{name}: found {list(shapes[name])}, expected {list(shape)}"
        for name, shape in expected.items()
        if shapes.get(name, shape) != shape
    ]
    unknown = [
        f"{name} {list(shape)}" for name, shape in sorted(shapes.items()) if name not in expected
    ]
    sections = {
        "the checkpoint lacks": missing,
        "these have other shapes": misshapen,
        "the checkpoint also has these unknown variables": unknown,
    }
    lines = [
        f"{title}:\n  " + listing(names, 12, "\n  ") for title, names in sections.items() if names
    ]
    if not lines:
        return []
    depth = len({m for name in shapes for m in re.findall(rf"{DECODER}/.*?cell_(\d+)", name)}) or 1
    if depth != arch.num_decoder_layers:
        lines.append(f"hparams has {arch.num_decoder_layers} decoder layers, the weights {depth}.")
    remedy = "Pass the hparams that it was trained with as --hparams_path. " + FORK_REMEDY
    return ["\n".join([f"hparams ({arch}) does not match the weights;", *lines, remedy])]


@dataclass(frozen=True)
class Mapper:
    arch: Architecture
    shapes: Shapes
    take: Take
    old_gnmt_layout: bool = False

    def network(
        self, source_embedding: np.ndarray, target_embedding: np.ndarray, reverses: bool = False
    ) -> Network:
        encoder = None if self.arch.encoder_type == "none" else self._encoder(source_embedding)
        encoder = encoder and replace(encoder, source_reverse=reverses)
        return Network(encoder, self._decoder(target_embedding))

    def _encoder(self, embedding: np.ndarray) -> Encoder:
        arch, width = self.arch, embedding.shape[1]
        layers, residual = arch.num_encoder_layers, arch.num_encoder_residual_layers
        if arch.encoder_type == "uni":
            return Encoder(
                embedding, (), (), self._stack(f"{ENCODER}/rnn", layers, residual, width)
            )
        both_ways = (layers // 2, residual // 2) if arch.encoder_type == "bi" else (1, 0)
        forward, backward = (
            self._stack(f"{ENCODER}/bidirectional_rnn/{direction}", *both_ways, width)
            for direction in ("fw", "bw")
        )
        upper_layers = layers - 1 if arch.encoder_type == "gnmt" else 0
        upper = self._stack(f"{ENCODER}/rnn", upper_layers, residual, 2 * arch.num_units)
        return Encoder(embedding, forward, backward, upper)

    def _decoder(self, embedding: np.ndarray) -> Decoder:
        arch, units, width = self.arch, self.arch.num_units, embedding.shape[1]
        layers, residual = arch.num_decoder_layers, arch.num_decoder_residual_layers
        memory = units * (2 if arch.encoder_type == "bi" else 1)
        if not arch.attention:
            cells, attention = self._stack(DECODER, layers, residual, width), None
        elif arch.gnmt_decoder:
            scope = GNMT_ATTENTION
            cells = [self._cell(scope, width, memory, residual=False)] + [
                self._cell(
                    f"{DECODER}/multi_rnn_cell/cell_{index}",
                    units,
                    memory,
                    residual=index >= layers - residual,
                    attention_last=self.old_gnmt_layout,
                )
                for index in range(1, layers)
            ]
            attention = self._attention(scope, memory)
        else:
            cells = self._stack(f"{DECODER}/attention", layers, residual, width, fed=units)
            attention = self._attention(f"{DECODER}/attention", memory)
        words = vocabulary_sizes(arch.share_vocab, self.shapes)[1]
        return Decoder(
            style=arch.attention_architecture,
            embedding=embedding,
            cells=cells,
            attention=attention,
            output_attention=arch.output_attention,
            pass_hidden_state=arch.pass_hidden_state,
            output_kernel=self.take(OUTPUT_KERNEL, (units, words)),
            output_bias=self.take(OUTPUT_BIAS, (words,)) if OUTPUT_BIAS in self.shapes else None,
        )

    def _attention(self, scope: str, memory: int) -> Attention:
        take, units, kind = self.take, self.arch.num_units, self.arch.attention
        keys = take(f"{DECODER}/memory_layer/kernel", (memory, units))
        bias = query = vector = layer = None
        if kind == "scaled_luong":
            keys = keys * take(f"{scope}/luong_attention/attention_g", ())
        if kind.endswith("bahdanau"):
            query = take(f"{scope}/bahdanau_attention/query_layer/kernel", (units, units))
            vector = take(f"{scope}/bahdanau_attention/attention_v", (units,))
            if kind == "normed_bahdanau":
                gain = take(f"{scope}/bahdanau_attention/attention_g", ())
                vector = gain * vector / np.linalg.norm(vector)
                bias = take(f"{scope}/bahdanau_attention/attention_b", (units,))
        if not self.arch.gnmt_decoder:
            layer = take(f"{scope}/attention_layer/kernel", (units + memory, units))
        return Attention(keys, bias, query, vector, layer)

    def _stack(
        self, scope: str, layers: int, residual: int, width: int, fed: int = 0
    ) -> list[Cell]:
        return [
            self._cell(
                f"{scope}/multi_rnn_cell/cell_{index}" if layers > 1 else scope,
                self.arch.num_units if index else width,
                0 if index else fed,
                residual=index >= layers - residual,
            )
            for index in range(layers)
        ]

    def _cell(
        self, scope: str, width: int, fed: int, residual: bool, attention_last: bool = False
    ) -> Cell:
        """A cell whose inputs are `width` values from below and `fed` values of attention."""
        take, kind, units = self.take, self.arch.unit_type, self.arch.num_units
        inputs, forget_bias = width + fed, np.float32(self.arch.forget_bias)
        bias, inner = None, {}
        if kind == "nas":
            kernel = take(f"{scope}/nas_cell/kernel", (inputs, 8 * units))
            recurrent = take(f"{scope}/nas_cell/recurrent_kernel", (units, 8 * units))
        elif kind == "gru":
            gates = take(f"{scope}/gru_cell/gates/kernel", (inputs + units, 2 * units))
            candidate = take(f"{scope}/gru_cell/candidate/kernel", (inputs + units, units))
            kernel, recurrent = np.hstack([gates[:inputs], candidate[:inputs]]), gates[inputs:]
            inner["candidate_kernel"] = candidate[inputs:]
            gate_bias = take(f"{scope}/gru_cell/gates/bias", (2 * units,))
            bias = np.hstack([gate_bias, take(f"{scope}/gru_cell/candidate/bias", (units,))])
        else:
            scope += "/basic_lstm_cell" if kind == "lstm" else "/layer_norm_basic_lstm_cell"
            kernel = take(f"{scope}/kernel", (inputs + units, 4 * units))
            recurrent = kernel[width : width + units] if attention_last else kernel[inputs:]
            if kind == "lstm":
                bias = take(f"{scope}/bias", (4 * units,)).copy()
                bias[2 * units : 3 * units] += forget_bias
            else:
                for norm in _NORMS:
                    inner[f"{norm}_gain"] = take(f"{scope}/{norm}/gamma", (units,))
                    inner[f"{norm}_shift"] = take(f"{scope}/{norm}/beta", (units,))
                inner["forget_shift"] = inner["forget_shift"] + forget_bias
        attention = kernel[width + units :] if attention_last else kernel[width:inputs]
        return Cell(
            kind, kernel[:width], attention if fed else None, recurrent, bias, inner, residual
        )

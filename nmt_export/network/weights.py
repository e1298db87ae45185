"""A trained model as plain NumPy arrays, free of the trainer's names and file formats."""

from __future__ import annotations

from dataclasses import dataclass, is_dataclass
from typing import Any, Mapping, Sequence

from numpy import ndarray


@dataclass(frozen=True)
class Cell:
    """One recurrent layer. Kernels hold their gates side by side, in the trainer's order."""

    kind: str  # lstm, gru, layer_norm_lstm or nas
    input_kernel: ndarray  # [input, gates * units]
    attention_kernel: ndarray | None  # [attention, gates * units], if attention is fed to it
    recurrent_kernel: ndarray  # [units, gates * units]
    bias: ndarray | None  # [gates * units], forget_bias included
    inner: Mapping[str, ndarray]  # weights that only this kind of cell has
    residual: bool

    @property
    def units(self) -> int:
        return int(self.recurrent_kernel.shape[0])


@dataclass(frozen=True)
class Encoder:
    """Bidirectional layers, if any, with unidirectional layers, if any, on top."""

    embedding: ndarray  # [source vocabulary, width]
    forward: Sequence[Cell]
    backward: Sequence[Cell]
    upper: Sequence[Cell]
    source_reverse: bool = False


@dataclass(frozen=True)
class Attention:
    """Scores are `key · query` (Luong) or `vector · tanh(key + query)` (Bahdanau)."""

    key_kernel: ndarray  # [memory, units], Luong's scale included
    key_bias: ndarray | None  # [units]
    query_kernel: ndarray | None  # [units, units]; Bahdanau only
    vector: ndarray | None  # [units], normalised where the model does so; Bahdanau only
    layer_kernel: ndarray | None  # [units + memory, units]; GNMT has none


@dataclass(frozen=True)
class Decoder:
    style: str  # plain, standard, gnmt or gnmt_v2
    embedding: ndarray  # [target vocabulary, width]
    cells: Sequence[Cell]
    attention: Attention | None
    output_attention: bool
    pass_hidden_state: bool
    output_kernel: ndarray  # [units, target vocabulary]
    output_bias: ndarray | None


@dataclass(frozen=True)
class Network:
    encoder: Encoder | None  # a language model has none
    decoder: Decoder


def parameter_count(part: Any) -> int:
    """Of a network or any part of one. A shared embedding counts on both sides."""
    if isinstance(part, ndarray):
        return int(part.size)
    if is_dataclass(part):
        part = vars(part)
    if isinstance(part, Mapping):
        part = list(part.values())
    return sum(map(parameter_count, part)) if isinstance(part, (list, tuple)) else 0

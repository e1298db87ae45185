"""The type and axes of each input and output, which are the same in both formats."""

from __future__ import annotations

from typing import NamedTuple

from . import contract

STRING, FLOAT, INT32, BOOL = "DT_STRING", "DT_FLOAT", "DT_INT32", "DT_BOOL"
BATCH, BEAM, TIME, SOURCE = "batch", "beam", "time", "source"


class Tensor(NamedTuple):
    name: str  # in a SavedModel's graph
    dtype: str
    axes: tuple[str, ...]


_OUTPUTS = {
    "seq_output": (STRING, (BATCH,)),
    "status": (STRING, (BATCH,)),
    "beams": (STRING, (BATCH, BEAM)),
    "classes": (STRING, (BATCH, BEAM)),
    "scores": (FLOAT, (BATCH, BEAM)),
    "log_probs": (FLOAT, (BATCH, BEAM)),
    "lengths": (INT32, (BATCH, BEAM)),
    "finished": (BOOL, (BATCH, BEAM)),
    "tokens": (STRING, (BATCH, BEAM, TIME)),
    "token_log_probs": (FLOAT, (BATCH, BEAM, TIME)),
    "source_lengths": (INT32, (BATCH,)),
    "source_tokens": (STRING, (BATCH, SOURCE)),
    "source_known": (BOOL, (BATCH, SOURCE)),
    "attention": (FLOAT, (BATCH, BEAM, TIME, SOURCE)),
}


def input_of(signature: str, key: str) -> Tensor:
    own_nodes = {
        "best": "best_input",
        **dict.fromkeys(contract.DETAILED, contract.DETAILED_SOURCE_NODE),
    }
    source_node = own_nodes.get(signature, contract.SOURCE_NODE)
    node = {
        contract.INPUT: source_node,
        contract.EXAMPLES: "examples",
        contract.OPTIONS: contract.OPTIONS_NODE,
    }.get(key, key)
    return Tensor(f"{node}:0", STRING, (BATCH,))


def output_of(signature: str, key: str) -> Tensor:
    dtype, axes = _OUTPUTS[key]
    if signature in contract.SCORING:
        axes = tuple(axis for axis in axes if axis != BEAM)
    return Tensor(f"{signature}/{key}:0", dtype, axes)

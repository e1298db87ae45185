"""What a fork's graph must satisfy: ops that a stock server has, and a checkpoint that fits."""

from __future__ import annotations

import re
from typing import Any, Mapping

import numpy as np

from ....errors import ModelError, listing
from ....reader.bundle import Bundle
from ....reader.names import is_training_state
from ..compat import tf
from .capture import Captured, all_nodes
from .gather_tree import GATHER_TREE_OPS

# These are core ops, but need Python, a GPU, a compiler, an input pipeline or a file of their own.
_NOT_SERVABLE = re.compile(r"(Eager)?PyFunc.*|Cudnn.*|Xla.*|.*Dataset.*|.*Iterator.*|ReadFile")
_TABLE = re.compile(r".*HashTable.*")
_WRITES_VARIABLE = re.compile(r"Assign.*|(Resource)?Scatter(Nd)?(Update|Add|Sub)")


def op_faults(captured: Captured) -> list[str]:
    graph_def = captured.graph_def
    functions = {function.signature.name for function in graph_def.library.function}
    replaced = [node for node in graph_def.node if node.op in GATHER_TREE_OPS]
    nodes = [node for node in all_nodes(graph_def) if node not in replaced]
    examples = {node.op: node.name for node in nodes if node.op not in functions}
    unservable = [
        op for op in examples if not hasattr(tf.raw_ops, op) or _NOT_SERVABLE.fullmatch(op)
    ]
    writing = [op for op in examples if _WRITES_VARIABLE.fullmatch(op)]
    unfed = [
        node.name
        for node in graph_def.node
        if node.op == "Placeholder" and node.name not in captured.inputs
    ]
    return [
        *(
            f"the op {op} ({examples[op]}) is not available in a stock server. Replace it with "
            "core ops."
            for op in unservable
        ),
        *(
            f"the op {op} ({examples[op]}) changes a variable, so one request would affect the "
            "next."
            for op in writing
        ),
        *(
            f"the lookup table {examples[op]} would never be filled. Use the tables that the "
            "class is given, or index_table_from_file with only a path and default_value."
            for op in filter(_TABLE.fullmatch, examples)
        ),
        *(f"the placeholder {name} would never be fed. Give it a default." for name in unfed),
    ]


def _stored_as(variable: Any) -> tuple[str, tuple[int, ...], Any]:
    """A variable's name and shape in a checkpoint, and its part of that array."""
    part = variable._save_slice_info
    if not part:
        return variable.op.name, tuple(variable.shape.as_list()), ...
    region = tuple(
        slice(start, start + size) for start, size in zip(part.var_offset, part.var_shape)
    )
    return part.full_name, tuple(part.full_shape), region


def variable_faults(captured: Captured, bundle: Bundle) -> list[str]:
    shapes = bundle.shapes
    integers = [v.op.name for v in captured.variables if v.dtype.is_integer]
    expected = {name: shape for name, shape, _ in map(_stored_as, captured.variables)}
    differences = {
        "the checkpoint lacks": [
            n for n in expected if n not in shapes and not is_training_state(n, expected, integers)
        ],
        "these have other shapes:": [
            f"{name} (found {list(shapes[name])}, expected {list(shape)})"
            for name, shape in expected.items()
            if shapes.get(name, shape) != shape
        ],
        "the class does not build": [n for n in sorted(shapes) if n not in expected],
    }
    return [
        f"{title} {listing(names)}. Pass the class, hparams and --fork_flag values that the "
        "checkpoint was trained with."
        for title, names in differences.items()
        if names
    ]


def values_by_node(captured: Captured, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The checkpoint's value for each variable that inference reads."""
    stored = {variable.op.name: _stored_as(variable) for variable in captured.variables}
    values = {}
    for node in captured.graph_def.node:
        if node.op in ("VariableV2", "VarHandleOp"):
            name, _, region = stored.get(node.name, (node.name, (), ...))
            if name not in weights:
                raise ModelError(f"inference reads the variable {name}, which is no saved weight.")
            values[node.name] = weights[name][region]
    return values

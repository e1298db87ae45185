"""Put a fork's graph inside one of our loops.

A V1 loop is only a matter of edges: whatever depends on a node of its body runs on every
iteration. So the fork's nodes are copied in, with our values in place of its inputs and variables.
"""

from __future__ import annotations

import copy
import re
from typing import Any, Mapping, Sequence

import numpy as np

from ....errors import ModelError
from ...graph import FLOAT, Value
from ..compat import tf
from ..network_ops import GraphNetwork
from ..writer import INT
from .capture import Captured
from .gather_tree import GATHER_TREE_OPS, gather_tree
from .hparams import LIMIT_MARKER

_SCOPE = "fork/"
_MAX_CONSTANT_BYTES = 64 * 1024  # larger ones, such as pretrained embeddings, become variables


class Splice:
    def __init__(
        self,
        ops: GraphNetwork,
        captured: Captured,
        values: Mapping[str, np.ndarray],
        needs_limit: bool,
    ) -> None:
        self._ops, self._captured, store = ops, captured, ops.store
        self._stored: dict[str, Any] = {}  # by the fork's node name
        self._limits: list[str] = []
        for node in captured.graph_def.node:
            if node.name in values:
                keep = store.resource if node.op == "VarHandleOp" else store.variable
                self._stored[node.name] = keep("weights/" + node.name, values[node.name])
            elif node.op == "Const" and not node.input:
                tensor = node.attr["value"].tensor
                if tensor.ByteSize() > _MAX_CONSTANT_BYTES:
                    self._stored[node.name] = store.variable(
                        "constants/" + node.name, tf.make_ndarray(tensor)
                    )
                elif list(tensor.int_val) == [LIMIT_MARKER]:
                    self._limits.append(node.name)
        if needs_limit and not self._limits:
            raise ModelError(
                "the model class does not pass hparams.tgt_max_len_infer to its decoder as it "
                "is. Pass --tgt_max_len_infer."
            )

    def __call__(self, ids: Any, length: Any, limit: Any) -> Sequence[Value]:
        """Call once, in the loop's body. Gives the fork's outputs."""
        writer, graph_def = self._ops.writer, self._captured.graph_def
        given = {
            **self._stored,
            **dict(zip(self._captured.inputs, (ids, length))),
            **dict.fromkeys(self._limits, limit),
        }
        pivot = writer.copy(ids)
        for node in graph_def.node:
            if node.op in GATHER_TREE_OPS:
                inputs = (self._of_fork(name, INT) for name in node.input[:4])
                given[node.name] = gather_tree(self._ops, *inputs)
            if node.name in given:
                writer.named(_SCOPE + node.name, "Identity", [given[node.name]])
            else:
                writer.adopt(_moved(node, pivot))
        writer.library.MergeFrom(graph_def.library)
        return list(map(self._of_fork, self._captured.outputs, (INT, FLOAT, FLOAT)))

    def _of_fork(self, name: str, dtype: Any) -> Value:
        return Value(self._ops.writer, _SCOPE + name, dtype, self._ops.writer.scope)


def _moved(original: Any, pivot: Value) -> Any:
    node = copy.deepcopy(original)
    node.name = _SCOPE + original.name
    inputs = [re.sub(r"^\^?", rf"\g<0>{_SCOPE}", name) for name in original.input]
    node.input[:] = inputs or ["^" + pivot.name]
    node.op = re.sub("^Ref(?=Enter|Switch|Identity)", "", node.op)  # variables arrive as values
    if "frame_name" in node.attr:
        node.attr["frame_name"].s = _SCOPE.encode() + node.attr["frame_name"].s
    return node

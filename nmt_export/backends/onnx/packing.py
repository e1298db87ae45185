"""packed.onnx: model.onnx with each matrix declared in the subgraph that multiplies by it.

Only there does ONNX Runtime pack a matrix once, at load. Otherwise it does so on every step, which
takes as long as the product of a few rows. It is a second file because onnxruntime-web finds no
external data from a subgraph.
"""

from __future__ import annotations

import copy
from typing import Any, Iterator

from .writer import names_read

_PRODUCTS = ("MatMul", "Gemm", "MatMulIntegerToFloat")  # the matrix is their second input


def with_local_matrices(model: Any) -> Any:
    model = copy.deepcopy(model)
    stored = {tensor.name: tensor for tensor in model.graph.initializer if tensor.external_data}
    for graph in _subgraphs(model.graph):
        for node in graph.node:
            if node.op_type in _PRODUCTS and node.input[1] in stored:
                graph.initializer.append(stored[node.input[1]])
                node.input[1] = graph.initializer[-1].name = f"{node.input[1]}/{node.output[0]}"
    still_read = {name for node in model.graph.node for name in names_read(node)}
    for name in stored.keys() - still_read:
        model.graph.initializer.remove(stored[name])
    return model


def _subgraphs(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield attribute.g
                yield from _subgraphs(attribute.g)

"""Each constant in a loop is an op that runs on every iteration, so equal ones are made one."""

from __future__ import annotations

from typing import Any


def share_loop_constants(graph_def: Any) -> None:
    first: dict[tuple[Any, ...], str] = {}
    renamed: dict[str, str] = {}
    for node in graph_def.node:
        if node.op == "Const" and node.input:  # a control input is what ties it to its loop
            key = (*node.input, node.attr["value"].SerializeToString())
            if first.setdefault(key, node.name) != node.name:
                renamed[node.name] = first[key]
                renamed["^" + node.name] = "^" + first[key]
    for index in reversed(range(len(graph_def.node))):
        node = graph_def.node[index]
        if node.name in renamed:
            del graph_def.node[index]
        else:
            node.input[:] = [renamed.get(name, name) for name in node.input]
            node.attr.pop("_class", None)  # colocation may name a removed node; there is one device

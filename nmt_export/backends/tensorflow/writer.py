"""The nodes of a GraphDef, in the dialect that TensorFlow 1.15 reads.

TensorFlow's own Python API takes several times as long to make a node, and makes a third more.

The graph is flat. A node belongs to a branch or a loop only by its edges: it is skipped with any
of its inputs, so one that reads nothing of its own scope also waits for that scope's pivot.
"""

from __future__ import annotations

import collections
import functools
from typing import Any, Sequence

import numpy as np

from ..graph import BOOL, FLOAT, Scope, Value, Writer
from .compat import tf

INT, STRING = np.dtype(np.int32), np.dtype(object)
RESOURCE = np.dtype("V1")  # a handle, for which NumPy has no type

# The attributes that name the types of an op's first inputs; by default the first input's is T.
_TYPE_ATTRIBUTES: dict[str, Sequence[str | None]] = {
    **dict.fromkeys(("Fill", "SelectV2", "Split"), (None, "T")),
    **{f"UnsortedSegment{kind}": ("T", "Tindices") for kind in ("Sum", "Max", "Min")},
    **dict.fromkeys(("LookupTableFindV2", "LookupTableImportV2"), (None, "Tin", "Tout")),
    **dict.fromkeys(("Any", "LogicalAnd", "LogicalNot", "LogicalOr", "LoopCond", "Range"), ()),
    **dict.fromkeys(("StaticRegexFullMatch", "StaticRegexReplace", "StringLength"), ()),
    **dict.fromkeys(("DecodeRaw", "ReduceJoin", "StringSplit", "StringToNumber"), ()),
    **dict.fromkeys(("Assert", "ParseExample", "UnicodeTranscode", "RestoreV2", "SaveV2"), ()),
    **dict.fromkeys(("TensorArrayV3", "TensorArrayConcatV3"), ()),
    "AssignVariableOp": (None, "dtype"),
    "Cast": ("SrcT",),
    "Gather": ("Tparams", "Tindices"),
    "PlaceholderWithDefault": ("dtype",),
    "StridedSlice": ("T", "Index"),
    "TensorArrayWriteV3": (None, None, "T"),
    "TensorScatterUpdate": ("T", "Tindices"),
    "UnsortedSegmentJoin": (None, "Tindices"),
}


class GraphWriter(Writer):
    dtypes = {int: INT, float: FLOAT, bool: BOOL, str: STRING, bytes: STRING}
    operators = {
        "+": "Add",
        "-": "Sub",
        "*": "Mul",
        "/": "RealDiv",
        "//": "FloorDiv",
        "%": "FloorMod",
        "<": "Less",
        "<=": "LessEqual",
        ">": "Greater",
        ">=": "GreaterEqual",
        "**": "Pow",
        "&": "LogicalAnd",
        "|": "LogicalOr",
        "~": "LogicalNot",
        "neg": "Neg",
    }
    impure = ("Enter", "Merge", "NextIteration", "RandomUniform", "Switch", "TensorArrayV3")

    def __init__(self) -> None:
        super().__init__()
        self.library = tf.GraphDef().library
        self.frames: dict[Scope, dict[str, Any]] = {}  # the attributes of each loop's Enter nodes
        self.pivots: dict[Scope, Value] = {}
        self._nodes: dict[str, Any] = {}
        self._kept: list[str] = []
        self._uses: dict[str, int] = collections.Counter()

    def named(
        self,
        name: str,
        op: str,
        inputs: Sequence[Any] = (),
        output: Any = None,
        after: Sequence[Value] = (),
        **attributes: Any,
    ) -> Value:
        """A node that stays even if nothing reads it. A name that is taken gets a number."""
        values = [self.value(given) for given in inputs]
        self._kept.append(self._write(self.scope, name, op, values, attributes, after))
        output = values[0].dtype if output is None and values else output
        return Value(self, self._kept[-1], output, self.scope)

    def copy(self, value: Value, after: Sequence[Value] = ()) -> Value:
        """Made in the current scope, and not before `after`."""
        name = self._write(self.scope, "Identity", "Identity", [value], {}, after)
        return Value(self, name, value.dtype, self.scope)

    def adopt(self, node: Any) -> None:
        """A NodeDef that was made elsewhere."""
        assert node.name not in self._nodes, node.name
        self._nodes[node.name] = node

    def add_input(self, to: Value, value: Value) -> None:
        self._nodes[to.name].input.append(value.name)

    def graph_def(self) -> Any:
        """The named nodes and what they need."""
        needed, pending = set(self._kept), list(self._kept)
        while pending:
            for name in map(node_name, self._nodes[pending.pop()].input):
                if name not in needed:
                    needed.add(name)
                    pending.append(name)
        nodes = [node for name, node in self._nodes.items() if name in needed]
        return tf.GraphDef(node=nodes, library=self.library, versions=tf.Graph().graph_def_versions)

    def with_axis(self, values: Value, axis: int) -> Value:
        return self.node("ExpandDims", [values, axis])

    def picked(self, values: Value, axis: int, index: Any) -> Value:
        return self._strided(values, axis, index, index, shrink_axis_mask=1 << axis)

    def sliced(self, values: Value, axis: int, start: Any, stop: Any) -> Value:
        return self._strided(values, axis, start, stop)

    def _strided(self, values: Value, axis: int, start: Any, stop: Any, **masks: int) -> Value:
        bounds = [self.vector([0] * axis + [0 if end is None else end]) for end in (start, stop)]
        masks["end_mask"] = (1 << (axis + (stop is None))) - 1
        return self.node("StridedSlice", [values, *bounds, [1] * (axis + 1)], **masks)

    def _stacked(self, sizes: Sequence[Any]) -> Value:
        return self.node("Pack", sizes, N=len(sizes))

    def _constant(self, array: np.ndarray) -> str:
        attributes = {"value": array, "dtype": array.dtype}
        return self._write(self.main, "Const", "Const", [], attributes)

    def _add(
        self, scope: Scope, op: str, inputs: list[Value], outputs: int, attributes: dict[str, Any]
    ) -> list[str]:
        name = self._write(scope, op, op, inputs, attributes)
        return [f"{name}:{index}" if index else name for index in range(outputs)]

    def _write(
        self,
        scope: Scope,
        name: str,
        op: str,
        inputs: list[Value],
        attributes: dict[str, Any],
        after: Sequence[Value] = (),
    ) -> str:
        if scope in self.pivots and all(value.scope is not scope for value in inputs):
            after = [*after, self.pivots[scope]]
        edges = [self._reached(value, scope) for value in inputs]
        edges += ["^" + node_name(value.name) for value in after]
        node = tf.NodeDef(name=self.unused_name(name), op=op, input=edges)
        types = zip(_TYPE_ATTRIBUTES.get(op, ["T"]), (value.dtype for value in inputs))
        for key, setting in (*types, *attributes.items()):
            if key:
                node.attr[key].CopyFrom(attribute(setting))
        self.adopt(node)
        return node.name

    def unused_name(self, wanted: str) -> str:
        name = wanted
        while name in self._nodes:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        return name

    def _reached(self, value: Value, scope: Scope) -> str:
        """The name under which `scope` reads a value, which must enter each loop on the way."""
        if value.scope is scope:
            return value.name
        assert scope.outer, f"{value.name} is read outside its branch or loop"
        if not scope.is_loop:
            return self._reached(value, scope.outer)
        if value.name not in scope.made:
            attributes = {**self.frames[scope], "is_constant": True}
            scope.made[value.name] = self._write(scope.outer, "Enter", "Enter", [value], attributes)
        return scope.made[value.name]


def node_name(edge: str) -> str:
    return edge.lstrip("^").partition(":")[0]


@functools.lru_cache(maxsize=None)
def type_number(dtype: Any) -> int:
    return (tf.resource if dtype == RESOURCE else tf.as_dtype(dtype)).as_datatype_enum


def attribute(setting: Any) -> Any:
    """An AttrValue. A list is of types."""
    if isinstance(setting, np.dtype):
        return tf.AttrValue(type=type_number(setting))
    if isinstance(setting, np.ndarray):
        return tf.AttrValue(tensor=tf.make_tensor_proto(setting))
    if isinstance(setting, tf.TensorShape):
        return tf.AttrValue(shape=setting.as_proto())
    if isinstance(setting, list):
        return tf.AttrValue(list={"type": list(map(type_number, setting))})
    if isinstance(setting, str):
        return tf.AttrValue(s=setting.encode())
    return tf.AttrValue(**{"b" if isinstance(setting, bool) else "i": setting})

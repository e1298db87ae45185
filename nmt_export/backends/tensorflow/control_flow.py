"""V1 branches and loops. They are flat, so a request skips each variable that it does not fetch."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ..graph import FLOAT, Value, flat, nested_like
from .writer import RESOURCE, GraphWriter


def cond(
    writer: GraphWriter, condition: Value, chosen: Callable[[], Any], otherwise: Callable[[], Any]
) -> Any:
    if_false, if_true = _switch(writer, condition, condition)
    branches = []
    for taken, make in ((if_true, chosen), (if_false, otherwise)):
        with writer.inner_scope() as scope:
            writer.pivots[scope] = writer.copy(_seen_from_here(taken))
            result = make()
            branches.append([v if v.scope is scope else writer.copy(v) for v in flat(result)])
    merged = (_merge(writer, list(map(_seen_from_here, pair))) for pair in zip(*branches))
    return nested_like(result, merged)


def while_loop(
    writer: GraphWriter,
    goes_on: Callable[[Any], Value],
    advance: Callable[[Any], Any],
    state: Any,
    at_once: int,
) -> Any:
    """The arrays of the state may change size."""
    frame = {"frame_name": f"loop_{len(writer.frames)}", "parallel_iterations": at_once}
    entered = [writer.node("Enter", [value], **frame) for value in flat(state)]
    with writer.inner_scope(is_loop=True) as scope:
        writer.frames[scope] = frame
        current = [_merge(writer, [_seen_from_here(value)]) for value in entered]
        going = writer.node("LoopCond", [goes_on(nested_like(state, iter(current)))])
        leaving, staying = zip(*(_switch(writer, value, going) for value in current))
        exits = [writer.node("Exit", [value]) for value in leaving]
        writer.pivots[scope] = writer.copy(staying[0])
        for merge, value in zip(current, flat(advance(nested_like(state, iter(staying))))):
            writer.add_input(merge, writer.node("NextIteration", [value]))
    return nested_like(state, map(_seen_from_here, exits))


def collecting_loop(
    writer: GraphWriter,
    goes_on: Callable[[Value, Any], Value],
    advance: Callable[[Value, Any], Any],
    state: Any,
    dtypes: Sequence[Any],
    at_once: int,
) -> tuple[Any, list[Value]]:
    """As `NetworkOps.loop`. The loop carries each tape's flow, which orders the writes to it."""
    tapes = [
        writer.nodes("TensorArrayV3", [0], [RESOURCE, FLOAT], dtype=dtype, dynamic_size=True)
        for dtype in dtypes
    ]

    def body(carried: Any) -> Any:
        number, state, flows = carried
        state, collected = advance(number, state)
        flows = [
            writer.node("TensorArrayWriteV3", [handle, number, value, flow], FLOAT)
            for (handle, _), value, flow in zip(tapes, collected, flows)
        ]
        return number + 1, state, flows

    first = (writer.value(0), state, [flow for _, flow in tapes])
    _, last, flows = while_loop(writer, lambda c: goes_on(c[0], c[1]), body, first, at_once)
    return last, [
        writer.node("TensorArrayConcatV3", [handle, flow], dtype, dtype=dtype)
        for (handle, _), flow, dtype in zip(tapes, flows, dtypes)
    ]


def _switch(writer: GraphWriter, value: Value, condition: Value) -> list[Value]:
    """The value if the condition is false, and if it is true."""
    return writer.nodes("Switch", [value, condition], [value.dtype] * 2)


def _merge(writer: GraphWriter, values: Sequence[Value]) -> Value:
    return writer.node("Merge", values, N=2)


def _seen_from_here(value: Value) -> Value:
    """A value that crosses the edge of a scope."""
    return Value(value.writer, value.name, value.dtype, value.writer.scope)

"""The trainer's four recurrent cells.

A cell is a pure function of its two products: `x`, from its inputs and bias, and `r`, from its
previous output. Callers make the products, since they know which rows share them.
A state is (h,) or (h, c), each [rows, units]. Every cell's h lies within ±1.
"""

from __future__ import annotations

from typing import Any, Mapping, Tuple

from ..backends.ops import Array, NetworkOps
from .weights import Cell

State = Tuple[Array, ...]
Inner = Mapping[str, Any]  # a `Linear` for each matrix, and an array for each vector


def lstm(ops: NetworkOps, x: Array, r: Array, state: State, inner: Inner) -> State:
    """c' = σ(f) c + σ(i) tanh(j);  h' = σ(o) tanh(c')  (Zaremba et al., 2014)"""
    i, j, f, o = ops.split(x + r, 4)
    c = ops.sigmoid(f) * state[1] + ops.sigmoid(i) * ops.tanh(j)
    return ops.sigmoid(o) * ops.tanh(c), c


def layer_norm_lstm(ops: NetworkOps, x: Array, r: Array, state: State, inner: Inner) -> State:
    """An LSTM whose gates and memory are each normalised (Ba et al., 2016)."""

    def norm(values: Array, name: str) -> Array:
        return ops.layer_norm(values, inner[f"{name}_gain"], inner[f"{name}_shift"])

    i, j, f, o = map(norm, ops.split(x + r, 4), ("input", "transform", "forget", "output"))
    c = norm(ops.sigmoid(f) * state[1] + ops.sigmoid(i) * ops.tanh(j), "state")
    return ops.sigmoid(o) * ops.tanh(c), c


def gru(ops: NetworkOps, x: Array, r: Array, state: State, inner: Inner) -> State:
    """h' = u h + (1 - u) tanh(x_c + (reset h) W)  (Cho et al., 2014)"""
    (h,), xs, rs = state, ops.split(x, 3), ops.split(r, 2)
    reset, update = ops.sigmoid(xs[0] + rs[0]), ops.sigmoid(xs[1] + rs[1])
    candidate = ops.tanh(xs[2] + inner["candidate_kernel"](reset * h))
    return (update * h + (1.0 - update) * candidate,)


def nas(ops: NetworkOps, x: Array, r: Array, state: State, inner: Inner) -> State:
    """The tree of eight branches found by architecture search (Zoph and Le, 2017)."""
    xs, rs, sigmoid, tanh = ops.split(x, 8), ops.split(r, 8), ops.sigmoid, ops.tanh
    first = tanh(sigmoid(xs[0] + rs[0]) * ops.relu(xs[1] + rs[1]))
    second = tanh(sigmoid(xs[2] + rs[2]) + ops.relu(xs[3] * rs[3]))
    third = tanh(tanh(xs[4] + rs[4]) * sigmoid(xs[5] + rs[5]))
    fourth = sigmoid(tanh(xs[6] + rs[6]) + sigmoid(xs[7] + rs[7]))
    c = tanh(first + state[1]) * second
    return tanh(c * tanh(third + fourth)), c


CELLS = {"lstm": lstm, "layer_norm_lstm": layer_norm_lstm, "gru": gru, "nas": nas}


class Layer:
    """A cell with the weights that act on its own state."""

    def __init__(self, ops: NetworkOps, name: str, cell: Cell) -> None:
        self.from_state = ops.linear(f"{name}/recurrent", cell.recurrent_kernel, bounded=True)
        self.only_adds_products = cell.kind.endswith("lstm")
        self.state_parts = 1 if cell.kind == "gru" else 2
        self._inner = {
            key: ops.linear(f"{name}/{key}", values, bounded=True)
            if values.ndim == 2
            else ops.stored(f"{name}/{key}", values)
            for key, values in cell.inner.items()
        }
        self._ops, self._function = ops, CELLS[cell.kind]
        self._units, self._residual = cell.units, cell.residual

    def zero_state(self, rows: Array) -> State:
        zeros = self._ops.fill([rows, self._units], 0.0)
        return tuple(zeros for _ in range(self.state_parts))

    def advance(self, x: Array, r: Array, state: State) -> State:
        return self._function(self._ops, x, r, state, self._inner)

    def output(self, inputs: Array, h: Array) -> Array:
        """A residual layer's is not bounded."""
        return inputs + h if self._residual else h

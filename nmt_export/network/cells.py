"""The trainer's four recurrent cells.

A cell is a pure function of its two products: `x`, from its inputs and bias, and `r`, from its
previous output. Callers make the products, since they know which rows share them.
A state is (h,) or (h, c), each [rows, units].
"""

from __future__ import annotations

from typing import Mapping, Tuple

from ..backends.tensorflow.compat import Tensor, tf
from ..backends.tensorflow.linear import Linear
from ..backends.tensorflow.store import Store
from .weights import Cell

State = Tuple[Tensor, ...]
Inner = Mapping[str, Tensor]


def lstm(x: Tensor, r: Tensor, state: State, inner: Inner) -> State:
    """c' = σ(f) c + σ(i) tanh(j);  h' = σ(o) tanh(c')  (Zaremba et al., 2014)"""
    i, j, f, o = tf.split(x + r, 4, axis=1)
    c = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(j)
    return tf.sigmoid(o) * tf.tanh(c), c


def layer_norm_lstm(x: Tensor, r: Tensor, state: State, inner: Inner) -> State:
    """An LSTM whose gates and memory are each normalised (Ba et al., 2016)."""

    def norm(values: Tensor, name: str) -> Tensor:
        centred = values - tf.reduce_mean(values, 1, keepdims=True)
        scale = tf.rsqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True) + 1e-12)
        return centred * scale * inner[f"{name}_gain"] + inner[f"{name}_shift"]

    i, j, f, o = map(norm, tf.split(x + r, 4, axis=1), ("input", "transform", "forget", "output"))
    c = norm(tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(j), "state")
    return tf.sigmoid(o) * tf.tanh(c), c


def gru(x: Tensor, r: Tensor, state: State, inner: Inner) -> State:
    """h' = u h + (1 - u) tanh(x_c + (reset h) W)  (Cho et al., 2014)"""
    (h,), x, r = state, tf.split(x, 3, axis=1), tf.split(r, 2, axis=1)
    reset, update = tf.sigmoid(x[0] + r[0]), tf.sigmoid(x[1] + r[1])
    candidate = tf.tanh(x[2] + tf.matmul(reset * h, inner["candidate_kernel"]))
    return (update * h + (1 - update) * candidate,)


def nas(x: Tensor, r: Tensor, state: State, inner: Inner) -> State:
    """The tree of eight branches found by architecture search (Zoph and Le, 2017)."""
    x, r = tf.split(x, 8, axis=1), tf.split(r, 8, axis=1)
    first = tf.tanh(tf.sigmoid(x[0] + r[0]) * tf.nn.relu(x[1] + r[1]))
    second = tf.tanh(tf.sigmoid(x[2] + r[2]) + tf.nn.relu(x[3] * r[3]))
    third = tf.tanh(tf.tanh(x[4] + r[4]) * tf.sigmoid(x[5] + r[5]))
    fourth = tf.sigmoid(tf.tanh(x[6] + r[6]) + tf.sigmoid(x[7] + r[7]))
    c = tf.tanh(first + state[1]) * second
    return tf.tanh(c * tf.tanh(third + fourth)), c


CELLS = {"lstm": lstm, "layer_norm_lstm": layer_norm_lstm, "gru": gru, "nas": nas}


class Layer:
    """A cell with its weights in the graph."""

    def __init__(self, store: Store, name: str, cell: Cell) -> None:
        self.from_input = Linear(store, f"{name}/input", cell.input_kernel, cell.bias)
        self.from_state = Linear(store, f"{name}/recurrent", cell.recurrent_kernel)
        self.only_adds_products = cell.kind.endswith("lstm")
        self.state_parts = 1 if cell.kind == "gru" else 2
        self._inner = {key: store.variable(f"{name}/{key}", v) for key, v in cell.inner.items()}
        self._function = CELLS[cell.kind]
        self._units = cell.units
        self._residual = cell.residual

    def zero_state(self, rows: Tensor) -> State:
        return (tf.zeros([rows, self._units]),) * self.state_parts

    def advance(self, x: Tensor, r: Tensor, state: State) -> State:
        return self._function(x, r, state, self._inner)

    def output(self, inputs: Tensor, h: Tensor) -> Tensor:
        return inputs + h if self._residual else h

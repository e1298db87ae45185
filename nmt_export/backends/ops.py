"""The operations that the network, the search and the text pipeline are written against.

    NetworkOps   a TensorFlow graph, or an ONNX graph
    TextOps      a TensorFlow graph, or NumPy at once

Element types are named by Python's own: `int`, `float`, `bool` and `str`. A Python number may stand
wherever an array does. Integer division and remainders are for values from 0 on.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Sequence, TypeVar, Union

from typing_extensions import Protocol

if TYPE_CHECKING:
    from numpy import ndarray

    from ..text.recipe import Steps

# Up to this size in float32, embedding × input kernel is made once and then only looked up.
MAX_INPUT_TABLE_BYTES = 128 << 20

Nested = TypeVar("Nested")  # arrays, in tuples, named tuples and lists


class Array(Protocol):
    """Operators broadcast as NumPy's do. An index is a scalar, a slice without a step, or None."""

    def __add__(self, other: Operand) -> Array: ...
    def __radd__(self, other: Operand) -> Array: ...
    def __sub__(self, other: Operand) -> Array: ...
    def __rsub__(self, other: Operand) -> Array: ...
    def __mul__(self, other: Operand) -> Array: ...
    def __rmul__(self, other: Operand) -> Array: ...
    def __truediv__(self, other: Operand) -> Array: ...
    def __floordiv__(self, other: Operand) -> Array: ...
    def __rfloordiv__(self, other: Operand) -> Array: ...
    def __mod__(self, other: Operand) -> Array: ...
    def __pow__(self, other: Operand) -> Array: ...
    def __neg__(self) -> Array: ...
    def __lt__(self, other: Operand) -> Array: ...
    def __le__(self, other: Operand) -> Array: ...
    def __gt__(self, other: Operand) -> Array: ...
    def __ge__(self, other: Operand) -> Array: ...
    def __and__(self, other: Operand) -> Array: ...
    def __or__(self, other: Operand) -> Array: ...
    def __invert__(self) -> Array: ...
    def __getitem__(self, index: Any) -> Array: ...


Operand = Union[Array, int, float, bool, str]
Size = Union[Array, int]


class ArrayOps(Protocol):
    def constant(self, value: Any) -> Array:
        """A number, or a short list."""

    def stored(self, name: str, values: ndarray) -> Array:
        """An array that is saved with the export. Make these outside loops and conditions."""

    def fill(self, shape: Sequence[Size], value: Operand) -> Array: ...
    def range(self, stop: Size) -> Array: ...
    def length(self, values: Array, axis: int = 0) -> Array: ...
    def cast(self, values: Array, kind: type) -> Array: ...
    def reshape(self, values: Array, shape: Sequence[Size]) -> Array: ...
    def transpose(self, values: Array, axes: Sequence[int]) -> Array: ...
    def concat(self, parts: Sequence[Array], axis: int = 0) -> Array: ...
    def gather(self, values: Array, indices: Size) -> Array:
        """Along the first axis."""

    def true_at(self, mask: Array) -> Array:
        """The flat indices of a mask's true values, in order."""

    def where(self, condition: Array, chosen: Operand, otherwise: Operand) -> Array: ...
    def equal(self, first: Array, second: Operand) -> Array: ...
    def minimum(self, first: Operand, second: Operand) -> Array: ...
    def maximum(self, first: Operand, second: Operand) -> Array: ...
    def sum(self, values: Array, axis: int | None = None, keepdims: bool = False) -> Array: ...
    def max(self, values: Array, axis: int | None = None, keepdims: bool = False) -> Array:
        """Of at least one value."""

    def any(self, mask: Array, axis: int | None = None, keepdims: bool = False) -> Array: ...
    def cumsum(self, values: Array, axis: int = 0, exclusive: bool = False) -> Array: ...
    def group_sum(self, values: Array, groups: Array, count: Size) -> Array:
        """[count]: the sum of the numbers of each group. Both arguments are flat."""

    def group_max(self, values: Array, groups: Array, count: Size) -> Array:
        """Likewise the highest of integers, and a negative number for a group that has none."""

    def cond(
        self, condition: Array | bool, chosen: Callable[[], Nested], otherwise: Callable[[], Nested]
    ) -> Nested:
        """Only one of the two runs. With a Python bool only that one is built."""


class Linear(Protocol):
    """Products with a stored matrix, where most of the time goes."""

    def __call__(self, inputs: Array) -> Array:
        """[rows, in] to [rows, out]"""

    def in_tiles(self, inputs: Array) -> list[Array]:
        """The same, as column tiles that have yet to be joined."""


class NetworkOps(ArrayOps, Protocol):
    pieces_at_once: int  # how many iterations of a loop `side_by_side` run at the same time
    slices_are_views: bool  # whether a slice of the first axis costs no copy

    def linear(
        self,
        name: str,
        kernel: ndarray,
        bias: ndarray | None = None,
        bounded: bool = False,
        multiple: int = 1,
    ) -> Linear:
        """`bounded` promises inputs within ±1. Outputs are filled to a `multiple` with -inf."""

    def embedding(self, name: str, matrix: ndarray) -> Callable[[Array], Array]:
        """Ids to rows. A matrix that is given twice is stored once."""

    def embedded_linear(
        self, name: str, embedding: ndarray, kernel: ndarray, bias: ndarray | None
    ) -> Callable[[Array], Array]:
        """Ids to embedding × kernel + bias, which a back end may look up instead of multiplying."""

    def chosen_columns(
        self, name: str, kernel: ndarray, bounded: bool
    ) -> Callable[[Array], Callable[[Array], Array]]:
        """Given column numbers, a product with those columns alone."""

    def sigmoid(self, values: Array) -> Array: ...
    def tanh(self, values: Array) -> Array: ...
    def relu(self, values: Array) -> Array: ...
    def exp(self, values: Array) -> Array: ...
    def log(self, values: Array) -> Array: ...
    def split(self, values: Array, count: int) -> Sequence[Array]:
        """Into equal groups of columns."""

    def softmax(self, values: Array) -> Array:
        """Of each row."""

    def log_sum_exp(self, tiles: Sequence[Array], joined: Array) -> Array:
        """[rows], of the same values in column tiles and joined."""

    def layer_norm(self, values: Array, gain: Array, shift: Array) -> Array: ...
    def matmul(
        self, first: Array, second: Array, transpose: bool = False, stacks: bool = False
    ) -> Array:
        """Of matrices, or of two `stacks` of them. `transpose` is of the second."""

    def top_k(self, values: Array, count: Size) -> tuple[Array, Array]:
        """Values and places along the last axis, highest first; of equal ones the earlier."""

    def argmax(self, values: Array) -> Array:
        """Of each row."""

    def distinct(self, values: Array) -> tuple[Array, Array]:
        """The different integers, and each value's place among them."""

    def scatter(self, values: Array, indices: Array, updates: Array) -> Array:
        """A flat array with some values replaced. Equal indices have equal updates."""

    def random_like(self, values: Array) -> Array:
        """Uniform from 0 to 1, and different on every run."""

    def after(self, earlier: Sequence[Array], values: Array) -> Array:
        """`values`, with the hint that work on them should wait for `earlier`."""

    def loop(
        self,
        goes_on: Callable[[Array, Nested], Array],
        advance: Callable[[Array, Nested], tuple[Nested, Sequence[Array]]],
        state: Nested,
        collects: Sequence[type] = (),
        even: bool = False,
        side_by_side: bool = False,
    ) -> tuple[Nested, list[Array]]:
        """The last state, and what the iterations collected, joined along the first axis.

        Both functions get the iteration's number. `advance` gives the next state, whose arrays may
        change size, and one array for each type in `collects`. `even` promises that those keep
        their shapes. A loop that collects must run at least once.
        """


class TextOps(ArrayOps, Protocol):
    """Strings are valid UTF-8. Patterns mean the same to RE2 and to the `regex` module."""

    def table(self, name: str, keys: Sequence[str], default: int) -> Callable[[Array], Array]:
        """Strings to their places among the keys, which differ. Make it outside conditions."""

    def strings(self, name: str, values: Sequence[str]) -> Array:
        """As `stored`."""

    def rewriter(self, name: str, steps: Steps) -> Callable[[Array], Array]:
        """Applies steps of a recipe to flat strings. Make it outside conditions."""

    def replace(self, strings: Array, pattern: str, replacement: str) -> Array: ...
    def matches(self, strings: Array, pattern: str) -> Array:
        """Whether the pattern matches each whole string."""

    def numbers(self, strings: Array, kind: type) -> Array:
        """Each string must be a number of that kind."""

    def byte_lengths(self, strings: Array) -> Array: ...
    def split_at(self, strings: Array, separator: str) -> tuple[Array, Array]:
        """All parts between one ASCII character, less the empty ones, and each string's count."""

    def join(self, strings: Array, groups: Array, count: Size, separator: str) -> Array:
        """[count]: the strings of each group, in order."""

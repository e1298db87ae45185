"""Loops, and what they collect."""

from __future__ import annotations

from typing import Any, Callable, Sequence, TypeVar

from .compat import Tensor, tf

State = TypeVar("State")


def loop(
    goes_on: Callable[[Any], Tensor], advance: Callable[[Any], Any], state: State, at_once: int = 1
) -> State:
    """A while loop over one nested state, whose tensors may change size but not rank."""
    flat = [tf.convert_to_tensor(value) for value in tf.nest.flatten(state)]
    ranks = [tf.TensorShape([None] * value.shape.ndims) for value in flat]

    def body(*values: Tensor) -> list[Tensor]:
        advanced = tf.nest.flatten(advance(tf.nest.pack_sequence_as(state, values)))
        for value, rank in zip(advanced, ranks):
            value.set_shape(rank)
        return advanced

    final = tf.while_loop(
        lambda *values: goes_on(tf.nest.pack_sequence_as(state, values)),
        body,
        flat,
        shape_invariants=ranks,
        parallel_iterations=at_once,
        back_prop=False,
    )
    return tf.nest.pack_sequence_as(state, tf.nest.flatten(final))


class Tapes:
    """Collects several tensors per iteration, and joins each along its first axis afterwards.

    A loop carries `flows`, which order the writes. A tape that nothing fetches costs nothing.
    """

    def __init__(self, dtypes: Sequence[Any]) -> None:
        self._dtypes = dtypes
        arrays = [tf.raw_ops.TensorArrayV3(size=0, dtype=d, dynamic_size=True) for d in dtypes]
        self._handles = [handle for handle, _ in arrays]
        self._ranks: list[int] = []
        self.flows = [flow for _, flow in arrays]

    def write(
        self, flows: Sequence[Tensor], index: Tensor, values: Sequence[Tensor]
    ) -> list[Tensor]:
        self._ranks = self._ranks or [value.shape.ndims for value in values]
        return [
            tf.raw_ops.TensorArrayWriteV3(handle=handle, index=index, value=value, flow_in=flow)
            for handle, flow, value in zip(self._handles, flows, values)
        ]

    def join(self, flows: Sequence[Tensor]) -> list[Tensor]:
        """Needs at least one write to have run."""
        joined = []
        for handle, flow, dtype, rank in zip(self._handles, flows, self._dtypes, self._ranks):
            value, _ = tf.raw_ops.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=dtype)
            value.set_shape([None] * rank)
            joined.append(value)
        return joined

"""The encoder, run on real tokens only."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from ..backends.tensorflow.compat import Tensor, tf
from ..backends.tensorflow.loops import Tapes, loop
from ..backends.tensorflow.store import Store
from . import weights as model
from .cells import Layer, State
from .ragged import Ragged


def source_width(lengths: Tensor) -> Tensor:
    """The size of attention's source axis, for lengths that come longest first.

    It is rounded up because oneDNN compiles and keeps a batched product for each shape it meets.
    """
    return (lengths[0] + 7) // 8 * 8


class Packing:
    """Time-major order without padding: every first token, then every second one, and so on.

    Sentences come longest first, so those that reach a time step are always the leading ones.
    """

    def __init__(self, lengths: Tensor) -> None:
        present = tf.range(lengths[0])[:, None] < lengths  # [time, sentences]
        self.time, self.sentence = tf.unstack(tf.cast(tf.where(present), tf.int32), 2, axis=1)
        self.counts = tf.reduce_sum(tf.cast(present, tf.int32), 1)  # [time]
        self.starts = tf.cumsum(self.counts, exclusive=True)
        sentences = tf.range(tf.size(lengths))
        self.last = self._at(lengths - 1, sentences)  # [sentences]
        # Gathering by `mirror` reverses each sentence.
        self.mirror = self._at(tf.gather(lengths, self.sentence) - 1 - self.time, self.sentence)
        clamped = tf.minimum(tf.range(source_width(lengths)), lengths[:, None] - 1)
        self.padded = self._at(clamped, sentences[:, None])  # [sentences, time]

    def _at(self, time: Tensor, sentence: Tensor) -> Tensor:
        return tf.gather(self.starts, time) + sentence


@dataclass(frozen=True)
class Encoded:
    memory: Tensor  # [tokens, width], packed
    positions: Tensor  # [sentences, source]: each source token's row in `memory`
    lengths: Tensor  # [sentences]
    states: Sequence[State]  # one for each decoder layer, if depths are equal


class Encoder:
    def __init__(self, store: Store, weights: model.Encoder, embedding: Tensor, reverse: bool):
        self._embedding = embedding
        self._reverse = reverse
        self._forward, self._backward, self._upper = (
            [
                Layer(store, f"encoder/{name}_{i}", cell)
                for i, cell in enumerate(getattr(weights, name))
            ]
            for name in ("forward", "backward", "upper")
        )

    def __call__(self, source: Ragged) -> Encoded:
        """`source` holds ids, longest sentence first and none empty."""
        packing = Packing(source.lengths)
        ids, positions = source.at(packing.sentence, packing.time), packing.padded
        if self._reverse:  # attention still sees the tokens in the caller's order
            ids, positions = tf.gather(ids, packing.mirror), tf.gather(packing.mirror, positions)
        values = tf.gather(self._embedding, ids)
        states: list[State] = []
        if self._forward:
            ahead, forward = _run_stack(self._forward, values, packing)
            behind, backward = _run_stack(
                self._backward, tf.gather(values, packing.mirror), packing
            )
            values = tf.concat([ahead, tf.gather(behind, packing.mirror)], 1)
            alternating = [state for pair in zip(forward, backward) for state in pair]
            states = backward if self._upper else alternating
        values, upper = _run_stack(self._upper, values, packing)
        return Encoded(values, positions, source.lengths, states + upper)


def _run_stack(
    layers: Sequence[Layer], values: Tensor, packing: Packing
) -> tuple[Tensor, list[State]]:
    finals = []
    for layer in layers:
        states = _run_layer(layer, values, packing)
        finals.append(tuple(tf.gather(part, packing.last) for part in states))
        values = layer.output(values, states[0])
    return values, finals


def _run_layer(layer: Layer, inputs: Tensor, packing: Packing) -> list[Tensor]:
    """The state after every token, packed."""
    products = layer.from_input(inputs)  # one large product instead of one a step
    tapes = Tapes([tf.float32] * layer.state_parts)

    def advance(carried: Any) -> Any:
        time, state, flows = carried
        start, count = tf.gather(packing.starts, time), tf.gather(packing.counts, time)
        state = tuple(part[:count] for part in state)
        state = layer.advance(products[start : start + count], layer.from_state(state[0]), state)
        return time + 1, state, tapes.write(flows, time, state)

    steps = tf.size(packing.counts)
    first = (0, layer.zero_state(packing.counts[0]), tapes.flows)
    return tapes.join(loop(lambda carried: carried[0] < steps, advance, first)[2])

"""The encoder, run on real tokens only."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from ..backends.ops import Array, NetworkOps
from . import weights
from .cells import Layer, State
from .ragged import Ragged


def source_width(lengths: Array) -> Array:
    """The size of attention's source axis, for lengths that come longest first.

    It is rounded up because oneDNN compiles and keeps a batched product for each shape it meets.
    """
    return (lengths[0] + 7) // 8 * 8


class Packing:
    """Time-major order without padding: every first token, then every second one, and so on.

    Sentences come longest first, so those that reach a time step are always the leading ones.
    """

    def __init__(self, ops: NetworkOps, lengths: Array) -> None:
        def at(time: Array, sentence: Array) -> Array:
            return ops.gather(self.starts, time) + sentence

        self.steps, sentence_count = lengths[0], ops.length(lengths)
        present = ops.range(self.steps)[:, None] < lengths  # [time, sentences]
        cells = ops.true_at(present)
        self.time, self.sentence = cells // sentence_count, cells % sentence_count  # [tokens]
        self.counts = ops.sum(ops.cast(present, int), 1)  # [time]
        self.starts = ops.cumsum(self.counts, exclusive=True)
        sentences, last_times = ops.range(sentence_count), lengths - 1
        self.last = at(last_times, sentences)  # [sentences]
        # Gathering by `mirror` reverses each sentence.
        self.mirror = at(ops.gather(last_times, self.sentence) - self.time, self.sentence)
        clamped = ops.minimum(ops.range(source_width(lengths)), last_times[:, None])
        self.padded = at(clamped, sentences[:, None])  # [sentences, source]


class Encoded(NamedTuple):
    memory: Array  # [tokens, width], packed
    positions: Array  # [sentences, source]: each source token's row in `memory`
    states: Sequence[State]  # one for each decoder layer, if depths are equal


class Stack:
    """Layers that run over whole sentences in one direction."""

    def __init__(
        self, ops: NetworkOps, name: str, cells: Sequence[weights.Cell], bounded: bool
    ) -> None:
        """`bounded` says whether the first layer's inputs are."""
        self._ops = ops
        self._layers = []
        for index, cell in enumerate(cells):
            scope = f"{name}_{index}"
            from_input = ops.linear(f"{scope}/input", cell.input_kernel, cell.bias, bounded)
            self._layers.append((from_input, Layer(ops, scope, cell)))
            bounded = not cell.residual

    def __call__(self, values: Array, packing: Packing) -> tuple[Array, list[State]]:
        """The top layer's packed outputs, and each layer's last state."""
        finals = []
        for from_input, layer in self._layers:
            states = self._run(layer, from_input(values), packing)  # one large product
            finals.append(tuple(self._ops.gather(part, packing.last) for part in states))
            values = layer.output(values, states[0])
        return values, finals

    def _run(self, layer: Layer, products: Array, packing: Packing) -> list[Array]:
        """The state after every token, packed."""
        ops = self._ops

        def advance(time: Array, state: State) -> tuple[State, State]:
            start, count = ops.gather(packing.starts, time), ops.gather(packing.counts, time)
            state = tuple(part[:count] for part in state)
            x = products[start : start + count]
            state = layer.advance(x, layer.from_state(state[0]), state)
            return state, state

        first = layer.zero_state(packing.counts[0])
        kinds = [float for _ in first]
        return ops.loop(lambda time, _: time < packing.steps, advance, first, kinds)[1]


class Encoder:
    def __init__(self, ops: NetworkOps, name: str, encoder: weights.Encoder) -> None:
        self._ops, self._reverses = ops, encoder.source_reverse
        self._embed = ops.embedding(f"{name}/embedding", encoder.embedding)
        self._both_ways, self._has_upper = bool(encoder.forward), bool(encoder.upper)
        self._forward = Stack(ops, f"{name}/forward", encoder.forward, bounded=False)
        self._backward = Stack(ops, f"{name}/backward", encoder.backward, bounded=False)
        bounded = self._both_ways and not encoder.forward[-1].residual
        self._upper = Stack(ops, f"{name}/upper", encoder.upper, bounded)

    def __call__(self, source: Ragged) -> Encoded:
        """`source` holds ids, longest sentence first and none empty."""
        ops = self._ops
        packing = Packing(ops, source.lengths)
        ids, positions = source.at(ops, packing.sentence, packing.time), packing.padded
        if self._reverses:  # attention still sees the tokens in the caller's order
            ids, positions = ops.gather(ids, packing.mirror), ops.gather(packing.mirror, positions)
        values = self._embed(ids)
        states: list[State] = []
        if self._both_ways:
            ahead, forward = self._forward(values, packing)
            behind, backward = self._backward(ops.gather(values, packing.mirror), packing)
            values = ops.concat([ahead, ops.gather(behind, packing.mirror)], 1)
            alternating = [state for pair in zip(forward, backward) for state in pair]
            states = backward if self._has_upper else alternating
        values, upper = self._upper(values, packing)
        return Encoded(values, positions, states + upper)

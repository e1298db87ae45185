"""The trainer's decoders, each as a step function over live rows."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from ..backends.ops import Array, Linear, NetworkOps
from . import weights
from .attention import Attention, project
from .cells import Layer, State
from .encoder import Encoded, source_width
from .rows import Rows


class Stepped(NamedTuple):
    output: Array  # [rows, units], for the output layer
    alignments: Array  # [rows, source]; zeros without attention
    state: Any


class Parents:
    """Beams that grew from one row share its state, so its products are made only once."""

    def __init__(self, ops: NetworkOps, of_row: Array) -> None:
        """`of_row` holds each row's row on the last step."""
        self._ops, self._of_row = ops, of_row
        self._distinct, self._place = ops.distinct(of_row)
        self._under_way: list[Array] = []  # the recurrent product of the layer below

    def inherited(self, previous: Array) -> Array:
        """[rows of the last step, n] to [rows, n]"""
        return self._ops.gather(previous, self._of_row)

    def product(self, linear: Linear, previous: Array) -> Array:
        """[distinct parents, n]"""
        return linear(self._ops.gather(previous, self._distinct))

    def advance(self, layer: Layer, x: Array, previous: State, fed: Array | None = None) -> State:
        """A layer's next state. `fed` is a further input product, by distinct parent."""
        ops = self._ops
        # Held back, this product keeps a core busy while the layer below works through its gates.
        r = self.product(layer.from_state, ops.after(self._under_way, previous[0]))
        if fed is not None and layer.only_adds_products:
            r += fed  # before the rows multiply
        elif fed is not None:
            x += ops.gather(fed, self._place)
        self._under_way = [r]
        return layer.advance(x, ops.gather(r, self._place), tuple(map(self.inherited, previous)))


# (state, parents, each row's last token, rows)
DecoderStep = Callable[[Any, Parents, Array, Rows], Stepped]


class PlainDecoder:
    """A stack of cells; the other decoders add attention to it."""

    def __init__(self, ops: NetworkOps, name: str, decoder: weights.Decoder) -> None:
        self._ops, cells = ops, decoder.cells
        self._layers = [Layer(ops, f"{name}/layer_{i}", cell) for i, cell in enumerate(cells)]
        self._embed = ops.embedded_linear(
            name, decoder.embedding, cells[0].input_kernel, cells[0].bias
        )
        self._from_below = [
            ops.linear(f"{name}/layer_{i}/input", cell.input_kernel, cell.bias, not below.residual)
            for i, (below, cell) in enumerate(zip(cells, cells[1:]), 1)
        ]
        self._pass_hidden_state = decoder.pass_hidden_state
        self.bounded_output = not cells[-1].residual

    def start(self, encoded: Encoded | None, lengths: Array) -> tuple[DecoderStep, Any]:
        """The step function for these sentences, and a first state with a row for each."""
        width = source_width(lengths)

        def step(states: Any, parents: Parents, tokens: Array, rows: Rows) -> Stepped:
            output, states = self._run_stack(states, parents, tokens)
            return Stepped(output, self._ops.fill([rows.count, width], 0.0), states)

        return step, self._first_states(encoded, lengths)

    def _first_states(self, encoded: Encoded | None, lengths: Array) -> list[State]:
        if encoded and self._pass_hidden_state:
            return list(encoded.states)
        return [layer.zero_state(self._ops.length(lengths)) for layer in self._layers]

    def _run_stack(
        self, previous: Sequence[State], parents: Parents, tokens: Array, fed: Array | None = None
    ) -> tuple[Array, list[State]]:
        states = [parents.advance(self._layers[0], self._embed(tokens), previous[0], fed)]
        output = states[0][0]
        for layer, from_below, state in zip(self._layers[1:], self._from_below, previous[1:]):
            states.append(parents.advance(layer, from_below(output), state))
            output = layer.output(output, states[-1][0])
        return output, states


class StandardDecoder(PlainDecoder):
    """The top cell attends; an attention layer's result is fed to the next step's first cell."""

    def __init__(self, ops: NetworkOps, name: str, decoder: weights.Decoder) -> None:
        super().__init__(ops, name, decoder)
        attention, fed_kernel = decoder.attention, decoder.cells[0].attention_kernel
        assert attention and attention.layer_kernel is not None and fed_kernel is not None
        self._units = units = decoder.cells[0].units
        name, kernel = f"{name}/attention", attention.layer_kernel
        self._attention = Attention(ops, name, attention)
        self._from_output = ops.linear(f"{name}/output", kernel[:units], None, self.bounded_output)
        self._from_memory = ops.linear(f"{name}/memory", kernel[units:])
        self._feed = ops.linear(f"{name}/feed", fed_kernel)
        self._output_attention = decoder.output_attention
        self.bounded_output &= not decoder.output_attention

    def start(self, encoded: Encoded | None, lengths: Array) -> tuple[DecoderStep, Any]:
        assert encoded
        keys = self._attention.prepare(encoded, lengths)
        values = project(self._ops, encoded, self._from_memory)

        def step(state: Any, parents: Parents, tokens: Array, rows: Rows) -> Stepped:
            states, attended = state
            fed = parents.product(self._feed, attended)
            output, states = self._run_stack(states, parents, tokens, fed)
            alignments = self._attention.align(output, keys, rows)
            attended = self._from_output(output) + rows.times_own(alignments, values)
            output = attended if self._output_attention else output
            return Stepped(output, alignments, (states, attended))

        nothing_attended = self._ops.fill([self._ops.length(lengths), self._units], 0.0)
        return step, (self._first_states(encoded, lengths), nothing_attended)


class GnmtDecoder(PlainDecoder):
    """The bottom cell attends, and every cell gets the context (Wu et al., 2016).

    The bottom cell gets the previous step's. So do the others in gnmt, but not in gnmt_v2.
    """

    def __init__(self, ops: NetworkOps, name: str, decoder: weights.Decoder) -> None:
        super().__init__(ops, name, decoder)
        assert decoder.attention
        self._attention = Attention(ops, f"{name}/attention", decoder.attention)
        self._feeds = [
            ops.linear(f"{name}/attention/feed_{index}", cell.attention_kernel)
            for index, cell in enumerate(decoder.cells)
            if cell.attention_kernel is not None
        ]
        self._feeds_new_context = decoder.style == "gnmt_v2"

    def start(self, encoded: Encoded | None, lengths: Array) -> tuple[DecoderStep, Any]:
        assert encoded
        ops, keys = self._ops, self._attention.prepare(encoded, lengths)
        values = [project(ops, encoded, feed) for feed in self._feeds]

        def step(state: Any, parents: Parents, tokens: Array, rows: Rows) -> Stepped:
            previous = state[0]
            earlier = parents.inherited(state[1])  # alignments stand in for the context
            x = self._embed(tokens) + rows.times_own(earlier, values[0])
            states = [parents.advance(self._layers[0], x, previous[0])]
            output = states[0][0]
            alignments = self._attention.align(output, keys, rows)
            fed = alignments if self._feeds_new_context else earlier
            for index, from_below in enumerate(self._from_below, 1):
                x = from_below(output) + rows.times_own(fed, values[index])
                states.append(parents.advance(self._layers[index], x, previous[index]))
                output = self._layers[index].output(output, states[-1][0])
            return Stepped(output, alignments, (states, alignments))

        no_alignments = ops.fill([ops.length(lengths), source_width(lengths)], 0.0)
        return step, (self._first_states(encoded, lengths), no_alignments)


DECODERS = {
    "plain": PlainDecoder,
    "standard": StandardDecoder,
    "gnmt": GnmtDecoder,
    "gnmt_v2": GnmtDecoder,
}

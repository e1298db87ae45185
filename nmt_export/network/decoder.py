"""The trainer's decoders, each as a step function over live rows."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ..backends.tensorflow.compat import Tensor, tf
from ..backends.tensorflow.linear import Linear
from ..backends.tensorflow.store import Store
from ..search.beams import Step
from . import weights as model
from .attention import Attention, project
from .cells import Layer, State
from .encoder import Encoded, source_width
from .rows import Rows

# Up to this size, embedding × input kernel is worked out at load and then only looked up.
MAX_INPUT_TABLE_BYTES = 128 << 20


class Parents:
    """Beams that grew from one row share its state, so its products are made only once."""

    def __init__(self, parents: Tensor) -> None:
        self.of_row = parents
        self._distinct, self._place = tf.unique(parents)
        self.under_way: list[Tensor] = []  # the products of the layer below

    def product(self, linear: Linear, previous: Tensor) -> Tensor:
        """[distinct parents, n]"""
        return linear(tf.gather(previous, self._distinct))

    def to_rows(self, by_parent: Tensor) -> Tensor:
        return tf.gather(by_parent, self._place)


class PlainDecoder:
    """A stack of cells under an output layer; the other decoders add attention to it."""

    def __init__(self, store: Store, weights: model.Decoder, embedding: Tensor) -> None:
        self._layers = [Layer(store, f"decoder/layer_{i}", c) for i, c in enumerate(weights.cells)]
        self._pass_hidden_state = weights.pass_hidden_state
        self._embed = self._input_products(store, weights, embedding)
        self._output = Linear(store, "decoder/output", weights.output_kernel, weights.output_bias)

    def start(self, encoded: Encoded) -> tuple[Step, Any]:
        """The step function for these sentences, and a first state with a row for each."""
        width = source_width(encoded.lengths)

        def step(states: Any, parents: Tensor, tokens: Tensor, rows: Rows) -> Any:
            output, states = self._run_stack(states, Parents(parents), tokens)
            return self._output.in_tiles(output), tf.zeros([tf.size(tokens), width]), states

        return step, self._first_states(encoded)

    def _input_products(
        self, store: Store, weights: model.Decoder, embedding: Tensor
    ) -> Callable[[Tensor], Tensor]:
        linear = self._layers[0].from_input
        table_bytes = 4 * len(weights.embedding) * weights.cells[0].input_kernel.shape[1]
        if table_bytes > MAX_INPUT_TABLE_BYTES:
            return lambda tokens: linear(tf.gather(embedding, tokens))
        table = store.computed("decoder/input_table", linear(embedding))
        return lambda tokens: tf.gather(table, tokens)

    def _first_states(self, encoded: Encoded) -> list[State]:
        if self._pass_hidden_state:
            return list(encoded.states)
        return [layer.zero_state(tf.size(encoded.lengths)) for layer in self._layers]

    def _run_stack(
        self, previous: Sequence[State], parents: Parents, tokens: Tensor, fed: Tensor = None
    ) -> tuple[Tensor, list[State]]:
        """`fed` is a further input product of the first layer, by distinct parent."""
        states = [_advance(self._layers[0], self._embed(tokens), previous[0], parents, fed)]
        output = states[0][0]
        for layer, state in zip(self._layers[1:], previous[1:]):
            states.append(_advance(layer, layer.from_input(output), state, parents))
            output = layer.output(output, states[-1][0])
        return output, states


class StandardDecoder(PlainDecoder):
    """The top cell attends; an attention layer's result is fed to the next step's first cell."""

    def __init__(self, store: Store, weights: model.Decoder, embedding: Tensor) -> None:
        super().__init__(store, weights, embedding)
        attention, fed_kernel = weights.attention, weights.cells[0].attention_kernel
        assert attention and attention.layer_kernel is not None and fed_kernel is not None
        self._units = weights.cells[0].units
        self._attention = Attention(store, attention)
        self._from_output = Linear(store, "attention/output", attention.layer_kernel[: self._units])
        self._from_memory = Linear(store, "attention/memory", attention.layer_kernel[self._units :])
        self._feed = Linear(store, "attention/feed", fed_kernel)
        self._output_attention = weights.output_attention

    def start(self, encoded: Encoded) -> tuple[Step, Any]:
        prepared, values = self._attention.prepare(encoded), project(encoded, self._from_memory)

        def step(state: Any, parent_rows: Tensor, tokens: Tensor, rows: Rows) -> Any:
            (states, attended), parents = state, Parents(parent_rows)
            fed = parents.product(self._feed, attended)
            output, states = self._run_stack(states, parents, tokens, fed)
            alignments = self._attention.align(output, prepared, rows)
            attended = self._from_output(output) + rows.times_own(alignments, values)
            logits = self._output.in_tiles(attended if self._output_attention else output)
            return logits, alignments, (states, attended)

        nothing_attended = tf.zeros([tf.size(encoded.lengths), self._units])
        return step, (self._first_states(encoded), nothing_attended)


class GnmtDecoder(PlainDecoder):
    """The bottom cell attends, and every cell gets the context (Wu et al., 2016).

    The bottom cell gets the previous step's. So do the others in gnmt, but not in gnmt_v2.
    """

    def __init__(self, store: Store, weights: model.Decoder, embedding: Tensor) -> None:
        super().__init__(store, weights, embedding)
        assert weights.attention
        self._attention = Attention(store, weights.attention)
        self._feeds = [
            Linear(store, f"attention/feed_{index}", cell.attention_kernel)
            for index, cell in enumerate(weights.cells)
            if cell.attention_kernel is not None
        ]
        self._feeds_new_context = weights.style == "gnmt_v2"

    def start(self, encoded: Encoded) -> tuple[Step, Any]:
        prepared = self._attention.prepare(encoded)
        values = [project(encoded, feed) for feed in self._feeds]

        def step(state: Any, parent_rows: Tensor, tokens: Tensor, rows: Rows) -> Any:
            previous, parents = state[0], Parents(parent_rows)
            earlier = tf.gather(state[1], parent_rows)  # alignments stand in for the context
            products = self._embed(tokens) + rows.times_own(earlier, values[0])
            states = [_advance(self._layers[0], products, previous[0], parents)]
            output = states[0][0]
            alignments = self._attention.align(output, prepared, rows)
            fed = alignments if self._feeds_new_context else earlier
            for layer, before, value in list(zip(self._layers, previous, values))[1:]:
                products = layer.from_input(output) + rows.times_own(fed, value)
                states.append(_advance(layer, products, before, parents))
                output = layer.output(output, states[-1][0])
            return self._output.in_tiles(output), alignments, (states, alignments)

        return step, (self._first_states(encoded), tf.zeros(tf.shape(encoded.positions)))


DECODERS = {
    "plain": PlainDecoder,
    "standard": StandardDecoder,
    "gnmt": GnmtDecoder,
    "gnmt_v2": GnmtDecoder,
}


def _advance(
    layer: Layer, x: Tensor, previous: State, parents: Parents, fed: Tensor = None
) -> State:
    # Held back, this product keeps a core busy while the layer below works through its gates.
    with tf.control_dependencies(parents.under_way):
        h = tf.identity(previous[0])
    r = parents.product(layer.from_state, h)
    if fed is not None and layer.only_adds_products:
        r += fed  # before the rows multiply
    elif fed is not None:
        x += parents.to_rows(fed)
    parents.under_way = [r]
    state = tuple(tf.gather(part, parents.of_row) for part in previous)
    return layer.advance(x, parents.to_rows(r), state)

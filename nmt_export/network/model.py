"""One network, or an ensemble of several, behind one step function."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, NamedTuple, Sequence, Tuple

from ..backends.ops import Array, NetworkOps
from .decoder import DECODERS, Parents
from .encoder import Encoder
from .output import Logits, OutputLayer, Words, averaged
from .ragged import Ragged
from .rows import Rows
from .weights import Network

# (state, parents, each row's last token, rows) -> (logits, alignments [rows, source], state)
# Tokens are columns of the logits.
Step = Callable[[Any, Parents, Array, Rows], Tuple[Logits, Array, Any]]


class Started(NamedTuple):
    step_over: Callable[[Words | None], Step]  # over those words, or the whole vocabulary
    state: Any  # with a row for each sentence


class Member:
    def __init__(self, ops: NetworkOps, prefix: str, network: Network, chooses: bool) -> None:
        decoder = network.decoder
        self.decoder = DECODERS[decoder.style](ops, f"{prefix}decoder", decoder)
        self.encoder = network.encoder and Encoder(ops, f"{prefix}encoder", network.encoder)
        self.output = OutputLayer(
            ops, f"{prefix}decoder/output", decoder, self.decoder.bounded_output, chooses
        )
        self.attends = decoder.attention is not None


class Model:
    def __init__(self, ops: NetworkOps, networks: Sequence[Network], chooses_words: bool) -> None:
        self._ops = ops
        self._members = [
            Member(ops, f"member_{index}/" if index else "", network, chooses_words)
            for index, network in enumerate(networks)
        ]

    def start(self, source: Ragged) -> Started:
        """Encode sentences that come longest first, none of them empty."""
        ops, members = self._ops, self._members
        encoded = [member.encoder(source) if member.encoder else None for member in members]
        steps, first_states = zip(
            *(member.decoder.start(own, source.lengths) for member, own in zip(members, encoded))
        )

        def step_over(words: Words | None) -> Step:
            outputs = [member.output.over(words) for member in members]

            def step(states: Any, parents: Parents, tokens: Array, rows: Rows) -> Any:
                ids = tokens if words is None else ops.gather(words.ids, tokens)
                stepped = [own(state, parents, ids, rows) for own, state in zip(steps, states)]
                logits = [output(each.output, rows) for output, each in zip(outputs, stepped)]
                attended = [s.alignments for s, member in zip(stepped, members) if member.attends]
                alignments = _mean(attended) if attended else stepped[0].alignments
                return averaged(ops, logits), alignments, [each.state for each in stepped]

            return step

        return Started(step_over, list(first_states))


def _mean(arrays: Sequence[Array]) -> Array:
    total = functools.reduce(operator.add, arrays)
    return total / float(len(arrays)) if len(arrays) > 1 else total

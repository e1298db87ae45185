"""Wire a model into one graph with all of its signatures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Mapping, NamedTuple

from ...exports import contract
from ...exports.blueprint import Blueprint
from ...exports.contract import SignatureKeys
from ...search.hypotheses import Hypotheses
from ...search.request import Request
from ...search.translation import Searcher
from ...text.pipeline import Pipeline
from ...text.side import TextSide
from .compat import Tensor, building, tf
from .inputs import Inputs
from .network_ops import GraphNetwork
from .segment import segmenter_for
from .store import Store
from .text_ops import GraphText


class Signature(NamedTuple):
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    method: str = contract.PREDICT


@dataclass(frozen=True)
class Built:
    graph: Any
    store: Store
    signatures: Mapping[str, Signature]

    def moved_to(self, graph: Any) -> Built:
        """The same in an edited copy of the graph. Signatures only name tensors, so they stay."""
        self.store.move_to(graph)
        return Built(graph, self.store, self.signatures)


def build(blueprint: Blueprint) -> Built:
    graph, store = tf.Graph(), Store()
    with building(graph):
        side = blueprint.text_side
        search = Searcher(GraphNetwork(store), blueprint.networks, side.text, blueprint.shortlist)
        keys = contract.signatures(blueprint.has_attention)
        return Built(graph, store, wire(store, side, Inputs(), search, keys))


def wire(
    store: Store,
    side: TextSide,
    inputs: Inputs,
    search: Callable[[Request], Hypotheses],
    keys: Mapping[str, SignatureKeys],
) -> dict[str, Signature]:
    """Put the text pipeline around a search, and name what comes out."""
    segmenter = segmenter_for(store, side.subwords, side.text)
    outputs = Pipeline(GraphText(store), side, segmenter, search, keys)(inputs.call)
    tf.transpose(outputs["tokens"], [2, 0, 1], name=contract.BEAMS_NODE)
    for key in (contract.STEPS, contract.TOKEN_COUNTS):
        tf.identity(outputs[key], name=key)

    def signature(name: str) -> Signature:
        values = {key: outputs.of_signature(name, key) for key in keys[name].outputs}
        with tf.control_dependencies(inputs.checks(name)):
            # Under server-side batching each output alias needs a tensor of its own.
            own = {key: tf.identity(value, name=f"{name}/{key}") for key, value in values.items()}
        fed = {key: inputs.placeholder(name, key) for key in keys[name].inputs}
        return Signature(fed, own, contract.CLASSIFY if name == "classify" else contract.PREDICT)

    return {name: signature(name) for name in keys}

"""Wire a model into one graph with all of its signatures."""

from __future__ import annotations

from typing import Any, Callable, Mapping, NamedTuple

from ...exports import contract
from ...exports.blueprint import Blueprint
from ...exports.contract import SignatureKeys
from ...options import Decoding
from ...search.hypotheses import Hypotheses
from ...search.request import Request
from ...search.translation import Searcher
from ...text.pipeline import Pipeline
from ...text.side import TextSide
from .inputs import Inputs
from .network_ops import GraphNetwork
from .segment import segmenter_for
from .store import Store
from .text_ops import GraphText


class Built(NamedTuple):
    store: Store
    signatures: Mapping[str, SignatureKeys]  # whose nodes have the names in `exports.tensors`


def build(blueprint: Blueprint) -> Built:
    store, side = Store(), blueprint.text_side
    search = Searcher(GraphNetwork(store), blueprint.networks, side.text, blueprint.shortlist)
    return wire(store, side, search, contract.signatures(blueprint.has_attention))


def wire(
    store: Store,
    side: TextSide,
    search: Callable[[Request], Hypotheses],
    signatures: Mapping[str, SignatureKeys],
    fixed: Decoding | None = None,
) -> Built:
    """Put the text pipeline around a search, and name what comes out."""
    ops = GraphText(store)
    inputs, segmenter = Inputs(ops, fixed), segmenter_for(ops, side.subwords, side.text)
    outputs = Pipeline(ops, side, segmenter, search, signatures)(inputs.call)

    def name_as(name: str, value: Any, **others: Any) -> None:
        store.writer.named(name, "Identity", [value], **others)

    name_as(contract.BEAMS_NODE, ops.transpose(outputs["tokens"], [2, 0, 1]))
    for key in (contract.STEPS, contract.TOKEN_COUNTS):
        name_as(key, outputs[key])
    for name, keys in signatures.items():
        for key in keys.outputs:  # under server-side batching each needs a tensor of its own
            name_as(f"{name}/{key}", outputs.of_signature(name, key), after=inputs.checks(name))
    return Built(store, signatures)

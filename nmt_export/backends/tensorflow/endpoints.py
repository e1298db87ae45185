"""A built graph, and the signatures through which it is called."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, NamedTuple

from ...exports import contract
from .compat import Tensor, tf
from .store import Store
from .text_in import Inputs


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


def signature(inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor], name: str) -> Signature:
    """Under server-side batching each output alias needs a tensor of its own."""
    own = {key: tf.identity(value, name=f"{name}/{key}") for key, value in outputs.items()}
    return Signature(inputs, own, contract.CLASSIFY if name == "classify" else contract.PREDICT)


def translation_signatures(inputs: Inputs, outputs: Mapping[str, Tensor]) -> dict[str, Signature]:
    classes = {"classes": outputs["beams"], "scores": outputs["scores"]}
    views = {
        contract.DEFAULT_SIGNATURE: ({contract.INPUT: inputs.sentences}, outputs),
        "best": ({contract.INPUT: inputs.for_best}, {"seq_output": outputs["seq_output"]}),
        "classify": ({"inputs": inputs.examples}, classes),
    }
    return {name: signature(*view, name) for name, view in views.items()}

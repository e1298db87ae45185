"""TF Serving's calls, apart from how they travel."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse

from ..exports import contract
from .batching import Batcher, Request
from .models import Models, Version
from .refusal import Refusal


class Service:
    def __init__(self, models: Models, batcher: Batcher) -> None:
        self.models = models
        self._batcher = batcher

    async def predict(
        self,
        version: Version,
        name: str,
        inputs: Mapping[str, np.ndarray],
        wanted: Sequence[str] = (),
    ) -> dict[str, np.ndarray]:
        signature = version.signature(name)
        if set(inputs) != set(signature.inputs):
            raise Refusal(
                f"The signature {name} takes the inputs {sorted(signature.inputs)}, not "
                f"{sorted(inputs)}."
            )
        if len(set(wanted)) < len(wanted) or not set(wanted) <= set(signature.outputs):
            raise Refusal(
                f"output_filter may name each of {sorted(signature.outputs)} once, not "
                f"{list(wanted)}."
            )
        outputs = tuple(sorted(wanted or signature.outputs))
        return await self._batcher.answer(Request(version, name, inputs, outputs))

    async def classify(
        self, version: Version, name: str, examples: Sequence[bytes]
    ) -> list[list[tuple[str, float]]]:
        """Each example's beams with their scores."""
        if version.signature(name).method_name != contract.CLASSIFY:
            raise Refusal(
                f"The signature {name} is not for classification. Set signature_name to classify."
            )
        if not examples:
            raise Refusal("Input is empty. Send at least one example.")
        outputs = await self.predict(version, name, {"inputs": np.array(examples, dtype=object)})
        rows = zip(outputs["classes"].tolist(), outputs["scores"].tolist())
        return [list(zip(map(bytes.decode, beams), scores)) for beams, scores in rows]

    def status(self, name: str, number: int | None) -> Any:
        model, response = self.models.by_name.get(name), GetModelStatusResponse()
        states = {**model.ended, **dict.fromkeys(model.versions)} if model else {}
        for version in sorted(states, reverse=True):
            if number in (None, version):
                fault = states[version]
                status = {"error_code": "UNKNOWN" if fault else "OK", "error_message": fault or ""}
                response.model_version_status.add(
                    version=version, state="AVAILABLE" if fault is None else "END", status=status
                )
        if not response.model_version_status:
            which = "any versions" if number is None else f"version {number}"
            raise Refusal(f"Could not find {which} of model {name}", StatusCode.NOT_FOUND)
        return response


def metadata(version: Version) -> Any:
    response = GetModelMetadataResponse(model_spec=model_spec(version, ""))
    response.metadata["signature_def"].Pack(
        SignatureDefMap(signature_def=version.servable.signatures)
    )
    return response


def model_spec(version: Version, signature: str) -> dict[str, Any]:
    return {
        "name": version.model,
        "version": {"value": version.number},
        "signature_name": signature,
    }

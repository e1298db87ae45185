"""A model's status and metadata, in the JSON form of TF Serving's messages."""

from __future__ import annotations

from typing import Any

from ..exports import contract, tensors
from .models import Models
from .refusal import NOT_FOUND, Refusal
from .version import Version


def status(models: Models, name: str, number: int | None) -> dict[str, Any]:
    model = models.by_name.get(name)
    faults = {**model.ended, **dict.fromkeys(model.versions)} if model else {}
    states = [
        {
            "version": str(version),
            "state": "AVAILABLE" if fault is None else "END",
            "status": {"error_code": "UNKNOWN" if fault else "OK", "error_message": fault or ""},
        }
        for version, fault in sorted(faults.items(), reverse=True)
        if number in (None, version)
    ]
    if not states:
        which = "any versions" if number is None else f"version {number}"
        raise Refusal(f"Could not find {which} of model {name:.99}", NOT_FOUND)
    return {"model_version_status": states}


def model_spec(version: Version, signature: str = "") -> dict[str, Any]:
    return {"name": version.model, "signature_name": signature, "version": str(version.number)}


def signature_defs(version: Version) -> dict[str, Any]:
    beams = version.manifest.options.beam_width
    return {
        "signature_def": {
            name: {
                "inputs": {k: _tensor_info(tensors.input_of(name, k), beams) for k in keys.inputs},
                "outputs": {
                    k: _tensor_info(tensors.output_of(name, k), beams) for k in keys.outputs
                },
                "method_name": contract.CLASSIFY if name == "classify" else contract.PREDICT,
                "defaults": {},
            }
            for name, keys in version.manifest.signatures.items()
        }
    }


def _tensor_info(tensor: tensors.Tensor, beams: int) -> dict[str, Any]:
    sizes = [beams if axis == tensors.BEAM else -1 for axis in tensor.axes]
    shape = {"dim": [{"size": str(size), "name": ""} for size in sizes], "unknown_rank": False}
    return {"name": tensor.name, "dtype": tensor.dtype, "tensor_shape": shape}

"""TF Serving's gRPC services."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import numpy as np
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.classification_pb2 import ClassificationResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from ..backends.tensorflow.compat import tf
from ..exports import contract
from .models import Version
from .refusal import Refusal
from .service import Service, metadata, model_spec


def register(service: Service, server: Any) -> None:
    servicer = _Servicer(service)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, server)


def _refusing(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    async def handle(self: Any, request: Any, context: Any) -> Any:
        try:
            return await method(self, request)
        except Refusal as refusal:
            await context.abort(refusal.code, str(refusal))

    return handle


class _Servicer(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, service: Service) -> None:
        self._service = service

    @_refusing
    async def Predict(self, request: Any) -> Any:
        version, name = self._find(request.model_spec)
        inputs = {key: _strings(key, tensor) for key, tensor in request.inputs.items()}
        outputs = await self._service.predict(version, name, inputs, request.output_filter)
        response = PredictResponse(model_spec=model_spec(version, name))
        for key, values in outputs.items():
            _fill(response.outputs[key], values)
        return response

    @_refusing
    async def Classify(self, request: Any) -> Any:
        version, name = self._find(request.model_spec)
        shared = request.input.example_list_with_context
        examples = request.input.example_list.examples or shared.examples
        serialized = [shared.context.SerializeToString() + e.SerializeToString() for e in examples]
        response = ClassificationResponse(model_spec=model_spec(version, name))
        for beams in await self._service.classify(version, name, serialized):
            response.result.classifications.add(
                classes=[{"label": text, "score": score} for text, score in beams]
            )
        return response

    @_refusing
    async def GetModelMetadata(self, request: Any) -> Any:
        return metadata(self._find(request.model_spec)[0])

    @_refusing
    async def GetModelStatus(self, request: Any) -> Any:
        return self._service.status(request.model_spec.name, _number(request.model_spec))

    def _find(self, spec: Any) -> tuple[Version, str]:
        if not spec.name:
            raise Refusal("Missing ModelSpec")
        version = self._service.models.find(spec.name, _number(spec), spec.version_label)
        return version, spec.signature_name or contract.DEFAULT_SIGNATURE


def _number(spec: Any) -> int | None:
    return spec.version.value if spec.HasField("version") else None


def _strings(key: str, tensor: Any) -> np.ndarray:
    shape, values = [dim.size for dim in tensor.tensor_shape.dim], list(tensor.string_val)
    if tensor.dtype != tf.string.as_datatype_enum:
        raise Refusal(f"The input {key} must be of type string.")
    if len(shape) > 8 or min(shape, default=0) < 0 or math.prod(shape) != len(values):
        raise Refusal(f"The input {key} has the shape {shape[:8]}, but {len(values)} strings.")
    return np.array(values, dtype=object).reshape(shape)


def _fill(tensor: Any, values: np.ndarray) -> None:
    """In the typed fields, as TF Serving does; clients read `float_val`, not `tensor_content`."""
    tensor.dtype = tf.as_dtype(values.dtype).as_datatype_enum
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    field = {"O": "string_val", "f": "float_val", "i": "int_val", "b": "bool_val"}[
        values.dtype.kind
    ]
    getattr(tensor, field).extend(values.ravel().tolist())

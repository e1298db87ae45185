"""TF Serving's gRPC services, and gRPC's health service."""

from __future__ import annotations

import asyncio
import functools
from typing import Any, Callable

import grpc
from google.protobuf.json_format import ParseDict
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc
from tensorflow_serving.apis.classification_pb2 import ClassificationResponse
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.inference_pb2 import MultiInferenceResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from ..exports import contract, tensors
from . import descriptions, proto_tensors
from .refusal import UNIMPLEMENTED, Refusal
from .service import Service, aside_if_large, no_regression
from .version import Version

_SERVICES = ("", "tensorflow.serving.PredictionService", "tensorflow.serving.ModelService")
_REGRESS = "tensorflow/serving/regress"
_SPARE_CALLS = 256
_ROWS_AT_ONCE = 200  # of a classification; other requests wait while they are written


class GrpcServer:
    def __init__(self, service: Service) -> None:
        options = [
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
            ("grpc.max_receive_message_length", min(service.settings.max_body_bytes, 2**31 - 1)),
        ]
        # A call holds its message before it is admitted, so there is a limit above the two queues'.
        most_calls = min(2 * service.settings.max_queued_requests + _SPARE_CALLS, 2**31 - 1)
        self._server = grpc.aio.server(options=options, maximum_concurrent_rpcs=most_calls)
        self._health = health.aio.HealthServicer()
        servicer = _Servicer(service)
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(servicer, self._server)
        model_service_pb2_grpc.add_ModelServiceServicer_to_server(servicer, self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)

    async def listen(self, address: str) -> None:
        for name in _SERVICES:
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        self._server.add_insecure_port(address)
        await self._server.start()

    async def announce_stop(self) -> None:
        await self._health.enter_graceful_shutdown()

    async def stop(self, seconds: float) -> None:
        await self._server.stop(seconds)


def _refusing(method: Callable[..., Any]) -> Callable[..., Any]:
    """gRPC itself cancels a call whose client has gone or whose deadline has passed."""

    @functools.wraps(method)
    async def handle(self: _Servicer, request: Any, context: Any) -> Any:
        try:
            with self.service.monitor.request("gRPC"):
                return await method(self, request)
        except Refusal as refusal:
            return await context.abort(grpc.StatusCode[refusal.reason.grpc_code], str(refusal))

    return handle


class _Servicer:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._max_body_bytes = service.settings.max_body_bytes

    @_refusing
    async def Predict(self, request: Any) -> Any:
        version, name = self._find(request.model_spec)
        version.signature(name)
        inputs = await aside_if_large(
            request.ByteSize(), proto_tensors.inputs_of, request.inputs, self._max_body_bytes
        )
        response = PredictResponse()
        _name(response.model_spec, version, name)
        async with self.service.predicted(version, name, inputs, request.output_filter) as outputs:
            for key, values in outputs.items():
                dtype = tensors.output_of(name, key).dtype
                await proto_tensors.fill(response.outputs[key], dtype, values)
        return response

    @_refusing
    async def Classify(self, request: Any) -> Any:
        response = ClassificationResponse()
        await self._classify(request.model_spec, request, response.model_spec, response.result)
        return response

    @_refusing
    async def Regress(self, request: Any) -> Any:
        self._find(request.model_spec)
        raise no_regression()

    @_refusing
    async def MultiInference(self, request: Any) -> Any:
        if len(request.tasks) != 1:
            raise Refusal("MultiInference takes one task: only `classify` can be one.")
        (task,) = request.tasks
        if task.method_name == _REGRESS:
            raise no_regression()
        if task.method_name != contract.CLASSIFY:
            message = f"Unsupported signature method_name: {task.method_name:.60}"
            raise Refusal(message, UNIMPLEMENTED)
        response = MultiInferenceResponse()
        found = response.results.add()
        await self._classify(
            task.model_spec, request, found.model_spec, found.classification_result
        )
        return response

    @_refusing
    async def GetModelMetadata(self, request: Any) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            raise Refusal('GetModelMetadataRequest must have the metadata_field "signature_def".')
        version, _ = self._find(request.model_spec)
        response = GetModelMetadataResponse()
        _name(response.model_spec, version, "")
        signatures = ParseDict(descriptions.signature_defs(version), SignatureDefMap())
        response.metadata["signature_def"].Pack(signatures)
        return response

    @_refusing
    async def GetModelStatus(self, request: Any) -> Any:
        spec = request.model_spec
        status = descriptions.status(self.service.models, _model_name(spec), _number(spec))
        return ParseDict(status, GetModelStatusResponse())

    @_refusing
    async def HandleReloadConfigRequest(self, request: Any) -> Any:
        raise Refusal(
            "This server takes no config from its clients. Edit its --model_config_file, which is "
            "read again when it changes.",
            UNIMPLEMENTED,
        )

    async def _classify(self, spec: Any, request: Any, answering: Any, result: Any) -> None:
        version, name = self._find(spec)
        _name(answering, version, name)
        texts = await aside_if_large(
            request.ByteSize(), proto_tensors.examples_of, request.input, self._max_body_bytes
        )
        async with self.service.classified(version, name, texts) as outputs:
            for row, (beams, scores) in enumerate(zip(outputs["classes"], outputs["scores"]), 1):
                classes = [{"label": b, "score": s} for b, s in zip(beams, scores.tolist())]
                result.classifications.add(classes=classes)
                if row % _ROWS_AT_ONCE == 0:
                    await asyncio.sleep(0)

    def _find(self, spec: Any) -> tuple[Version, str]:
        version = self.service.models.find(_model_name(spec), _number(spec), spec.version_label)
        return version, spec.signature_name or contract.DEFAULT_SIGNATURE


def _model_name(spec: Any) -> str:
    if not spec.name:
        raise Refusal("Missing ModelSpec")
    return spec.name


def _number(spec: Any) -> int | None:
    return spec.version.value if spec.HasField("version") else None


def _name(spec: Any, version: Version, signature: str) -> None:
    spec.name, spec.signature_name = version.model, signature
    spec.version.value = version.number

"""The server's gRPC API, held to TF Serving's."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_export import OptionError
from nmt_export.exports import examples

from servers import BEST, RESULTS, SOURCES, arrays_of, assert_same, post, predict_request, strings
from support import HELPERS, run

pytest.importorskip("tensorflow_serving", reason="needs the extra `serve`")

import grpc  # noqa: E402
from grpc_health.v1 import health_pb2, health_pb2_grpc  # noqa: E402
from tensorflow.core.example.example_pb2 import Example  # noqa: E402
from tensorflow_serving.apis import (  # noqa: E402
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
    regression_pb2,
)

SPEC = {"name": "nmt"}
CLASSIFY = {**SPEC, "signature_name": "classify"}


@pytest.fixture(scope="module")
def channel(server):
    with grpc.insecure_channel(server.grpc) as opened:
        yield opened


@pytest.fixture(scope="module")
def stub(channel):
    return prediction_service_pb2_grpc.PredictionServiceStub(channel)


def example(**features):
    lists = {key: {"bytes_list": {"value": [text.encode()]}} for key, text in features.items()}
    return Example(features={"feature": lists})


def refusal(call, request):
    with pytest.raises(grpc.RpcError) as raised:
        call(request)
    return f"{raised.value.code().name}: {raised.value.details()}"


def test_a_client_of_stubs_alone(server):
    output, _ = run(sys.executable, HELPERS / "grpc_client.py", server.grpc, *SOURCES[:3])
    assert output.splitlines() == BEST[:3]


def test_it_gives_what_rest_gives_and_filters_it(server, stub):
    inputs = {"seq_input": SOURCES}
    wanted = post(f"{server.url}:predict", {"signature_name": "detailed", "inputs": inputs})
    assert_same(arrays_of(stub.Predict(predict_request(inputs, "detailed"))), wanted["outputs"])
    for key in ("scores", "source_tokens", "attention"):
        response = stub.Predict(predict_request(inputs, "detailed", output_filter=[key]))
        assert_same(arrays_of(response), {key: wanted["outputs"][key]})
    assert response.model_spec.version.value == 1


def test_every_form_of_a_string_tensor(stub):
    def best(tensor):
        response = stub.Predict(predict_request({"seq_input": tensor}, "best"))
        return arrays_of(response)["seq_output"].tolist()

    rows = [row.encode() for row in SOURCES[:2]]
    content = bytes(map(len, rows)) + b"".join(rows)
    assert best(strings([], [2], tensor_content=content)) == BEST[:2]
    assert best(strings(SOURCES[:2], [3])) == [BEST[0], BEST[1], BEST[1]]
    assert best(strings([], [2])) == ["", ""]
    assert best(strings(SOURCES[:1], [])) == BEST[:1]
    assert best(strings([], [0])) == []


@pytest.mark.parametrize(
    "tensor, fields, message",
    [
        (["a"], {"model": "other"}, "NOT_FOUND"),
        (["a"], {"signature": "none"}, "FAILED_PRECONDITION: Serving signature name"),
        (["a"], {"signature": "score"}, "INVALID_ARGUMENT: The signature score takes"),
        (["a"], {"output_filter": ["scores", "scores"]}, "INVALID_ARGUMENT: output_filter"),
        ({"dtype": "DT_FLOAT"}, {}, "INVALID_ARGUMENT: The input seq_input must be"),
        (strings(["a"], [10**12]), {}, "INVALID_ARGUMENT: A request holds at most"),
        (strings([], [0, 2**62, 2**62]), {}, "INVALID_ARGUMENT: The input seq_input has the imp"),
        (strings(["a"], [1, 10**12]), {}, "RESOURCE_EXHAUSTED: Written out"),
        (strings(["a" * 60_000], [10_000]), {}, "RESOURCE_EXHAUSTED: Written out"),
        (strings([], [1, 10**12], tensor_content=b"\1a"), {}, "INVALID_ARGUMENT: The input"),
    ],
)
def test_refusals(stub, tensor, fields, message):
    request = predict_request({"seq_input": tensor}, **fields)
    assert refusal(stub.Predict, request).startswith(message)


def test_classify_in_each_way(stub):
    def labels(result):
        return [[found.label for found in row.classes] for row in result.classifications]

    wanted = [result["beams"] for result in RESULTS[:2]]
    shared = {
        "context": example(seq_input=SOURCES[0]),
        "examples": [example(), example(seq_input=SOURCES[1])],
    }
    given = {"example_list_with_context": shared}
    request = classification_pb2.ClassificationRequest(model_spec=CLASSIFY, input=given)
    assert labels(stub.Classify(request).result) == wanted

    task = {"model_spec": CLASSIFY, "method_name": "tensorflow/serving/classify"}
    several = stub.MultiInference(inference_pb2.MultiInferenceRequest(tasks=[task], input=given))
    assert labels(several.results[0].classification_result) == wanted

    values = [example(seq_input=row, id="7").SerializeToString() for row in SOURCES[:2]]
    tensor = strings([], [2], string_val=values)
    found = arrays_of(stub.Predict(predict_request({"inputs": tensor}, "classify")))
    assert found["classes"].tolist() == wanted

    shared.update(context=example(seq_input="a" * 200_000), examples=[example()] * 10_000)
    request = classification_pb2.ClassificationRequest(model_spec=CLASSIFY, input=given)
    assert refusal(stub.Classify, request).startswith("RESOURCE_EXHAUSTED: Written out")


@given(st.text(), st.binary())
def test_examples_are_read_and_written_as_protobuf_does(text, noise):
    assert Example.FromString(examples.serialized(text.encode())) == example(seq_input=text)
    assert examples.text_of(example(a="b", seq_input=text).SerializeToString()) == text.encode()
    try:
        assert examples.text_of(noise) == b""
    except OptionError as error:
        assert "tf.Example" in str(error)


def test_status_metadata_health_and_the_calls_that_it_lacks(channel, stub):
    models = model_service_pb2_grpc.ModelServiceStub(channel)
    status = models.GetModelStatus(get_model_status_pb2.GetModelStatusRequest(model_spec=SPEC))
    assert [(entry.version, entry.state) for entry in status.model_version_status] == [(1, 30)]

    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec=SPEC)
    assert "metadata_field" in refusal(stub.GetModelMetadata, request)
    request.metadata_field.append("signature_def")
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert stub.GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    assert signatures.signature_def["best"].outputs["seq_output"].name == "best/seq_output:0"

    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert health.status == health_pb2.HealthCheckResponse.SERVING

    reload = refusal(models.HandleReloadConfigRequest, model_management_pb2.ReloadConfigRequest())
    assert reload.startswith("UNIMPLEMENTED") and "--model_config_file" in reload
    regress = refusal(stub.Regress, regression_pb2.RegressionRequest(model_spec=SPEC))
    assert regress.startswith("INVALID_ARGUMENT: Expected a regression signature")

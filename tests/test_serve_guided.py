"""Rows with different options share a batch, and each gets the answer that it gets alone."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nmt_export.exports.opened import open_export

from servers import SOURCES, arrays_of, assert_same, post, predict_request

pytest.importorskip("tensorflow_serving", reason="needs the extra `serve`")

import grpc  # noqa: E402
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub  # noqa: E402

OPTIONS = [
    "",
    "beam_width=2\nlength_penalty_weight=1",
    "prefix=Das Kind",
    "require=Hund\nban=Katze",
    "no_repeat_ngram_size=2\nmin_length=20",
    "sampling_topk=5\nsampling_temperature=2\nrandom_seed=7",
    "raw_text=true",
    "beam_width=999",
    "colour=red",
]
TEXTS = [*SOURCES[:6], f"{SOURCES[6]} {SOURCES[7]}\n\n{SOURCES[8]}", *SOURCES[7:]]


@pytest.mark.parametrize("signature", ["guided", "guided_detailed"])
@pytest.mark.parametrize("model", ["nmt", "onnx"])
def test_over_rest_and_grpc(server, demo_export, demo_onnx, model, signature):
    export = open_export(Path(demo_onnx if model == "onnx" else demo_export))
    url = f"{server.site}/v1/models/{model}:predict"
    stub = PredictionServiceStub(grpc.insecure_channel(server.grpc))

    def by_rest(inputs):
        return post(url, {"signature_name": signature, "inputs": inputs})["outputs"]

    def by_grpc(inputs):
        return arrays_of(stub.Predict(predict_request(inputs, signature, model)))

    rows = [{"seq_input": [text], "options": [options]} for text, options in zip(TEXTS, OPTIONS)]
    alone = [export.call(signature, inputs) for inputs in rows]
    assert [outputs["status"][0] for outputs in alone] == ["ok"] * 7 + ["bad_options"] * 2
    together = {"seq_input": TEXTS, "options": OPTIONS}
    for send in (by_rest, by_grpc):
        with ThreadPoolExecutor(18) as clients:
            for found, wanted in zip(clients.map(send, rows * 2), alone * 2):
                assert_same(found, wanted)
        found = send(together)
        for key in ("beams", "scores", "status"):
            assert_same({key: found[key]}, {key: [outputs[key][0] for outputs in alone]})

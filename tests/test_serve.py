"""The local server, held to TF Serving's protocols, and the client."""

import base64
import itertools
import shutil
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import requests

import nmt_export

from servers import free_ports, serving
from support import DEMO, HELPERS, cli, expected, run

pytest.importorskip("aiohttp", reason="needs the extra `serve`")
pytest.importorskip("tensorflow_serving", reason="needs the extra `serve`")

import grpc  # noqa: E402
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)  # noqa: E402

ANSWERS = expected(DEMO)
SOURCES, RESULTS = ANSWERS["raw_sources"][:9], ANSWERS["runs"][1]["results"][:9]
BEST = [result["beams"][0] for result in RESULTS]
SLOW = {"instances": ["a " * 1000] * 12, "signature_name": "best"}


@pytest.fixture(scope="module")
def server(demo_export):
    with serving(Path(demo_export).parent, "--max_body_bytes=300000") as running:
        yield running


def post(url, body, status=200):
    response = requests.post(url, json=body, timeout=60)
    assert response.status_code == status, response.text
    return response.json()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_row_and_column_forms(server):
    predict = f"{server.url}:predict"
    rows = post(predict, {"instances": SOURCES[:2]})["predictions"]
    assert [(row["seq_output"], row["beams"]) for row in rows] == [
        (r["beams"][0], r["beams"]) for r in RESULTS[:2]
    ]
    assert rows[1]["scores"] == pytest.approx(RESULTS[1]["scores"], abs=1e-3)
    for inputs in ({"seq_input": SOURCES[:2], "ignored": 1}, SOURCES[:2]):
        assert post(predict, {"inputs": inputs})["outputs"] == {
            key: [row[key] for row in rows] for key in rows[0]
        }
    encoded = {"seq_input": {"b64": base64.b64encode(SOURCES[0].encode()).decode()}}
    assert (
        post(f"{server.url}/versions/1:predict", {"instances": [encoded]})["predictions"][0][
            "beams"
        ]
        == rows[0]["beams"]
    )
    best = {"signature_name": "best"}
    assert post(predict, {**best, "instances": SOURCES[:1]}) == {"predictions": BEST[:1]}
    for inputs, outputs in ((SOURCES[0], BEST[:1]), ([SOURCES[0].split()], BEST[:1]), ([], [])):
        assert post(predict, {**best, "inputs": inputs}) == {"outputs": outputs}


def test_classify(server):
    (result,) = post(
        f"{server.url}:classify",
        {"signature_name": "classify", "examples": [{"seq_input": SOURCES[1]}]},
    )["results"]
    assert [text for text, _ in result] == RESULTS[1]["beams"]
    assert [score for _, score in result] == pytest.approx(RESULTS[1]["scores"], abs=1e-3)


def test_status_and_metadata(server):
    available = {
        "version": "1",
        "state": "AVAILABLE",
        "status": {"error_code": "OK", "error_message": ""},
    }
    assert requests.get(server.url).json() == {"model_version_status": [available]}
    metadata = requests.get(f"{server.url}/metadata").json()
    assert metadata["model_spec"] == {"name": "nmt", "signature_name": "", "version": "1"}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    shape = {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}
    assert signature["inputs"] == {
        "seq_input": {"dtype": "DT_STRING", "name": "src_placeholder:0", "tensor_shape": shape}
    }
    assert (signature["method_name"], signature["defaults"]) == ("tensorflow/serving/predict", {})


@pytest.mark.parametrize(
    "path, body, status, message",
    [
        (
            ":predict",
            {"inputs": {"text": ["a"]}},
            400,
            "Missing named input: seq_input in 'inputs' object.",
        ),
        (
            "/versions/9:predict",
            {"instances": ["a"]},
            404,
            "Servable not found for request: Specific(nmt, 9)",
        ),
        ("x:predict", {"instances": ["a"]}, 404, "Latest(nmtx)"),
        ("/labels/none:predict", {"instances": ["a"]}, 400, "label"),
        (":predict/", {"instances": ["a"]}, 400, "Malformed request"),
        (
            ":predict",
            {"instances": ["a"], "signature_name": "none"},
            400,
            "not found in signature def",
        ),
        (":predict", {"instances": []}, 400, "at least one row"),
        (":predict", {"instances": ["a"], "inputs": ["a"]}, 400, "exactly one"),
        (":predict", {"instances": [["a"], ["a", "b"]]}, 400, "equal lengths"),
        (":predict", {"instances": [None]}, 400, "expected type: string"),
        (":predict", {"instances": [{"b64": "?"}]}, 400, "cannot be decoded"),
        (":predict", ["a"], 400, "JSON object"),
        (
            ":predict",
            {"signature_name": "score", "inputs": {"seq_input": ["a"], "seq_target": ["a", "b"]}},
            400,
            "one translation for each",
        ),
        (":predict", {"instances": ["a"] * 10_001}, 400, "at most 10000 rows"),
        (
            ":predict",
            {"signature_name": "detailed", "instances": ["a " * 1000] * 99},
            400,
            "too large",
        ),
        (":predict", {"instances": ["a" * 300_000]}, 413, "--max_body_bytes"),
        (":classify", {"examples": [{"seq_input": "a"}]}, 400, "Set signature_name to classify"),
        (":classify", {"examples": [], "signature_name": "classify"}, 400, "empty"),
    ],
)
def test_refusals(server, path, body, status, message):
    assert message in post(server.url + path, body, status)["error"]


def test_a_client_of_stubs_alone(server):
    assert (
        run(sys.executable, HELPERS / "grpc_client.py", server.grpc, *SOURCES[:3])[0].splitlines()
        == BEST[:3]
    )


def test_grpc_filter_classify_status_and_errors(server):
    channel = grpc.insecure_channel(server.grpc)
    stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
    tensor = {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": [{"size": 1}]},
        "string_val": [SOURCES[1].encode()],
    }
    fields = {"model_spec": {"name": "nmt"}, "inputs": {"seq_input": tensor}}
    response = stub.Predict(predict_pb2.PredictRequest(**fields, output_filter=["scores"]))
    assert (list(response.outputs), response.model_spec.version.value) == (["scores"], 1)
    assert list(response.outputs["scores"].float_val) == pytest.approx(
        RESULTS[1]["scores"], abs=1e-3
    )

    example = {
        "features": {"feature": {"seq_input": {"bytes_list": {"value": [SOURCES[1].encode()]}}}}
    }
    request = classification_pb2.ClassificationRequest(
        model_spec={"name": "nmt", "signature_name": "classify"},
        input={"example_list": {"examples": [example]}},
    )
    assert [
        found.label for found in stub.Classify(request).result.classifications[0].classes
    ] == RESULTS[1]["beams"]
    status = model_service_pb2_grpc.ModelServiceStub(channel).GetModelStatus(
        get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "nmt"})
    )
    assert [entry.version for entry in status.model_version_status] == [1]

    faults = [
        ({"model_spec": {"name": "other"}}, "NOT_FOUND"),
        ({"output_filter": ["scores", "scores"]}, "INVALID_ARGUMENT"),
        ({"inputs": {"text": tensor}}, "INVALID_ARGUMENT"),
        (
            {"inputs": {"seq_input": {**tensor, "tensor_shape": {"dim": [{"size": 10**12}]}}}},
            "INVALID_ARGUMENT",
        ),
    ]
    for change, code in faults:
        with pytest.raises(grpc.RpcError) as raised:
            stub.Predict(predict_pb2.PredictRequest(**{**fields, **change}))
        assert raised.value.code().name == code


def test_concurrent_clients_get_what_they_would_get_alone(server):
    bad = ["", "a " * 1025, "x" * 70_000, {"b64": "//79"}, "a " * 200]
    bodies = [
        {"signature_name": name, "inputs": [row]}
        for row in SOURCES + bad
        for name in ("", "detailed")
    ]
    alone = [post(f"{server.url}:predict", body)["outputs"] for body in bodies]
    with ThreadPoolExecutor(32) as clients:
        together = clients.map(
            lambda body: post(f"{server.url}:predict", body)["outputs"], bodies * 3
        )
        for found, wanted in zip(together, alone * 3):
            assert found.keys() == wanted.keys()
            for key in wanted:
                assert np.shape(found[key]) == np.shape(wanted[key])
                if np.array(wanted[key]).dtype.kind == "f":
                    np.testing.assert_allclose(found[key], wanted[key], 0, 1e-3)
                else:
                    assert found[key] == wanted[key]


def test_connect_gives_what_load_gives(server, demo_export):
    rows = [*SOURCES, "", "a" * 1_000_000]
    with nmt_export.connect(server.site) as remote, nmt_export.load(demo_export) as local:
        for found, wanted in zip(
            remote.translate(rows, detailed=True), local.translate(rows, detailed=True)
        ):
            assert (found.status, found.source_tokens) == (wanted.status, wanted.source_tokens)
            assert [(beam.text, beam.tokens) for beam in found] == [
                (beam.text, beam.tokens) for beam in wanted
            ]
            assert [beam.score for beam in found] == pytest.approx(
                [beam.score for beam in wanted], abs=1e-4
            )
        assert [len(found) for found in remote.translate(SOURCES[:2], best_only=True)] == [1, 1]
        assert remote.score(SOURCES, BEST) == local.score(SOURCES, BEST)


def test_translate_with_a_url_imports_no_tensorflow(server):
    output, imports = run(
        sys.executable, "-X", "importtime", "-m", "nmt_export", "translate", server.url, *SOURCES
    )
    assert output.splitlines() == BEST and "tensorflow" not in imports


def test_client_errors(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cases = {
            f"http://127.0.0.1:{silent.getsockname()[1]}": "did not answer within 0.3 s",
            f"http://127.0.0.1:{free_ports(1)[0]}": "cannot reach",
            f"{server.url}x": "404: Servable not found",
            f"{server.site}/elsewhere": "not as a served export",
        }
        for url, message in cases.items():
            with pytest.raises(nmt_export.ServerError, match=message):
                nmt_export.connect(url, timeout=0.3).translate(["a"])
    with pytest.raises(nmt_export.OptionError, match="export's own options"):
        nmt_export.connect(server.url).translate(["a"], beam_width=2)


def test_versions_change_without_a_failed_request(demo_export, tmp_path):
    shutil.copytree(demo_export, tmp_path / "1")
    with serving(tmp_path, "--file_system_poll_wait_seconds=0.1") as server, ThreadPoolExecutor(
        4
    ) as clients:
        stop = threading.Event()

        def states():
            return {
                entry["version"]: entry["state"]
                for entry in requests.get(server.url).json()["model_version_status"]
            }

        def keep_asking():
            going = itertools.takewhile(lambda _: not stop.is_set(), range(20_000))
            return {
                len(
                    post(f"{server.url}:predict", {"instances": SOURCES[:1]})["predictions"][0][
                        "beams"
                    ]
                )
                for _ in going
            }

        asking = [clients.submit(keep_asking) for _ in range(4)]
        try:
            shutil.copytree(demo_export, tmp_path / "2", ignore=shutil.ignore_patterns("*.index"))
            wait_until(lambda: states() == {"2": "END", "1": "AVAILABLE"})
            nmt_export.export(DEMO, tmp_path, spm_model=DEMO / "spm.model", beam_width=2)
            wait_until(lambda: states() == {"3": "AVAILABLE", "2": "END", "1": "END"})
            time.sleep(0.3)
        finally:
            stop.set()
        assert [future.result() for future in asking] == [{5, 2}] * 4


def test_a_config_file_a_full_queue_and_a_clean_stop(demo_export, tmp_path):
    for version in "12":
        shutil.copytree(demo_export, tmp_path / version)
    (tmp_path / "config").write_text(
        "model_config_list "
        f'{{ config {{ name: "nmt" base_path: "{tmp_path}" model_platform: "tensorflow" '
        'model_version_policy { all {} } version_labels { key: "stable" value: 1 } } }'
    )
    with serving(
        f"--model_config_file={tmp_path / 'config'}", "--max_queued_requests=1"
    ) as server, ThreadPoolExecutor(6) as clients:
        assert (
            requests.get(f"{server.url}/labels/stable/metadata").json()["model_spec"]["version"]
            == "1"
        )
        assert requests.get(f"{server.url}/metadata").json()["model_spec"]["version"] == "2"
        futures = [
            clients.submit(requests.post, f"{server.url}:predict", json=SLOW) for _ in range(6)
        ]
        wait_until(lambda: sum(future.done() for future in futures) >= 4)
        server.process.terminate()  # with requests under way
        replies = [future.result() for future in futures]
        server.process.wait()
    assert {reply.status_code for reply in replies} == {200, 503}
    assert all(
        "predictions" in reply.json() or "queue is full" in reply.json()["error"]
        for reply in replies
    )


def test_it_listens_on_loopback_and_says_when_a_port_is_taken(server, demo_export):
    assert server.site.startswith("http://127.0.0.1:")
    _, errors = cli(
        "serve", demo_export, f"--port={server.grpc.split(':')[1]}", "--rest_api_port=0", status=1
    )
    assert "Pass another --port" in errors


def test_the_page(server, browser):
    page, requested = browser.new_page(), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(server.site)
    page.get_by_text("This model takes raw text.").wait_for()

    def enter(sentence):
        with page.expect_response("**/*:predict"):
            page.get_by_label("Sentence").fill(sentence)
            page.keyboard.press("Enter")

    enter(SOURCES[1])
    page.get_by_text(BEST[1]).wait_for()
    assert page.locator("#beams td:nth-child(2)").all_inner_texts() == RESULTS[1]["beams"]
    sizes = len(ANSWERS["sources"][1].split()), len(RESULTS[1]["tokens"][0].split()) + 1
    assert page.locator("#attention td").count() == sizes[0] * sizes[1]
    enter("<img/src=x><b>A</b>")
    page.locator("#attention thead th", has_text="<").first.wait_for()
    assert "".join(page.locator("#attention thead th").all_inner_texts()) == "▁<img/src=x><b>A</b>"
    assert page.locator("img, b").count() == 0 and all(
        url.startswith(server.site) for url in requested
    )

"""The server's REST API, held to TF Serving's, and the client against it."""

import base64
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

import nmt_export
from nmt_export.exports.opened import open_export

from servers import BEST, RESULTS, SOURCES, assert_same, free_ports, post
from support import cli, run

pytest.importorskip("aiohttp", reason="needs the extra `serve`")
pytest.importorskip("tensorflow_serving", reason="needs the extra `serve`")

from google.protobuf.json_format import MessageToDict  # noqa: E402
from prometheus_client.parser import text_string_to_metric_families  # noqa: E402
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel  # noqa: E402

CLASSIFY = {"signature_name": "classify"}


@pytest.fixture(scope="module")
def opened(demo_export):
    return open_export(Path(demo_export))


def test_row_and_column_forms(server):
    predict = f"{server.url}:predict"
    rows = post(predict, {"instances": SOURCES[:2]})["predictions"]
    assert [(row["seq_output"], row["beams"]) for row in rows] == [
        (r["beams"][0], r["beams"]) for r in RESULTS[:2]
    ]
    assert rows[1]["scores"] == pytest.approx(RESULTS[1]["scores"], abs=1e-3)
    for inputs in ({"seq_input": SOURCES[:2]}, SOURCES[:2]):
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


@pytest.mark.parametrize("model", ["nmt", "onnx", "old"])
def test_no_rows_and_blank_rows(server, model):
    url, body = f"{server.site}/v1/models/{model}:predict", {"signature_name": "detailed"}
    assert post(url, {**body, "inputs": []})["outputs"]["beams"] == []
    (row,) = post(url, {**body, "instances": [""]})["predictions"]
    assert (row["status"], row["tokens"][0], row["source_tokens"]) == ("ok", ["</s>"], [])


def test_classify(server):
    (result,) = post(
        f"{server.url}:classify",
        {"signature_name": "classify", "examples": [{"seq_input": SOURCES[1]}]},
    )["results"]
    assert [text for text, _ in result] == RESULTS[1]["beams"]
    assert [score for _, score in result] == pytest.approx(RESULTS[1]["scores"], abs=1e-3)


def test_an_example_without_text_has_the_contexts(server):
    examples = [{"id": 7}, {"seq_input": SOURCES[1].split()}]
    context = {"seq_input": SOURCES[0], "notes": "a" * 200_000}
    body = {"examples": examples * 40, "context": context, **CLASSIFY}
    assert [row[0][0] for row in post(f"{server.url}:classify", body)["results"]] == BEST[:2] * 40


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


def test_metadata_is_that_of_the_saved_model(server, demo_export):
    (graph,) = SavedModel.FromString(Path(demo_export, "saved_model.pb").read_bytes()).meta_graphs
    written = {
        name: MessageToDict(
            signature, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
        for name, signature in graph.signature_def.items()
    }
    served = requests.get(f"{server.url}/metadata").json()["metadata"]["signature_def"]
    assert served["signature_def"] == written
    onnx = requests.get(f"{server.site}/v1/models/onnx/metadata").json()
    assert onnx["metadata"]["signature_def"] == served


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
        (":classify", {"examples": [], **CLASSIFY}, 400, "empty"),
        (":regress", {"examples": [{"seq_input": "a"}]}, 400, "regression"),
        (":predict", {"instances": ["a"], **CLASSIFY}, 400, "not a serialized tf.Example"),
        # What is repeated or padded is refused before it is made.
        (":classify", {"examples": [{}] * 70_000, **CLASSIFY}, 400, "at most 10000 rows"),
        (
            ":classify",
            {"examples": [{}] * 10_000, "context": {"seq_input": "a" * 200_000}, **CLASSIFY},
            413,
            "Written out",
        ),
        (":predict", {"instances": ["a cat ."] * 4_000 + ["a " * 1024]}, 400, "too large"),
        # An option in the wrong place is not ignored.
        (":predict", {"inputs": {"seq_input": ["a"], "beam_width": 2}}, 400, "no 'beam_width'"),
        (":predict", {"instances": [{"seq_input": "a", "ban": "b"}]}, 400, "signature `guided`"),
        (":predict", {"instances": ["a"], "beam_width": 2}, 400, "no 'beam_width'"),
        (":predict?beam_width=2", {"instances": ["a"]}, 400, "Malformed request"),
        (":classify", {"examples": [{"beam_width": 2}], **CLASSIFY}, 400, "no beam_width"),
    ],
)
def test_refusals(server, path, body, status, message):
    assert message in post(server.url + path, body, status)["error"]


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
            assert_same(found, wanted)


@pytest.mark.parametrize("name", ["serving_default", "detailed", "score"])
@pytest.mark.parametrize("model", ["nmt", "onnx"])
def test_a_request_in_slices_gets_what_one_call_gives(server, opened, model, name):
    url = f"{server.site}/v1/models/{model}:predict"
    rows = [*SOURCES * 12, "", "The man sees a cat. " * 27, *SOURCES]
    inputs = dict.fromkeys(opened.manifest.signatures[name].inputs, rows)
    if name == "detailed":
        inputs = {"seq_input": rows[-14:]}
    wanted = opened.call(name, inputs)
    body = {"signature_name": name, "inputs": inputs}
    assert_same(post(url, body)["outputs"], wanted)
    body["instances"] = [dict(zip(inputs, row)) for row in zip(*body.pop("inputs").values())]
    found = post(url, body)["predictions"]
    assert_same({key: [row[key] for row in found] for key in found[0]}, wanted)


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
    packages = set(re.findall(r"\| +(\w+)[\w.]*$", imports, re.M))
    assert output.splitlines() == BEST
    assert "requests" in packages and "tensorflow" not in packages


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


def test_it_listens_on_loopback_and_says_when_a_port_is_taken(server, demo_export):
    assert server.site.startswith("http://127.0.0.1:")
    _, errors = cli(
        "serve", demo_export, f"--port={server.grpc.split(':')[1]}", "--rest_api_port=0", status=1
    )
    assert "Pass another --port" in errors


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Host": "rebound.example:8501"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "https://foreign.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:8501"}, 200),
        ({"Host": "Allowed.example", "Origin": "https://Allowed.example"}, 200),
        ({"Origin": "https://app.example"}, 200),
    ],
)
def test_foreign_hosts_and_origins(server, headers, status):
    replies = [
        requests.post(f"{server.url}:predict", json={"instances": ["a"]}, headers=headers),
        requests.get(f"{server.site}/models.json", headers=headers),
    ]
    assert [reply.status_code for reply in replies] == [status, status]
    allowed = "https://app.example" if headers.get("Origin") == "https://app.example" else None
    assert replies[0].headers.get("Access-Control-Allow-Origin") == allowed


def test_a_preflight_needs_an_origin(server):
    url = f"{server.url}:predict"
    assert requests.options(url).status_code == 400
    reply = requests.options(url, headers={"Origin": "https://app.example"})
    assert reply.ok and reply.headers["Access-Control-Allow-Headers"] == "Content-Type"


def metrics(server):
    text = requests.get(f"{server.site}/monitoring/prometheus/metrics").text
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_health_metrics_and_a_log_without_users_text(server):
    before, logged = metrics(server), len(server.log())
    post(f"{server.url}:predict", {"instances": ["secret", "secret"], "signature_name": "best"})
    post(f"{server.url}:predict", {"instances": [["secret"], "a"]}, 400)
    post(f"{server.url}secret:predict", {"instances": ["a"]}, 404)
    with socket.create_connection(("127.0.0.1", int(server.site.rpartition(":")[2]))) as raw:
        raw.sendall(b"POST / HTTP/1.1\r\nsecret\r\n\r\n")
        assert b" 400 " in raw.recv(100)
    after = metrics(server)
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert [grown["nmt_requests_total", name, "REST"] for name in ("ok", "malformed")] == [1, 1]
    assert grown["nmt_batch_rows_sum", "nmt", "best"] == 2
    assert after["nmt_version_loaded", "nmt", "1"] == 1 and "secret" not in str(after)
    assert requests.get(f"{server.site}/health").json() == {"status": "ok"}

    assert re.search(r"^\d{4}-\d\d-\d\dT\S+ INFO loaded version 1 of nmt", server.log(), re.M)
    lines = server.log()[logged:]
    assert re.findall(r"not answered, after [\d.]+ s: (\w+)", lines) == ["malformed", "not_found"]
    assert "secret" not in lines

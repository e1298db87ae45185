"""The server as a process, with only what `nmt-export-runtime` installs."""

import contextlib
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from servers import BEST, SOURCES, post, serving, wait_until
from support import run

pytest.importorskip("aiohttp", reason="needs the extra `serve`")

ABSENT = ["tensorflow", "tensorflow_serving", "grpc", "grpc_health", "google.protobuf", "onnx"]
PROGRAM = (
    f"import sys; sys.modules.update(dict.fromkeys({ABSENT})); import nmt_export.cli.main as m"
)
BARE = (sys.executable, "-c", f"{PROGRAM}; m.main()", "serve")


@contextlib.contextmanager
def told_to_stop(export, rows, *flags, status=0):
    """A server that got SIGTERM during a request, and that request."""
    with serving(export, *flags, command=BARE, grpc=False, status=status) as server:
        body, client = {"signature_name": "guided", "instances": rows}, ThreadPoolExecutor(1)
        request = client.submit(post, f"{server.url}:predict", body)
        metrics = f"{server.site}/monitoring/prometheus/metrics"
        wait_until(lambda: 'nmt_queued_requests{size="large"} 1' in requests.get(metrics).text)
        server.process.terminate()
        wait_until(lambda: "stopping" in server.log())
        yield server, request
        server.process.wait()


ENDLESS = [{"seq_input": "a " * 50, "options": "min_length=9000\ntgt_max_len_infer=9000"}] * 100


def test_without_tensorflow_it_serves_rest_through_a_version_change(demo_onnx, tmp_path):
    for name in ("1", "next"):
        shutil.copytree(demo_onnx, tmp_path / name)
    flags = ("--file_system_poll_wait_seconds=0.05", "--threads=1")
    with serving(tmp_path, *flags, command=BARE, grpc=False) as server:
        assert "gRPC is off" in server.log()
        assert "<textarea" in requests.get(server.site).text
        changed, body = threading.Event(), {"signature_name": "best", "instances": SOURCES}

        def keep_asking():
            while True:
                last = changed.is_set()
                assert post(f"{server.url}:predict", body) == {"predictions": BEST}
                if last:
                    return

        with ThreadPoolExecutor(4) as clients:
            asking = [clients.submit(keep_asking) for _ in range(4)]
            (tmp_path / "next").rename(tmp_path / "2")
            try:
                wait_until(lambda: "retired version 1 of nmt" in server.log())
            finally:
                changed.set()
        for future in asking:
            future.result()
        assert requests.get(f"{server.url}/metadata").json()["model_spec"]["version"] == "2"


def test_without_tensorflow_what_needs_it_is_refused(demo_onnx):
    for arguments in ([demo_onnx, "--port=8500"], ["--model_config_file=models.config"]):
        _, errors = run(*BARE, *arguments, status=1)
        assert arguments[-1].partition("=")[0] in errors and "extra `serve`" in errors


def test_a_stop_answers_what_is_under_way_and_refuses_the_rest(demo_onnx):
    rows = [{"seq_input": row, "options": ""} for row in SOURCES] * 100
    with told_to_stop(demo_onnx, rows) as (server, request):
        assert requests.get(f"{server.site}/health").status_code == 503
        assert "stopping" in post(f"{server.url}:predict", {"instances": ["a"]}, 503)["error"]
        assert [row["seq_output"] for row in request.result()["predictions"]] == BEST * 100


def test_a_stop_does_not_wait_past_its_time(demo_onnx):
    with told_to_stop(demo_onnx, ENDLESS, "--shutdown_seconds=0.2") as (server, request):
        assert isinstance(request.exception(), requests.ConnectionError)
        assert "stopped with requests unanswered" in server.log()


def test_a_second_signal_ends_it(demo_onnx):
    flag = "--shutdown_seconds=3600"
    with told_to_stop(demo_onnx, ENDLESS, flag, status=-signal.SIGINT) as (server, _):
        server.process.send_signal(signal.SIGINT)

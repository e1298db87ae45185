"""Run `nmt_export serve` on free loopback ports, and call it."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import requests

ANSWERS = json.loads((Path(__file__).parents[1] / "examples/demo/expected.json").read_bytes())
SOURCES, RESULTS = ANSWERS["raw_sources"][:9], ANSWERS["runs"][1]["results"][:9]
BEST = [result["beams"][0] for result in RESULTS]

SERVE = (sys.executable, "-m", "nmt_export", "serve")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for listener in sockets:
            listener.bind(("127.0.0.1", 0))
        return [listener.getsockname()[1] for listener in sockets]


@contextlib.contextmanager
def serving(*arguments, command=SERVE, grpc=True, status=0):
    port, rest_port = free_ports(2)
    ports = [f"--rest_api_port={rest_port}", *([f"--port={port}"] if grpc else [])]
    with tempfile.NamedTemporaryFile("w") as log, subprocess.Popen(
        [*command, *map(str, arguments), *ports], stdout=subprocess.PIPE, stderr=log, text=True
    ) as process:
        try:
            read_log = Path(log.name).read_text
            first_line = process.stdout.readline()
            assert first_line.startswith("Page"), read_log()
            site = first_line.split()[1].rstrip("/")
            yield SimpleNamespace(
                site=site,
                url=f"{site}/v1/models/nmt",
                grpc=f"127.0.0.1:{port}",
                process=process,
                log=read_log,
            )
        finally:
            process.terminate()
    assert process.returncode == status


@contextlib.asynccontextmanager
async def clients_of(server):
    """For each protocol, a function that gives one sentence's translation."""
    import aiohttp
    import grpc
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    channel = grpc.aio.insecure_channel(server.grpc)
    async with aiohttp.ClientSession(raise_for_status=True) as session, channel:
        stub = PredictionServiceStub(channel)

        async def by_rest(sentence):
            async with session.post(f"{server.url}:predict", json={"instances": [sentence]}) as got:
                return (await got.json())["predictions"][0]["seq_output"]

        async def by_grpc(sentence):
            response = await stub.Predict(predict_request({"seq_input": [sentence]}))
            return response.outputs["seq_output"].string_val[0].decode()

        yield {"REST": by_rest, "gRPC": by_grpc}


def config_text(*models):
    """Each model is its name, its base and any further fields."""
    entries = (
        f'config {{ name: "{name}" base_path: "{base}" model_platform: "tensorflow" '
        f"{' '.join(fields)} }}"
        for name, base, *fields in models
    )
    return f"model_config_list {{ {' '.join(entries)} }}"


def post(url, body, status=200):
    response = requests.post(url, json=body, timeout=60)
    assert response.status_code == status, response.text
    return response.json()


def predict_request(inputs, signature="", model="nmt", **fields):
    """For gRPC. An input is a list of rows, or a TensorProto's fields."""
    from tensorflow_serving.apis.predict_pb2 import PredictRequest

    tensors = {
        key: strings(rows) if isinstance(rows, list) else rows for key, rows in inputs.items()
    }
    spec = {"name": model, "signature_name": signature}
    return PredictRequest(model_spec=spec, inputs=tensors, **fields)


def strings(rows, shape=None, **fields):
    dimensions = [{"size": size} for size in ([len(rows)] if shape is None else shape)]
    values = [row.encode() for row in rows]
    return {
        "dtype": "DT_STRING",
        "tensor_shape": {"dim": dimensions},
        "string_val": values,
        **fields,
    }


def arrays_of(response):
    """The outputs of a gRPC reply."""
    found = {}
    for key, tensor in response.outputs.items():
        texts = [value.decode() for value in tensor.string_val]
        values = [*texts, *tensor.float_val, *tensor.int_val, *tensor.bool_val]
        found[key] = np.reshape(values, [dim.size for dim in tensor.tensor_shape.dim])
    return found


def assert_same(found, wanted):
    """Of two sets of outputs."""
    assert sorted(found) == sorted(wanted)
    for key in wanted:
        assert np.shape(found[key]) == np.shape(wanted[key]), key
        if np.array(wanted[key]).dtype.kind == "f":
            np.testing.assert_allclose(found[key], wanted[key], 0, 1e-3, err_msg=key)
        else:
            assert np.array(found[key]).tolist() == np.array(wanted[key]).tolist(), key


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)

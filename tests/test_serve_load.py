"""Requests beside each other, on a real export whose calls wait until a test lets them go on."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from servers import BEST, SOURCES, free_ports, predict_request

aiohttp = pytest.importorskip("aiohttp", reason="needs the extra `serve`")
pytest.importorskip("tensorflow_serving", reason="needs the extra `serve`")

import grpc  # noqa: E402
from aiohttp.test_utils import TestClient as Client  # noqa: E402
from aiohttp.test_utils import TestServer as Listener  # noqa: E402
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub  # noqa: E402

from nmt_export.serving import config, rest, rpc  # noqa: E402
from nmt_export.serving.models import Models  # noqa: E402
from nmt_export.serving.origins import Origins  # noqa: E402
from nmt_export.serving.service import Service  # noqa: E402
from nmt_export.serving.settings import Settings  # noqa: E402

LARGE = [SOURCES[0]] * 600
LONG = "a " * 510


class Gate:
    """An export that records each call's rows, and holds back those with a row in `held`."""

    def __init__(self, export):
        self.export, self.calls, self.held = export, [], ()
        self.opened = threading.Event()

    def call(self, signature, inputs, outputs):
        rows = [row.decode() for row in inputs["seq_input"]]
        self.calls.append(rows)
        if set(rows) & set(self.held):
            assert self.opened.wait(60)
        if "fail" in rows:
            raise MemoryError
        return self.export.call(signature, inputs, outputs)


@pytest.fixture(scope="module")
def models(demo_export):
    return Models(lambda: [config.single("nmt", Path(demo_export))], Settings())


@pytest.fixture
def gate(models, monkeypatch):
    gated = Gate(models.find("nmt").export)
    monkeypatch.setattr(models.find("nmt"), "export", gated)
    yield gated
    gated.opened.set()


@contextlib.asynccontextmanager
async def running(models, **flags):
    service = Service(models, Settings(**flags))
    lanes = asyncio.ensure_future(service.lanes.work())
    listener = Listener(rest.application(service, Origins(service.settings)))
    async with Client(listener) as client:

        async def answer(body):
            reply = await client.post("/v1/models/nmt:predict", json=body)
            return reply.status, await reply.json()

        def ask(rows, signature="best"):
            return asyncio.ensure_future(answer({"signature_name": signature, "instances": rows}))

        yield SimpleNamespace(
            service=service, ask=ask, admission=service.admission, port=listener.port
        )
    lanes.cancel()


async def until(condition):
    for _ in range(6000):
        if condition():
            return
        await asyncio.sleep(0.01)
    raise TimeoutError


def in_a_loop(test):
    """In a thread, since the browser of other tests keeps a loop running in the main one."""

    def run(models, gate):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, asyncio.wait_for(test(models, gate), 90)).result()

    return run


@in_a_loop
async def test_small_requests_go_together_between_the_slices_of_large_ones(models, gate):
    gate.held = LARGE
    async with running(models) as server:
        large = [server.ask(LARGE) for _ in range(2)]
        await until(lambda: gate.calls and server.admission.large.requests == 2)
        small = [server.ask([row]) for row in SOURCES[1:]]
        await until(lambda: server.admission.small.requests == 8)
        gate.opened.set()
        assert await asyncio.gather(*small) == [(200, {"predictions": [b]}) for b in BEST[1:]]
        assert await asyncio.gather(*large) == [(200, {"predictions": BEST[:1] * 600})] * 2
    assert set(SOURCES[1:]) <= set(gate.calls[1])
    assert max(map(len, gate.calls)) < 200


@in_a_loop
async def test_rows_with_different_options_share_a_batch(models, gate):
    gate.held = ["a"]
    async with running(models) as server:
        requests = [server.ask(["a"])]
        await until(lambda: gate.calls)
        for options in ("", "beam_width=2", "prefix=Das", "colour=red"):
            requests.append(server.ask([{"seq_input": "b", "options": options}], "guided"))
        await until(lambda: server.admission.small.requests == 5)
        gate.opened.set()
        assert {status for status, _ in await asyncio.gather(*requests)} == {200}
    assert gate.calls == [["a"], ["b"] * 4]


@in_a_loop
async def test_long_rows_hold_nobody_up(models, gate):
    gate.held = [LONG]
    async with running(models) as server:
        long = server.ask([LONG] * 64)
        await until(lambda: gate.calls)
        assert await server.ask(SOURCES[:1]) == (200, {"predictions": BEST[:1]})
        assert not long.done()
        long.cancel()


@in_a_loop
async def test_work_stops_when_its_client_goes_or_its_deadline_passes(models, gate):
    async def assert_stops(server):
        await until(lambda: gate.calls and server.admission.idle)
        gate.opened.set()
        await server.ask(["a"])
        assert gate.calls[1:] == [["a"]]
        gate.calls.clear()
        gate.opened.clear()

    gate.held = LARGE
    async with running(models) as server:
        request = server.ask(LARGE)
        await until(lambda: gate.calls)
        request.cancel()
        await assert_stops(server)

        remote, address = rpc.GrpcServer(server.service), f"127.0.0.1:{free_ports(1)[0]}"
        await remote.listen(address)
        async with grpc.aio.insecure_channel(address) as channel:
            await channel.channel_ready()
            with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
                request = predict_request({"seq_input": LARGE})
                await PredictionServiceStub(channel).Predict(request, timeout=0.5)
        await assert_stops(server)
        await remote.stop(0)

    async with running(models, rest_api_timeout_in_ms=500) as server:
        status, reply = await server.ask(LARGE)
        assert status == 504 and "--rest_api_timeout_in_ms" in reply["error"]
        await assert_stops(server)


@in_a_loop
async def test_what_has_no_room_is_refused_at_once_but_small_requests_still_are_not(models, gate):
    gate.held = LARGE
    for flag, unit in (("max_queued_work", "work"), ("max_queued_bytes", "memory")):
        async with running(models) as server:
            request = server.ask(LARGE)
            await until(lambda: server.admission.large.requests)  # noqa: B023
            each = getattr(server.admission.large, unit)
            request.cancel()
        async with running(models, **{flag: int(2.5 * each)}, max_queued_requests=3) as server:
            status, reply = await server.ask(LARGE * 2)
            assert status == 400 and f"--{flag}" in reply["error"]
            requests = [server.ask(LARGE), server.ask(LARGE)]
            await until(lambda: server.admission.large.requests == 2)  # noqa: B023
            assert (await server.ask(LARGE))[0] == 503

            requests += [server.ask(["a"]) for _ in range(3)]
            await until(lambda: server.admission.small.requests == 3)  # noqa: B023
            status, reply = await server.ask(["a"])
            assert status == 503 and "queue is full" in reply["error"]
            for request in requests:
                request.cancel()


@in_a_loop
async def test_a_body_needs_room_before_it_is_read(models, gate):
    head = b"POST /v1/models/nmt:predict HTTP/1.1\r\nHost: localhost\r\n"
    head += b"Content-Length: 4000000\r\n\r\n"
    async with running(models, max_queued_bytes=6_000_000) as server:
        _, first = await asyncio.open_connection("127.0.0.1", server.port)
        first.write(head)
        await until(lambda: server.admission.large.memory)
        reply, second = await asyncio.open_connection("127.0.0.1", server.port)
        second.write(head)
        assert b" 503 " in await reply.readline()
        assert (await server.ask(["a"]))[0] == 200
        first.close()
        second.close()
        await until(lambda: not server.admission.large.memory)


@in_a_loop
async def test_a_failure_stays_with_its_own_request(models, gate):
    gate.held = ["a"]
    async with running(models) as server:
        first = server.ask(["a"])
        await until(lambda: gate.calls)
        together = [server.ask(["fail"]), server.ask(SOURCES[:1])]
        await until(lambda: server.admission.small.requests == 3)
        gate.opened.set()
        replies = await asyncio.gather(first, *together)
    assert [status for status, _ in replies] == [200, 500, 200] and len(gate.calls[1]) == 2

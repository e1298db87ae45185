"""Keep 32 single-sentence clients busy beside two hostile ones, through two version changes.

One sends the largest requests that the server allows, and one keeps disconnecting. The run fails
if a good request does, if the small ones' 99th percentile is over 5 times that of a first period
without the two, or if the server's memory grows. Everything runs on loopback.
"""

import asyncio
import contextlib
import itertools
import json
import multiprocessing
import random
import shutil
import socket
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import click
import psutil
import requests

from nmt_export.backends.quiet import import_tensorflow_quietly
from nmt_export.exports.repository import find_version
from nmt_export.serving.rows import MAX_REQUEST_ROWS
from nmt_export.serving.settings import Settings

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from servers import clients_of, serving  # noqa: E402

CLIENTS = 32
MOST_SLOWDOWN, MOST_GROWTH = 5, 1.1
PERIODS = 10


@dataclass
class Tally:
    seconds: list = field(default_factory=list)
    failures: Counter = field(default_factory=Counter)

    def percentile(self, which):
        return statistics.quantiles(self.seconds, n=100)[which - 1]

    def __str__(self):
        return (
            f"{len(self.seconds):,} answered, failures {dict(self.failures) or 'none'}, median "
            f"{self.percentile(50) * 1000:.0f} ms, 99th percentile "
            f"{self.percentile(99) * 1000:.0f} ms, slowest {max(self.seconds) * 1000:.0f} ms"
        )


def large_body(signature, sentences, words, count):
    pool = itertools.cycle(" ".join(sentences).split())
    rows = [" ".join(itertools.islice(pool, words)) for _ in range(count)]
    return json.dumps({"signature_name": signature, "instances": rows}).encode()


def send_largest(url, sentences, events):
    """In turn many rows, long rows and attention, each within 5% of being refused."""
    shapes = [("serving_default", 25), ("serving_default", 1000), ("detailed", 40)]
    counts = {
        shape: min(MAX_REQUEST_ROWS, Settings.max_body_bytes // (2 * shape[1])) for shape in shapes
    }
    for shape in itertools.cycle(shapes):
        signature, words = shape
        while True:
            body = large_body(signature, sentences, words, counts[shape])
            try:
                reply = requests.post(f"{url}:predict", body)
            except requests.RequestException as error:
                events.put(f"FAILED large request: {type(error).__name__}")
                break
            if reply.status_code == 413 or "too large" in reply.text[:200]:
                counts[shape] = int(0.95 * counts[shape])
                continue
            whole = reply.ok and reply.content.count(b'"seq_output"') == counts[shape]
            outcome = "answered" if whole else f"FAILED ({reply.status_code})"
            events.put(f"{outcome} {counts[shape]:,} rows of {words} words, {signature}")
            break


def keep_disconnecting(url, sentences, events):
    """Halfway through sending a request, or while it is being translated."""
    address, rng = urlsplit(url), random.Random(1)
    head = f"POST {address.path}:predict HTTP/1.1\r\nHost: {address.netloc}\r\n"
    bodies = [large_body("best", sentences, *size) for size in ((10, 1), (60, 2000), (1000, 20))]
    messages = [f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body for body in bodies]
    while True:
        message = rng.choice(messages)
        with socket.create_connection((address.hostname, address.port)) as connection:
            connection.sendall(message if rng.random() < 0.75 else message[: len(message) // 2])
            time.sleep(rng.uniform(0, 0.5))
        events.put("disconnected")


async def small_clients(server, sentences, answers, seconds):
    """Half use REST and half gRPC. An answer other than the sentence's first is a failure."""
    tally, end = Tally(), time.monotonic() + seconds

    async def client(send, rng):
        while time.monotonic() < end:
            sentence, began = rng.choice(sentences), time.monotonic()
            try:
                answer = await send(sentence)
            except Exception as error:
                tally.failures[type(error).__name__] += 1
                continue
            tally.seconds.append(time.monotonic() - began)
            if answers.setdefault(sentence, answer) != answer:
                tally.failures["another answer"] += 1

    async with clients_of(server) as senders:
        sends = itertools.cycle(senders.values())
        await asyncio.gather(*(client(next(sends), random.Random(i)) for i in range(CLIENTS)))
    return tally


async def change_versions(base, seconds):
    for number in (2, 3):
        await asyncio.sleep(seconds / 3)
        (base / f"next-{number}").rename(base / str(number))


async def watch_memory(server, seconds):
    """The median and the peak of each period, in MB."""
    process, periods = psutil.Process(server.process.pid), []
    for _ in range(PERIODS):
        sizes = []
        for _ in range(60):
            await asyncio.sleep(seconds / PERIODS / 60)
            sizes.append(process.memory_info().rss >> 20)
        periods.append((statistics.median_low(sizes), max(sizes)))
    return periods


@contextlib.contextmanager
def hostile_clients(server, sentences):
    """In processes of their own, so that they do not delay the timing. Gives what they did."""
    context, done = multiprocessing.get_context("spawn"), Counter()
    events = context.Queue()
    processes = [
        context.Process(target=client, args=(server.url, sentences, events), daemon=True)
        for client in (send_largest, keep_disconnecting)
    ]
    for process in processes:
        process.start()
    try:
        yield done
        while not events.empty():
            done[events.get()] += 1
        done.update("FAILED client" for process in processes if not process.is_alive())
    finally:
        for process in processes:
            process.terminate()


async def soak(server, base, sentences, seconds):
    answers = {}
    calm = await small_clients(server, sentences, answers, seconds / PERIODS)
    with hostile_clients(server, sentences) as done:
        busy, memory, _ = await asyncio.gather(
            small_clients(server, sentences, answers, seconds),
            watch_memory(server, seconds),
            change_versions(base, seconds),
        )
    slowdown = busy.percentile(99) / calm.percentile(99)
    medians, peaks = zip(*memory)
    growth = statistics.mean(medians[-3:]) / statistics.mean(medians[1:4])
    states = requests.get(server.url).json()["model_version_status"]
    served = [entry["version"] for entry in states if entry["state"] == "AVAILABLE"]

    click.echo(f"alone:  {calm}\nbeside: {busy}\n99th percentile: {slowdown:.1f} times")
    for event, count in sorted(done.items()):
        click.echo(f"{count:6,} x {event}")
    click.echo(f"MB in each tenth: median {medians}, peak {peaks}; late / early {growth:.2f}")
    faults = {
        "a good request failed": calm.failures or busy.failures or "FAILED" in "".join(done),
        "no large request was answered": "answered" not in "".join(done),
        "small requests were held up": slowdown > MOST_SLOWDOWN,
        "memory grew": growth > MOST_GROWTH,
        "the version did not change": served != ["3"],
    }
    return [fault for fault, found in faults.items() if found]


@click.command(help=__doc__)
@click.argument("export")
@click.argument("text", type=click.File(encoding="utf-8-sig"))
@click.option("--seconds", type=click.FloatRange(10, 86_400), default=600, show_default=True)
@click.option("--threads", type=click.IntRange(1), help="For the server.")
def main(export, text, seconds, threads):
    import_tensorflow_quietly()
    sentences = [line for line in text.read().splitlines() if line.strip()]
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        for name in ("1", "next-2", "next-3"):
            shutil.copytree(find_version(export), base / name)
        with serving(base, *([f"--threads={threads}"] if threads else [])) as server:
            faults = asyncio.run(soak(server, base, sentences, seconds))
    if faults:
        raise click.ClickException("; ".join(faults))


if __name__ == "__main__":
    main()

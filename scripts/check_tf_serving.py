"""Run a real TF Serving with exactly the documented flags, and compare its answers with ours.

Every signature is called over REST and gRPC. Then 32 gRPC clients send rows with mixed options
through a version change. Note that tensorflow_model_server listens on every address.
"""

import contextlib
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import click
import numpy as np
import requests

import nmt_export
from nmt_export.backends.quiet import import_tensorflow_quietly
from nmt_export.exports import contract, examples
from nmt_export.exports.opened import open_export
from nmt_export.exports.repository import find_version
from nmt_export.exports.serving_advice import TF_SERVING_FLAGS

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from servers import arrays_of, assert_same, free_ports, post, predict_request, strings  # noqa: E402

CLIENTS = 32


@contextlib.contextmanager
def tf_serving(program, base):
    import grpc
    from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

    port, rest_port = free_ports(2)
    places = [f"--port={port}", f"--rest_api_port={rest_port}", f"--model_base_path={base}"]
    command = [program, "--model_name=nmt", *places, *TF_SERVING_FLAGS]
    url = f"http://127.0.0.1:{rest_port}/v1/models/nmt"
    with subprocess.Popen(command) as process:
        try:
            while not is_available(url, 1):
                if process.poll() is not None:
                    raise click.ClickException("the server did not start.")
                time.sleep(0.2)
            stub = PredictionServiceStub(grpc.insecure_channel(f"127.0.0.1:{port}"))
            yield SimpleNamespace(url=url, predict=stub.Predict)
        finally:
            process.kill()


def is_available(url, version):
    try:
        return "AVAILABLE" in requests.get(f"{url}/versions/{version}").text
    except requests.ConnectionError:
        return False


def check_signatures(server, export, sentences):
    best = export.call("best", {contract.INPUT: sentences})["seq_output"].tolist()
    columns = {
        contract.INPUT: sentences,
        contract.OPTIONS: ["raw_text=true"] * len(sentences),
        contract.TARGET_TEXT: best,
        contract.TARGET_TOKENS: best,
    }
    for name, keys in export.manifest.signatures.items():
        if name == "classify":
            rows = [examples.serialized(sentence.encode()) for sentence in sentences]
            inputs = {contract.EXAMPLES: rows}
            tensors = {contract.EXAMPLES: strings([], [len(rows)], string_val=rows)}
            features = [{contract.INPUT: sentence} for sentence in sentences]
            body = {"signature_name": name, "examples": features}
            pairs = np.array(post(f"{server.url}:classify", body)["results"], dtype=object)
            by_rest = {"classes": pairs[..., 0], "scores": pairs[..., 1].astype(float)}
        else:
            tensors = inputs = {key: columns[key] for key in keys.inputs}
            body = {"signature_name": name, "inputs": inputs}
            by_rest = post(f"{server.url}:predict", body)["outputs"]
            by_rest = {"seq_output": by_rest} if name == "best" else by_rest
        wanted = export.call(name, inputs)
        assert_same(by_rest, wanted)
        assert_same(arrays_of(server.predict(predict_request(tensors, name))), wanted)
        click.echo(f"{name}: {len(sentences)} rows equal over REST and gRPC")


def mixed_cases(translator, sentences):
    """Ordinary text and options, with the translation that `load` gives."""
    rng, cases = random.Random(1), []
    plain = translator.translate(sentences, raw_text=True)
    for sentence, translation, other in zip(sentences, plain, reversed(plain)):
        words = [word for word in translation.text.split() if word.isalpha()] or ["a"]
        text, options = rng.choice(
            [
                (sentence, {}),
                (f"{sentence} {rng.choice(sentences)}\n\n{rng.choice(sentences)}", {}),
                (sentence, {"beam_width": 2, "length_penalty_weight": 1.0}),
                (sentence, {"prefix": " ".join(other.text.split()[:2])}),
                (sentence, {"require": other.text.split()[1], "ban": words[-1]}),
                (sentence, {"no_repeat_ngram_size": 2, "repetition_penalty": 1.3}),
                (sentence, {"sampling_topk": 5, "random_seed": rng.randrange(1000)}),
            ]
        )
        lines = ["raw_text=true", *(f"{name}={value}" for name, value in options.items())]
        (wanted,) = translator.translate([text], raw_text=True, **options)
        beams = [beam.text for beam in wanted if beam.text]
        cases.append((text, "\n".join(lines), (wanted.status, beams)))
    return [*cases, (sentences[0], "beam_width=many", (contract.BAD_OPTIONS, []))]


def check_clients(server, base, cases):
    stop = threading.Event()

    def client(number):
        outcomes = Counter()
        for text, options, wanted in itertools.cycle(cases[number::CLIENTS]):
            inputs = {contract.INPUT: [text], contract.OPTIONS: [options]}
            response = server.predict(predict_request(inputs, contract.GUIDED))
            found = arrays_of(response)
            answer = found["status"][0], [text for text in found["beams"][0] if text]
            outcomes[response.model_spec.version.value, answer == wanted] += 1
            if stop.is_set():
                break
        return outcomes

    with ThreadPoolExecutor(CLIENTS) as clients:
        running = [clients.submit(client, number) for number in range(CLIENTS)]
        time.sleep(10)
        (base / "next").rename(base / "2")
        deadline = time.monotonic() + 300
        while not is_available(server.url, 2) and time.monotonic() < deadline:
            time.sleep(0.2)
        time.sleep(10)
        stop.set()
    outcomes = sum((future.result() for future in running), Counter())
    for (version, equal), count in sorted(outcomes.items()):
        click.echo(f"version {version}: {count:,} answers {'equal' if equal else 'DIFFER'}")
    if set(outcomes) != {(1, True), (2, True)}:
        raise click.ClickException("both versions should have answered, as `load` does.")


@click.command(help=__doc__)
@click.argument("export")
@click.argument("text", type=click.File(encoding="utf-8-sig"))
@click.option("--program", default="tensorflow_model_server", show_default=True)
def main(export, text, program):
    import_tensorflow_quietly()
    sentences, version_dir = text.read().splitlines()[:200], find_version(export)
    cases = mixed_cases(nmt_export.load(version_dir), sentences)
    click.echo(f"statuses of the cases: {dict(Counter(status for *_, (status, _) in cases))}")
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch)
        for name in ("1", "next"):
            shutil.copytree(version_dir, base / name)
        with tf_serving(program, base) as server:
            check_signatures(server, open_export(version_dir), sentences[:20])
            check_clients(server, base, cases)


if __name__ == "__main__":
    main()

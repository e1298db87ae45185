"""Measure segmenting, the server and sweeps against plain translating and exporting.

Every figure is a ratio from one run. Nothing else should run on the machine meanwhile.
"""

import asyncio
import random
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click

import nmt_export
from nmt_export.backends.quiet import import_tensorflow_quietly

from benchmark import batches, run_process

sys.path.append(str(Path(__file__).parent.parent / "tests"))

COMMAND = (sys.executable, "-m", "nmt_export")
CLIENTS = 32


def seconds(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def disk_bytes(folder):
    return sum({p.stat().st_ino: p.stat().st_size for p in folder.rglob("*")}.values())


async def timed_clients(send, sentences, count):
    remaining = iter(sentences)

    async def client():
        for sentence in remaining:
            await send(sentence)

    began = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(count)))
    return time.perf_counter() - began


@dataclass
class Bench:
    model: Path
    corpus: Path
    scratch: Path

    def lines(self, name):
        return (self.corpus / name).read_text("utf-8").splitlines()

    def export(self, **flags):
        return nmt_export.export(
            self.model, tempfile.mkdtemp(dir=self.scratch), tgt_max_len_infer=50, **flags
        )

    def case_segmenting(self):
        from nmt_export.reader.subword_files import read_bpe_codes, read_sentencepiece

        from segmenting import graph_segmenter, learn, train

        raw, tokenized = self.lines("raw.dev.en"), self.lines("dev.en")
        text, file = raw + self.lines("raw.dev.de"), self.scratch / "subwords"
        models = {
            "unigram": read_sentencepiece(train(file, text, vocab_size=6000)),
            "sentencepiece bpe": read_sentencepiece(
                train(file, text, vocab_size=6000, model_type="bpe")
            ),
            "subword-nmt": read_bpe_codes(learn(file, text, 6000, "0.2")),
        }
        translator, rng = nmt_export.load(self.export()), random.Random(1)
        for name, model in models.items():
            segment, shares = graph_segmenter(model), []
            for size, count in ((1, 100), (32, 320)):
                pairs = list(zip(batches(raw[:count], size), batches(tokenized[:count], size)))
                times = [(seconds(segment, a), seconds(translator.translate, b)) for a, b in pairs]
                cutting, translating = map(sum, zip(*times[1:]))
                shares.append(f"{cutting / (cutting + translating):.1%} of a request of {size}")
            vocabulary = model.scores if hasattr(model, "scores") else map("".join, model.merges)
            unbroken = {
                "one letter": "e" * 65536,
                "random letters": "".join(rng.choices("etaoinshrdlu", k=65536)),
                "text": "".join(text),
                "the vocabulary in order": "".join(vocabulary).replace("▁", "") * 9,
                "a ligature of 18 letters": "ﷺ" * 65536,
            }
            rows = {kind: row.replace(" ", "").encode()[:65535] for kind, row in unbroken.items()}
            worst = ", ".join(
                f"{kind} {seconds(segment, [row]):.2f} s" for kind, row in rows.items()
            )
            click.echo(f"{name}: {' and '.join(shares)}; 64 KiB without a space: {worst}")

    def case_loaders(self):
        from nmt_export.backends.tensorflow.compat import tensorflow, tf

        export, lines = self.export(), self.lines("test2016.en")

        def session(**config):
            opened = tf.Session(graph=tf.Graph(), config=tf.ConfigProto(**config))
            with opened.graph.as_default():
                tf.saved_model.load(opened, ["serve"], export)
            return lambda rows: opened.run("decoder_output_bm:0", {"src_placeholder:0": rows})

        loaded = tensorflow.saved_model.load(export)
        ways = {
            "nmt_export.load": nmt_export.load(export).translate,
            "a session with one thread an op": session(intra_op_parallelism_threads=1),
            "a default session": session(),
            "tf.saved_model.load": lambda rows: loaded.signatures["serving_default"](
                tf.constant(rows)
            ),
        }
        for size, count in ((32, 352), (1, 101)):
            turns = [
                [seconds(way, rows) for way in ways.values()]
                for rows in batches(lines[:count], size)
            ]
            totals = list(map(sum, zip(*turns[1:])))
            shares = ", ".join(
                f"{name} {totals[0] / total:.0%}" for name, total in zip(ways, totals)
            )
            click.echo(f"speed in batches of {size}: {shares}")

    def case_server(self):
        asyncio.run(self._server(self.export()))

    def case_server_int8(self):
        asyncio.run(self._server(self.export(format="onnx", quantization="int8")))

    async def _server(self, export):
        from servers import clients_of, serving

        lines, translator = self.lines("test2016.en"), nmt_export.load(export)

        def directly(rows, size):
            return sum(seconds(translator.translate, batch) for batch in batches(rows, size))

        with serving(export) as server:
            async with clients_of(server) as senders:
                for name, send in senders.items():
                    directly(lines[:CLIENTS], CLIENTS)
                    await timed_clients(send, lines[:CLIENTS], CLIENTS)  # to connect
                    direct = served = 0.0
                    for turn in batches(lines[:960], 320):
                        direct += directly(turn, CLIENTS)
                        served += await timed_clients(send, turn, CLIENTS)
                    extra = [
                        (await timed_clients(send, turn, 1) - directly(turn, 1)) / len(turn)
                        for turn in batches(lines[:100], 10)
                    ]
                    click.echo(
                        f"{name}: {CLIENTS} clients get {direct / served:.0%} of direct batches "
                        f"({960 / served:.0f} sentences a second); a lone request takes "
                        f"{statistics.median(extra) * 1000:.1f} ms more"
                    )

    def case_sweep(self):
        from support import MODELS

        runs, out = self.scratch / "runs", self.scratch / "out"
        for name, folder in MODELS.items():
            shutil.copytree(folder, runs / name)
        sweep = (*COMMAND, "sweep", runs, "--export_path", out, "--beam_width=2,5")
        first, second = (run_process(*sweep)[0] for _ in range(2))
        apart = sum(
            run_process(*COMMAND, run, f"--beam_width={width}")[0]
            for run in runs.iterdir()
            for width in (2, 5)
        )
        click.echo(
            f"{len(MODELS)} runs x 2: {apart / first:.1f}x separate commands ({first:.1f} s "
            f"against {apart:.0f} s); run again, {second / first:.1%} of the time"
        )
        grid = {"beam_width": [2, 5, 10], "length_penalty_weight": [0, 1]}
        dev = {
            "inference_input_file": self.corpus / "dev.en",
            "inference_ref_file": self.corpus / "dev.de",
        }
        result = nmt_export.sweep(self.model, self.scratch / "grid", **grid, **dev)
        click.echo(
            "3 widths x 2 penalties: "
            f"{disk_bytes(result.base) / disk_bytes(Path(self.export())):.2f} times one export's "
            "disk"
        )


CASES = [name[len("case_") :] for name in vars(Bench) if name.startswith("case_")]
FOLDER = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.option("--model", required=True, type=FOLDER, help="An English-German training directory.")
@click.option("--corpus", required=True, type=FOLDER, help="With dev.*, raw.dev.* and test2016.en.")
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
def main(model, corpus, cases):
    import_tensorflow_quietly()
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases or CASES:
            getattr(Bench(model, corpus, Path(scratch)), f"case_{case}")()


if __name__ == "__main__":
    main()

"""Time nmt_export and tensorflow/nmt turn by turn, and check that their beams agree.

Every figure is a ratio from one run. Nothing else should run on the machine meanwhile.
"""

import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click

import nmt_export
from nmt_export.backends.quiet import import_tensorflow_quietly

from trainer import Trainer, trainer_options

BEAM_10 = {"beam_width": 10, "tgt_max_len_infer": 50}
GNMT = {
    "encoder_type": "gnmt",
    "attention_architecture": "gnmt_v2",
    "attention": "normed_bahdanau",
    "residual": True,
    "num_units": 1024,
}

READ_CHECKPOINT = """
import sys, tensorflow as tf
reader = tf.train.load_checkpoint(sys.argv[1])
for name in reader.get_variable_to_shape_map():
    reader.get_tensor(name)
"""
ONE_REQUEST = """
import sys, time
from pathlib import Path
from nmt_export.backends.tensorflow.servable import open_servable
servable, batch = open_servable(Path(sys.argv[1])), int(sys.argv[3])
lines = Path(sys.argv[2]).read_text().splitlines()
began = time.perf_counter()
for start in range(0, len(lines), batch):
    inputs = {"seq_input": lines[start : start + batch]}
    servable.call("serving_default", inputs, ["beams", "scores"])
print(time.perf_counter() - began)
"""


def run_process(*command, cwd=None):
    """Seconds, peak memory in bytes, and standard output."""
    began = time.perf_counter()
    # A child inherits its parent's peak, so a small process goes in between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", measure, *map(str, command)],
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise click.ClickException(done.stderr[-2000:])
    *output, peak = done.stdout.splitlines()
    return time.perf_counter() - began, int(peak) * 1024, output


def batches(rows, size):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def bytes_in(files):
    return sum(path.stat().st_size for path in files if path.is_file())


@dataclass
class Bench:
    trainer: Trainer
    model: Path
    lines: list
    scratch: Path
    turns: int

    def export(self, model, **options):
        return nmt_export.export(model, tempfile.mkdtemp(dir=self.scratch), **options)

    def race(self, title, sentences, batch, model=None, **options):
        """The two take turns on the same sentences; each piece counts with its median time."""
        model, options = model or self.model, {**BEAM_10, **options}
        self.trainer.ask("load", model_dir=str(model), options=options)
        size = max(batch, min(len(sentences) // 4, 64))
        ours = theirs = 0.0
        gaps = []
        with nmt_export.load(self.export(model, **options)) as translator:
            translator.translate(sentences[:1])
            self.trainer.ask("decode", sentences=sentences[:1], batch=1)
            for piece in batches(sentences, size):
                calls = batches(piece, batch)
                times = []
                for _ in range(self.turns):
                    peer = self.trainer.ask("decode", sentences=piece, batch=batch)
                    began = time.perf_counter()
                    answers = [translator.translate(call) for call in calls]
                    times.append((time.perf_counter() - began, peer["seconds"]))
                ours += statistics.median(pair[0] for pair in times)
                theirs += statistics.median(pair[1] for pair in times)
                results = [result for results in answers for result in results]
                for row, (found, beams) in enumerate(zip(results, peer["beams"])):
                    if tokens_of(found) != beams:
                        gaps.append(self.gap(translator, calls[row // batch], row % batch, options))
        count = len(sentences)
        agreement = f"{count - len(gaps)}/{count} equal"
        if gaps:
            agreement += f"; differences: {', '.join(gaps[:8])}"
        click.echo(
            f"{title}: {theirs / ours:.2f}x ({count / ours:.1f} against {count / theirs:.1f} "
            f"sentences a second; {agreement})"
        )

    def gap(self, translator, batch, row, options):
        """How far apart the two sides' scores are on the first step at which their beams part."""
        if not options["beam_width"]:
            return "in greedy decoding"
        for steps, theirs in enumerate(self.trainer.ask("steps", sentence=batch[row]), 1):
            ours = translator.translate(batch, tgt_max_len_infer=steps)[row]
            if set(tokens_of(ours)) != {tokens for tokens, _ in theirs}:
                gap = max(abs(beam.score - score) for beam, (_, score) in zip(ours, theirs))
                return f"a gap of {gap:.1e} on step {steps}"
        gap = min(first.score - second.score for first, second in zip(ours, ours[1:]))
        return f"none when the trainer decodes it alone, the closest two {gap:.1e} apart"

    def random_model(self, name, words, **flags):
        folder = self.scratch / name
        if not folder.exists():
            self.trainer.create(folder, words, spread=0.1, **flags)
        return folder

    def random_sentences(self, count, words):
        rng = random.Random(1)
        return [
            " ".join(f"w{rng.randrange(3, words)}" for _ in line.split())
            for line in self.lines[:count]
        ]

    def case_batches(self):
        self.race("beam 10, batches of 32", self.lines[:512], 32)

    def case_single(self):
        self.race("beam 10, one sentence a call", self.lines[:160], 1)

    def case_greedy(self):
        self.race("greedy, batches of 32", self.lines[:992], 32, beam_width=0)

    def case_variants(self):
        for width in (2, 5, 20):
            self.race(f"beam {width}", self.lines[:128], 32, beam_width=width)
        self.race(
            "both penalties",
            self.lines[:128],
            32,
            length_penalty_weight=1.0,
            coverage_penalty_weight=0.2,
        )
        words = " ".join(self.lines).split()
        long = [" ".join(words[start : start + 100]) for start in range(0, 3200, 100)]
        self.race("100-token sentences", long, 32, tgt_max_len_infer=200)
        model = self.random_model(
            "bahdanau", 8000, attention="bahdanau", encoder_type="bi", num_units=512
        )
        self.race(
            "Bahdanau, random weights, 16 steps",
            self.random_sentences(64, 8000),
            32,
            model,
            tgt_max_len_infer=16,
        )

    def case_gnmt(self):
        model = self.random_model("gnmt4", 36548, num_layers=4, **GNMT)
        self.race(
            "GNMT 4 x 1024, 16 steps",
            self.random_sentences(64, 36548),
            32,
            model,
            tgt_max_len_infer=16,
        )

    def case_command(self):
        source, copy = self.scratch / "source.txt", self.scratch / "run"
        source.write_text("\n".join(self.lines[:1000]) + "\n")
        shutil.copytree(self.model, copy, copy_function=shutil.copyfile)  # the trainer writes there
        copy.chmod(0o755)
        flags = [f"--{key}={value}" for key, value in BEAM_10.items()] + [
            f"--inference_input_file={source}"
        ]
        outputs = self.scratch / "ours.txt", self.scratch / "theirs.txt"
        our_command = [
            sys.executable,
            "-m",
            "nmt_export",
            "translate",
            self.export(self.model),
            *flags,
        ]
        their_command = [
            *("env", f"PYTHONPATH={self.trainer.checkout}", self.trainer.python, "-m", "nmt.nmt"),
            *("--out_dir=.", "--infer_mode=beam_search", *flags),
        ]
        times = [
            [
                run_process(*command, f"--inference_output_file={output}", cwd=cwd)[0]
                for command, output, cwd in zip((our_command, their_command), outputs, (None, copy))
            ]
            for _ in range(self.turns)
        ]
        ours, theirs = map(statistics.median, zip(*times))
        pairs = list(zip(*(output.read_text().splitlines() for output in outputs)))
        same = sum(first == second for first, second in pairs)
        click.echo(
            f"translate, whole process: {theirs / ours:.2f}x ({ours:.1f} s against {theirs:.1f} "
            f"s; {same}/{len(pairs)} equal)"
        )

    def case_export(self):
        def export(model):
            base = Path(tempfile.mkdtemp(dir=self.scratch))
            seconds, peak, _ = run_process(
                sys.executable, "-m", "nmt_export", model, "--export_path", base
            )
            sizes = bytes_in(base.rglob("*")), bytes_in(base.rglob("*.pb"))
            shutil.rmtree(base)
            return (seconds, peak, *sizes)

        bare = (sys.executable, "-c", READ_CHECKPOINT, self.model)
        times = [(export(self.model)[0], run_process(*bare)[0]) for _ in range(self.turns)]
        ours, floor = map(statistics.median, zip(*times))
        click.echo(
            f"export: {ours / floor:.2f} times an import and a read ({ours:.1f} s against "
            f"{floor:.1f} s)"
        )
        gnmt = [self.random_model(f"gnmt{n}", 36548, num_layers=n, **GNMT) for n in (4, 8)]
        for model in (self.model, *gnmt):
            seconds, peak, size, graph = export(model)
            weights = bytes_in(model.glob("*.data-*"))
            click.echo(
                f"export of {model.name}, {weights / 1e6:.0f} MB: {seconds:.1f} s, peak memory "
                f"{peak / weights:.2f} "
                f"and disk {size / weights:.3f} times the weights, saved_model.pb "
                f"{graph / 1e6:.2f} MB"
            )

    def case_request(self):
        lines = (self.lines * 10_000)[:10_000]
        source, export = self.scratch / "request.txt", self.export(self.model, **BEAM_10)
        source.write_text("\n".join(lines))
        _, small_peak, (small,) = run_process(sys.executable, "-c", ONE_REQUEST, export, source, 32)
        lines[5000] = " ".join(" ".join(self.lines).split()[:1000])
        source.write_text("\n".join(lines))
        _, peak, (whole,) = run_process(sys.executable, "-c", ONE_REQUEST, export, source, 10_000)
        click.echo(
            f"one request of 10,000: {float(small) / float(whole):.2f}x the speed of batches of "
            "32, "
            f"{peak / small_peak:.2f} times their peak memory"
        )


def tokens_of(beams):
    return [" ".join(beam.tokens) for beam in beams]


CASES = [name[len("case_") :] for name in vars(Bench) if name.startswith("case_")]


@click.command(help=__doc__)
@trainer_options
@click.option(
    "--model",
    required=True,
    type=click.Path(exists=True, resolve_path=True),
    help="A training directory.",
)
@click.option(
    "--sentences", required=True, type=click.File(encoding="utf-8"), help="Its test set's source."
)
@click.option("--turns", default=3, show_default=True)
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
def main(checkout, trainer_python, model, sentences, turns, cases):
    import_tensorflow_quietly()
    with tempfile.TemporaryDirectory() as scratch:
        trainer = Trainer(trainer_python, checkout)
        bench = Bench(trainer, Path(model), sentences.read().splitlines(), Path(scratch), turns)
        for case in cases or CASES:
            getattr(bench, f"case_{case}")()


if __name__ == "__main__":
    main()

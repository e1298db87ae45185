"""Time nmt_export and tensorflow/nmt turn by turn, and check that their beams agree.

Every figure is a ratio from one run. Nothing else should run on the machine meanwhile.
"""

import contextlib
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import sacrebleu

import nmt_export
from nmt_export.backends.quiet import import_tensorflow_quietly
from nmt_export.exports.opened import open_export
from nmt_export.exports.repository import find_version

from trainer import Trainer, trainer_options

BEAM_10 = {"beam_width": 10, "tgt_max_len_infer": 50}
KINDS = {
    "SavedModel": {},
    "SavedModel, shortlist": {"shortlist_prefix": True},
    "ONNX": {"format": "onnx"},
    "int8": {"format": "onnx", "quantization": "int8"},
    "int8, shortlist": {"format": "onnx", "quantization": "int8", "shortlist_prefix": True},
}
EXACT = ("SavedModel", "ONNX")
WHOLE_VOCABULARY = ("SavedModel", "ONNX", "int8")
GNMT = {
    "encoder_type": "gnmt",
    "attention_architecture": "gnmt_v2",
    "attention": "normed_bahdanau",
    "residual": True,
    "num_units": 1024,
}

TRANSLATE = (sys.executable, "-m", "nmt_export", "translate")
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


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def in_turns(works, turns):
    """Each work's median time, and its result."""
    runs = [{name: timed(work) for name, work in works.items()} for _ in range(turns)]
    seconds = {name: statistics.median(run[name][0] for run in runs) for name in works}
    return seconds, {name: result for name, (_, result) in runs[-1].items()}


def translated(translator, calls, **options):
    return [result for call in calls for result in translator.translate(call, **options)]


def bleu(results, references):
    texts = [result.text for result in results]
    return sacrebleu.corpus_bleu(texts, [references], tokenize="none", force=True).score


@dataclass
class Bench:
    trainer: Trainer
    model: Path
    lines: list
    references: list
    corpus: str
    scratch: Path
    turns: int

    def export(self, model, kind="SavedModel"):
        """Made once, with the options of BEAM_10."""
        base, flags = self.scratch / f"{model.name}, {kind}", {**KINDS[kind], **BEAM_10}
        if "shortlist_prefix" in flags:
            flags["shortlist_prefix"] = self.corpus
        if not base.exists():
            nmt_export.export(model, base, **flags)
        return base

    def race(self, title, sentences, batch, model=None, kinds=tuple(KINDS), **options):
        """All take turns on the same sentences; each piece counts with its median time."""
        model, options = model or self.model, {**BEAM_10, **options}
        self.trainer.ask("load", model_dir=str(model), options=options)
        self.trainer.ask("decode", sentences=sentences[:1], batch=1)
        ours, theirs = dict.fromkeys(kinds, 0.0), 0.0
        same, gaps = dict.fromkeys(kinds, 0), {kind: [] for kind in kinds}
        with contextlib.ExitStack() as stack:
            loaded = {k: stack.enter_context(nmt_export.load(self.export(model, k))) for k in kinds}
            for translator in loaded.values():
                translator.translate(sentences[: min(batch, 4)], **options)
            for piece in batches(sentences, max(batch, min(len(sentences) // 4, 64))):
                calls, peer = batches(piece, batch), []
                works = {k: partial(translated, t, calls, **options) for k, t in loaded.items()}
                decode = partial(self.trainer.ask, "decode", sentences=piece, batch=batch)
                works["trainer"] = lambda peer=peer, decode=decode: peer.append(decode())
                seconds, results = in_turns(works, self.turns)
                theirs += statistics.median(answer["seconds"] for answer in peer)
                for kind in kinds:
                    ours[kind] += seconds[kind]
                    for row, (found, beams) in enumerate(zip(results[kind], peer[0]["beams"])):
                        same[kind] += tokens_of(found)[0] == beams[0]
                        if kind in EXACT and tokens_of(found) != beams:
                            call = calls[row // batch]
                            gaps[kind].append(self.gap(loaded[kind], call, row % batch, options))
        count = len(sentences)
        click.echo(f"{title}: the trainer does {count / theirs:.1f} sentences a second")
        for kind in kinds:
            all_beams = f"; all beams {count - len(gaps[kind])} {gaps[kind][:4] or ''}"
            click.echo(
                f"  {kind}: {theirs / ours[kind]:.2f}x; of {count}, same best beam {same[kind]}"
                + (all_beams if kind in EXACT else "")
            )

    def gap(self, translator, batch, row, options):
        """How far apart the two sides' scores are on the first step at which their beams part."""
        if not options["beam_width"]:
            return "in greedy decoding"
        for steps, theirs in enumerate(self.trainer.ask("steps", sentence=batch[row]), 1):
            ours = translator.translate(batch, **{**options, "tgt_max_len_infer": steps})[row]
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
        self.race("beam 10, batches of 32", self.lines[:256], 32)

    def case_single(self):
        self.race("beam 10, one sentence a call", self.lines[:64], 1)

    def case_greedy(self):
        self.race("greedy, batches of 32", self.lines[:512], 32, beam_width=0)

    def case_bleu(self):
        for kind in KINDS:
            with nmt_export.load(self.export(self.model, kind)) as translator:
                scores = [
                    bleu(
                        translator.translate(self.lines, best_only=True, beam_width=width),
                        self.references,
                    )
                    for width in (10, 0)
                ]
            click.echo("{}: BLEU {:.2f}, greedy {:.2f}".format(kind, *scores))

    def case_variants(self):
        for width in (2, 20):
            self.race(f"beam {width}", self.lines[:64], 32, beam_width=width)
        penalties = {"length_penalty_weight": 1.0, "coverage_penalty_weight": 0.2}
        self.race("both penalties", self.lines[:32], 32, **penalties)
        words = " ".join(self.lines).split()
        long = [" ".join(words[start : start + 100]) for start in range(0, 1600, 100)]
        self.race("100-token sentences", long, 32, tgt_max_len_infer=200)

    def case_gnmt(self):
        model = self.random_model("gnmt4", 36548, num_layers=4, **GNMT)
        sentences = self.random_sentences(32, 36548)
        for title, count, batch in (("batches of 32", 32, 32), ("one sentence a call", 4, 1)):
            title = f"GNMT 4 x 1024, 16 steps, {title}"
            self.race(
                title, sentences[:count], batch, model, WHOLE_VOCABULARY, tgt_max_len_infer=16
            )
        self.starts(model, WHOLE_VOCABULARY, ["--tgt_max_len_infer=16", *sentences[:8]])

    def case_start(self):
        self.starts(self.model, KINDS, self.lines[:1])

    def starts(self, model, kinds, arguments):
        """A whole process that translates next to nothing."""
        for kind in kinds:
            base = self.export(model, kind)
            runs = [run_process(*TRANSLATE, base, *arguments)[:2] for _ in range(self.turns)]
            seconds, peak = map(statistics.median, zip(*runs))
            click.echo(
                f"{model.name}, {kind}: {bytes_in(base.rglob('*')) / 1e6:.0f} MB on disk; "
                f"a process takes {seconds:.2f} s and {peak / 1e6:.0f} MB"
            )

    def case_command(self):
        source, copy = self.scratch / "source.txt", self.scratch / "run"
        source.write_text("\n".join(self.lines[:1000]) + "\n")
        shutil.copytree(self.model, copy, copy_function=shutil.copyfile)  # the trainer writes there
        copy.chmod(0o755)
        flags = [f"--{key}={value}" for key, value in BEAM_10.items()]
        flags += [f"--inference_input_file={source}", f"--inference_output_file={source}.out"]
        works = {
            kind: partial(run_process, *TRANSLATE, self.export(self.model, kind), *flags)
            for kind in KINDS
        }
        works["trainer"] = partial(
            run_process,
            *("env", f"PYTHONPATH={self.trainer.checkout}", self.trainer.python, "-m", "nmt.nmt"),
            *("--out_dir=.", "--infer_mode=beam_search", *flags),
            cwd=copy,
        )
        seconds, _ = in_turns(works, self.turns)
        theirs = seconds.pop("trainer")
        click.echo(f"translate on 1,000 lines, whole process: the trainer takes {theirs:.1f} s")
        for kind, ours in seconds.items():
            click.echo(f"  {kind}: {theirs / ours:.2f}x")

    def case_signatures(self):
        """Each as a multiple of a plain search's time."""
        sources, references = self.lines[:32], self.references[:32]
        terms = ["".join(f"require={w}\n" for w in rare_words(line, 3)) for line in references]
        requests = {
            "serving_default": ("serving_default", {}),
            "guided, no options": ("guided", {"options": [""] * len(sources)}),
            "three required words": ("guided", {"options": terms}),
            "detailed": ("detailed", {}),
            "score": ("score", {"seq_target": references}),
        }

        def call(export, signature, inputs, batch):
            for start in range(0, len(sources) if batch > 1 else 12, batch):
                rows = slice(start, start + batch)
                export.call(signature, {key: column[rows] for key, column in inputs.items()})

        for kind in WHOLE_VOCABULARY:
            export = open_export(find_version(self.export(self.model, kind)))
            for batch in (32, 1):
                works = {
                    name: partial(call, export, signature, {"seq_input": sources, **more}, batch)
                    for name, (signature, more) in requests.items()
                }
                seconds, _ = in_turns(works, 2 * self.turns + 1)
                plain = seconds.pop("serving_default")
                ratios = ", ".join(f"{name} {each / plain:.2f}" for name, each in seconds.items())
                click.echo(f"{kind}, batches of {batch}: {ratios}")
            export.close()

    def case_steering(self):
        """Phrases come from the references. One that the vocabulary lacks is reported, not held."""
        words = [line.split() for line in self.references]
        asked = {
            "no options": [{} for _ in words],
            "a prefix of three words": [{"prefix": " ".join(each[:3])} for each in words],
            "one required word": [{"require": rare_words(line, 1)} for line in self.references],
            "two required words": [{"require": rare_words(line, 2)} for line in self.references],
            "a banned phrase": [{"ban": " ".join(each[:2])} for each in words],
            "no repeated trigram": [{"no_repeat_ngram_size": 3} for _ in words],
        }
        with nmt_export.load(self.export(self.model, "ONNX")) as translator:
            for name, options in asked.items():
                results = translator.translate(self.lines, options=options)
                expressed = [
                    pair for pair in zip(results, options) if pair[0].status != "unknown_phrase"
                ]
                held = sum(keeps_to(*pair) for pair in expressed)
                click.echo(
                    f"{name}: BLEU {bleu(results, self.references):.2f}; holds in every beam of "
                    f"{held} of the {len(expressed)} sentences that can express it"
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
        source, export = self.scratch / "request.txt", find_version(self.export(self.model))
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


def rare_words(reference, count):
    """Terms tend to be long, so a sentence's longest words stand in for them."""
    return sorted(dict.fromkeys(reference.split()), key=len, reverse=True)[:count]


def keeps_to(beams, options):
    def keeps(tokens):
        text, trigrams = f" {' '.join(tokens)} ", list(zip(tokens, tokens[1:], tokens[2:]))
        return (
            ("prefix" not in options or text.startswith(f" {options['prefix']} "))
            and all(word in tokens for word in options.get("require", ()))
            and ("ban" not in options or f" {options['ban']} " not in text)
            and ("no_repeat_ngram_size" not in options or len(set(trigrams)) == len(trigrams))
        )

    return beams[0].score > -1e9 and all(keeps(b.tokens) for b in beams if b.score > -1e9)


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
@click.option("--references", required=True, type=click.File(encoding="utf-8"), help="Its target.")
@click.option("--corpus", required=True, help="The prefix of its training data, for shortlists.")
@click.option("--turns", default=3, show_default=True)
@click.argument("cases", nargs=-1, type=click.Choice(CASES))
def main(checkout, trainer_python, model, sentences, references, corpus, turns, cases):
    import_tensorflow_quietly()
    with tempfile.TemporaryDirectory() as scratch:
        trainer = Trainer(trainer_python, checkout)
        lines, references = sentences.read().splitlines(), references.read().splitlines()
        bench = Bench(trainer, Path(model), lines, references, corpus, Path(scratch), turns)
        for case in cases or CASES:
            getattr(bench, f"case_{case}")()


if __name__ == "__main__":
    main()

"""Compare both formats with tensorflow/nmt on random architectures, weights and options.

Checks every beam's tokens, scores and log-probabilities, and the alignments of greedy decoding.
"""

import collections
import random
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

import nmt_export
from nmt_export.backends.quiet import import_tensorflow_quietly

from trainer import Trainer, TrainerRefused, trainer_options

FORMATS = ("saved_model", "onnx")
CHOICES = {
    "unit_type": ["lstm", "gru", "layer_norm_lstm", "nas"],
    "encoder_type": ["uni", "bi", "gnmt"],
    "attention": ["", "luong", "scaled_luong", "bahdanau", "normed_bahdanau"],
    "attention_architecture": ["standard", "standard", "gnmt", "gnmt_v2"],
    "num_encoder_layers": [1, 2, 2, 3, 4],
    "num_units": [8, 12],
    "residual": [False, True],
    "output_attention": [False, True],
    "pass_hidden_state": [False, True, True],
    "forget_bias": [0.0, 1.0],
    "time_major": [False, True],
    "share_vocab": [False, True],
    "num_embeddings_partitions": [0, 0, 3],
    "language_model": [False] * 11 + [True],
}


def random_model(trainer, folder, rng, words):
    flags = {name: rng.choice(values) for name, values in CHOICES.items()}
    flags["num_decoder_layers"] = rng.choice([flags["num_encoder_layers"]] * 4 + [1, 2, 3])
    folder.mkdir()
    for language in rng.choice([(), (), (), ("src",), ("tgt",), ("src", "tgt")]):
        vectors = (" ".join(f"{rng.uniform(-1, 1):.3f}" for _ in range(5)) for _ in range(words))
        lines = [f"w{number} {vector}\n" for number, vector in enumerate(vectors)]
        (folder / f"embed.{language}").write_text("".join(lines))
        flags["embed_prefix"] = str(folder / "embed")
    trainer.create(folder, words, spread=0.8, **flags)
    return flags


def export_own_class(trainer, folder, flags, options):
    """In the trainer's environment, which needs nmt_export installed."""
    gnmt = flags["encoder_type"] == "gnmt" or flags["attention_architecture"] != "standard"
    name = "gnmt_model:GNMTModel" if gnmt else "attention_model:AttentionModel"
    name = name if flags["attention"] or flags["encoder_type"] == "gnmt" else "model:Model"
    command = [trainer.python, "-m", "nmt_export", str(folder), f"--model_creator=nmt.{name}"]
    command += [f"--{key}={value}" for key, value in options.items()]
    subprocess.run(command, cwd=trainer.checkout, check=True, stdout=subprocess.DEVNULL)
    return name


def faults_of(trainer, folder, exports, sentences, options, alignments):
    trainer.ask("load", model_dir=str(folder), options=options)
    beams = trainer.ask("decode", sentences=sentences, batch=1)["beams"]
    details = (
        trainer.ask("details", sentences=sentences) if options["beam_width"] or alignments else []
    )
    return [
        f"{export.name}: {fault}"
        for export in exports
        for fault in differences(export, sentences, options, alignments, beams, details)
    ]


def differences(export, sentences, options, alignments, beams, details):
    with nmt_export.load(export) as translator:
        empty, *ours = translator.translate(["", *sentences], detailed=alignments, **options)
    faults = [
        f"tokens of {sentence!r}"
        for sentence, result, theirs in zip(sentences, ours, beams)
        if [" ".join(beam.tokens) for beam in result] != theirs
    ]
    faults += ["the empty row"] * any(beam.text for beam in empty)
    for result, theirs in zip(ours, details):
        found = {
            "scores": [beam.score for beam in result],
            "log_probs": [beam.log_prob for beam in result],
            "attention": result[0].attention,
        }
        faults += [
            key
            for key in theirs
            if np.shape(found[key]) != np.shape(theirs[key])
            or not np.allclose(found[key], theirs[key], rtol=0, atol=1e-3)
        ]
    return faults


@click.command(help=__doc__)
@trainer_options
@click.option("--models", default=50, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--model_creator", is_flag=True, help="Export the trainer's own classes instead.")
def main(checkout, trainer_python, models, seed, model_creator):
    import_tensorflow_quietly()
    trainer, rng = Trainer(trainer_python, checkout), random.Random(seed)
    compared = failed = 0
    classes = collections.Counter()
    while compared < models:
        with tempfile.TemporaryDirectory() as scratch:
            folder, words = Path(scratch, "run"), rng.choice([9, 30, 200, 1100])
            try:
                flags = random_model(trainer, folder, rng, words)
            except TrainerRefused:
                continue
            sentences = [
                " ".join(f"w{rng.randrange(words)}" for _ in range(n)) for n in (1, 3, 4, 7, 12)
            ]
            attends = bool(flags["attention"]) and not flags["language_model"]
            beam_search = {
                "beam_width": rng.choice([1, 2, 5]),
                "length_penalty_weight": rng.choice([0.0, 0.6, 2.0]),
                "coverage_penalty_weight": rng.choice([0.0, 0.3]) * attends,
            }
            faults = []
            exports = [folder / name for name in (["export"] if model_creator else FORMATS)]
            for export in [] if model_creator else exports:
                nmt_export.export(folder, export, format=export.name)
            for search in ({"beam_width": 0}, beam_search):
                options = {**search, "tgt_max_len_infer": 10}
                if model_creator:
                    classes[
                        export_own_class(trainer, folder, flags, options), flags["time_major"]
                    ] += 1
                faults += faults_of(
                    trainer, folder, exports, sentences, options, attends and not model_creator
                )
        compared += 1
        failed += bool(faults)
        if faults:
            click.echo(f"{flags} {beam_search}: {faults}")
    for (name, time_major), count in sorted(classes.items()):
        click.echo(f"{name} with time_major={time_major}: {count} exports")
    click.echo(f"{compared - failed} of {compared} models agree with the trainer")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()

"""tensorflow/nmt as a peer, from a checkout and an interpreter that the caller names."""

import json
import os
import subprocess
from pathlib import Path

import click


class TrainerRefused(Exception):
    """The trainer cannot build such a model."""


def trainer_options(command):
    folder = click.Path(exists=True, file_okay=False, resolve_path=True)
    checkout = click.option("--checkout", required=True, type=folder, help="Of tensorflow/nmt.")
    python = click.option("--trainer_python", required=True, help="With TensorFlow 1.15.")
    return checkout(python(command))


class Trainer:
    def __init__(self, python, checkout):
        # Importing TensorFlow 2 sets this, and it would change how the trainer builds its graph.
        os.environ.pop("TF2_BEHAVIOR", None)
        self.python, self.checkout = python, checkout
        self._process = subprocess.Popen(
            [python, str(Path(__file__).with_name("trainer_worker.py")), checkout],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def ask(self, command, **arguments):
        print(json.dumps([command, arguments]), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise click.ClickException(
                f"the trainer died. Run {' '.join(self._process.args)} to see why."
            )
        reply = json.loads(line)
        if isinstance(reply, dict) and "refused" in reply:
            raise TrainerRefused(reply["refused"])
        return reply

    def create(self, folder, words, spread, **flags):
        """A training directory with random weights and a vocabulary of `words` made-up words."""
        folder.mkdir(parents=True, exist_ok=True)
        for language in ("src", "tgt"):
            entries = ["<unk>", "<s>", "</s>", *(f"w{number}" for number in range(3, words))]
            (folder / f"vocab.{language}").write_text("\n".join(entries) + "\n")
        paths = {"out_dir": str(folder), "vocab_prefix": str(folder / "vocab")}
        self.ask("create", flags={"src": "src", "tgt": "tgt", **paths, **flags}, spread=spread)

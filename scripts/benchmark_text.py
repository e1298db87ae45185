"""Measure what ordinary text costs: against the same sentences tokenized, and as a row grows.

Every figure is a ratio from one run. Nothing else should run on the machine meanwhile.
"""

import itertools
import time

import click

from nmt_export.exports.opened import open_export
from nmt_export.exports.repository import find_version
from nmt_export.text.files import read_lines

from benchmark import batches

DOCUMENT_BYTES = (6_000, 60_000)


def seconds(export, rows, raw_text):
    """For one call that returns every beam's text."""
    decoding = export.manifest.decoding({"raw_text": raw_text})
    began = time.perf_counter()
    export.call("serving_default", {"seq_input": rows}, ["beams", "scores", "status"], decoding)
    return time.perf_counter() - began


def race(export, raw, tokenized, batch, turns):
    """The two take turns on each call, which counts with its shortest time."""
    ordinary = plain = 0.0
    for raw_rows, tokenized_rows in zip(batches(raw, batch), batches(tokenized, batch)):
        times = [
            (seconds(export, raw_rows, True), seconds(export, tokenized_rows, False))
            for _ in range(turns)
        ]
        ordinary += min(pair[0] for pair in times)
        plain += min(pair[1] for pair in times)
    click.echo(
        f"batches of {batch}: raw_text costs {ordinary / plain - 1:+.1%} "
        f"({1000 * ordinary / len(raw):.2f} against {1000 * plain / len(raw):.2f} ms a sentence)"
    )


def document(raw, size):
    text = ""
    for sentence in itertools.cycle(raw):
        if len(f"{text}{sentence} ".encode()) > size:
            break
        text += f"{sentence} "
    return text


@click.command(help=__doc__)
@click.argument("export_path")
@click.argument("raw_file")
@click.argument("tokenized_file")
@click.option("--sentences", default=256, help="How many to time in batches; a quarter go singly.")
@click.option("--turns", default=3)
def main(export_path, raw_file, tokenized_file, sentences, turns):
    export = open_export(find_version(export_path), None)
    raw, tokenized = list(read_lines(raw_file)), list(read_lines(tokenized_file))
    race(export, raw[:sentences], tokenized, 32, turns)
    race(export, raw[: sentences // 4], tokenized, 1, turns)
    small, large = (seconds(export, [document(raw, size)], True) for size in DOCUMENT_BYTES)
    click.echo(f"a row of 60 KB takes {large / small:.1f} times one of 6 KB ({large:.1f} s)")
    export.close()


if __name__ == "__main__":
    main()

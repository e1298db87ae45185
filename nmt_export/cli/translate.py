"""`python -m nmt_export translate`"""

from __future__ import annotations

import contextlib
import os
import re
import stat
import sys
from pathlib import Path
from typing import Any

import click

import nmt_export

from ..backends.quiet import import_engine_quietly
from ..errors import OptionError
from ..exports.repository import find_version
from ..runtime.translator import Translator
from ..text.files import read_rows, refuse_overwriting, replacing
from .flags import decoding_flags

_FILE = click.Path(exists=True, dir_okay=False)


@click.command()
@click.argument("export")
@click.argument("text", nargs=-1)
@click.option(
    "--inference_input_file",
    type=_FILE,
    help="A sentence a line. Default: TEXT, else standard input.",
)
@click.option(
    "--inference_output_file", type=click.Path(dir_okay=False), help="Default: standard output."
)
@click.option(
    "--inference_ref_file", type=_FILE, help="Report BLEU, chrF and identical lines against this."
)
@click.option(
    "--num_translations_per_input",
    type=click.IntRange(1, 1000),
    help="Lines of output for each input line, up to the beam width.",
)
@click.option("--jsonl", is_flag=True, help="A JSON object a line, with every beam and its scores.")
@click.option(
    "--detailed", is_flag=True, help="--jsonl with token log-probabilities and attention."
)
@click.option(
    "--score_file",
    type=_FILE,
    help="Do not translate: give the log-probability of these translations.",
)
@click.option("--timeout", default=60.0, help="Seconds to wait for a server. Default: 60.")
@decoding_flags
def translate(
    export: str,
    text: tuple[str, ...],
    inference_input_file: str | None,
    inference_output_file: str | None,
    inference_ref_file: str | None,
    num_translations_per_input: int | None,
    jsonl: bool,
    detailed: bool,
    score_file: str | None,
    timeout: float,
    **options: Any,
) -> None:
    """Translate with an export, a base's newest version, or a server's URL."""
    from ..runtime import corpus

    if text and inference_input_file:
        raise OptionError("give sentences as arguments or in --inference_input_file, not both.")
    if score_file and inference_ref_file:
        raise OptionError(
            "--score_file makes no translations to compare. Drop --inference_ref_file."
        )
    partner_file = score_file or inference_ref_file
    refuse_overwriting(inference_output_file, [inference_input_file, partner_file or None])

    with contextlib.ExitStack() as stack:
        total = len(text) or _count_lines(inference_input_file)
        if total and partner_file and os.path.isfile(partner_file):  # before any time is spent
            for _ in corpus.paired(
                text or read_rows(inference_input_file), read_rows(partner_file), partner_file
            ):
                pass
        translator = stack.enter_context(_open(export, timeout))
        job = corpus.Job(
            translator, options, num_translations_per_input, jsonl or detailed, detailed
        )
        lines = corpus.paired(
            text or read_rows(inference_input_file),
            partner_file and read_rows(partner_file),
            partner_file,
        )
        waits = not text and not stat.S_ISREG(os.stat(inference_input_file or 0).st_mode)
        output = (
            stack.enter_context(replacing(Path(inference_output_file)))
            if inference_output_file
            else sys.stdout
        )
        shows_bar = not text and sys.stderr.isatty() and not output.isatty()
        work = job.score if score_file else job.translate
        for chunk in corpus.chunks(lines, total, waits, shows_bar):
            output.writelines(work(chunk))
            output.flush()
    for line in job.report():
        click.echo(line, err=True)
    job.raise_for_faults()


def _open(export: str, timeout: float) -> Translator:
    if re.match(r"\w+://", export):
        return nmt_export.connect(export, timeout)
    version_dir = find_version(export)
    import_engine_quietly(version_dir)
    return nmt_export.load(version_dir)


def _count_lines(path: str | None) -> int | None:
    return sum(1 for _ in read_rows(path)) if path and os.path.isfile(path) else None

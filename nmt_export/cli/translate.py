"""`python -m nmt_export translate`"""

from __future__ import annotations

import re
import sys
from typing import Any, Mapping

import click

import nmt_export

from ..backends.quiet import import_engine_quietly
from ..errors import OptionError
from ..exports.repository import find_version
from ..options import DECODING_FLAGS, PHRASE_FLAGS, Phrases
from ..runtime.corpus.answers import Asked
from ..runtime.corpus.columns import ColumnNames, TableColumn
from ..runtime.corpus.files import JobFiles
from ..runtime.corpus.job import Job
from ..runtime.corpus.lines import Companions
from ..runtime.glossary import Glossary
from ..runtime.quality_flags import QualityFlags
from ..runtime.steering import Steering
from ..runtime.translator import Translator
from ..text.files import refuse_overwriting
from .flags import declared, decoding_flags, section

_FILE = click.Path(exists=True, dir_okay=False)

# A flag, and one that it is of no use without.
_NEEDS = (
    ("output_column", "column"),
    ("options_column", "column"),
    ("bleu_tokenizer", "inference_ref_file"),
)
_NOT_WITH = (
    ("score_file", "inference_ref_file"),
    ("score_file", "num_translations_per_input"),
    ("score_file", "detailed"),
    ("score_file", "glossary"),
    ("score_file", "options_file"),
    ("score_file", "column"),
    ("options_file", "options_column"),
)


@click.command()
@click.argument("export")
@click.argument("text", nargs=-1)
@click.option(
    "--inference_input_file",
    type=_FILE,
    help="A sentence a line. Default: TEXT, else standard input.",
)
@click.option(
    "--inference_output_file",
    type=click.Path(dir_okay=False, readable=False),
    help="A stopped job goes on where it was. Default: standard output.",
)
@click.option(
    "--num_translations_per_input",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Lines of output for each input line, up to the beam width.",
)
@click.option("--jsonl", is_flag=True, help="A JSON object a line, with every beam and its scores.")
@click.option(
    "--detailed", is_flag=True, help="--jsonl with token log-probabilities and attention."
)
@decoding_flags
@section("Words to use or avoid")
@declared(Phrases)
@click.option(
    "--glossary", type=_FILE, help="TSV or CSV: a source term, and the one to use for it."
)
@section("Tables and options for each line")
@click.option("--column", metavar="NAME", help="Translate this column of TSV, CSV or JSON Lines.")
@click.option("--output_column", metavar="NAME", help="The one to add. Default: translation.")
@click.option("--options_column", metavar="NAME", help="The key that holds a JSON line's options.")
@click.option("--options_file", type=_FILE, help="A JSON object of options for each sentence.")
@section("Quality")
@click.option(
    "--inference_ref_file", type=_FILE, help="Report BLEU, chrF and identical lines against this."
)
@declared(QualityFlags)
@click.option(
    "--score_file",
    type=_FILE,
    help="Do not translate: give the log-probability of these translations.",
)
@section("Where it runs")
@click.option("--threads", type=int, help="Default: one for each core that it may use.")
@click.option("--timeout", type=float, help="Seconds to wait for a server. Default: 60.")
@click.option("--retries", type=int, help="While a server is busy or out of reach. Default: 5.")
def translate(export: str, text: tuple[str, ...], **flags: Any) -> None:
    """Translate text or a file. EXPORT is a version, a base of versions or a server's URL."""
    _check_together(text, flags)
    companions = Companions(flags["inference_ref_file"], flags["score_file"], flags["options_file"])
    files = JobFiles(
        text, flags["inference_input_file"], flags["inference_output_file"], companions
    )
    refuse_overwriting(files.output, [*files.inputs, *filter(None, [flags["glossary"]])])
    asked = _asked(flags)
    with files.source(_columns(flags)) as source:
        if isinstance(source, TableColumn) and asked.jsonl:
            raise OptionError("a table gains one column of text. Drop --jsonl and --detailed.")
        job = Job(
            source,
            companions,
            asked,
            files.output,
            total=files.checked_length(source),
            shows_bar=not text and sys.stderr.isatty() and not files.writes_to_terminal,
            bleu_tokenizer=flags["bleu_tokenizer"],
        )
        with _open(export, files, flags) as translator:
            if text or files.reads_terminal:
                job.run(translator)
            else:
                translator.on_one_version(job.run, repeatable=job.keeps_draft and bool(job.total))


def _check_together(text: tuple[str, ...], flags: Mapping[str, Any]) -> None:
    for name in ("inference_input_file", "column"):
        if text and flags[name]:
            raise OptionError(f"give sentences as arguments or with --{name}, not both.")
    for name, needed in _NEEDS:
        if flags[name] and not flags[needed]:
            raise OptionError(f"--{name} has no effect without --{needed}. Pass both, or neither.")
    for name, other in _NOT_WITH:
        if flags[name] and flags[other]:
            raise OptionError(f"--{name} cannot go with --{other}. Drop one.")


def _asked(flags: Mapping[str, Any]) -> Asked:
    options = Steering.of({name: flags[name] for name in DECODING_FLAGS + PHRASE_FLAGS})
    asked = Asked(
        options.as_options(),
        Glossary.read(flags["glossary"]) if flags["glossary"] else None,
        flags["num_translations_per_input"],
        jsonl=flags["jsonl"] or flags["detailed"],
        detailed=flags["detailed"],
        scores=bool(flags["score_file"]),
        own_options=bool(flags["options_file"] or flags["options_column"]),
    )
    if flags["column"] and (asked.count or 1) > 1 and not asked.jsonl:
        raise OptionError(
            "--column adds one translation. Drop --num_translations_per_input, or use JSON Lines "
            "and --jsonl."
        )
    return asked


def _columns(flags: Mapping[str, Any]) -> ColumnNames | None:
    if flags["column"] is None:
        return None
    output = flags["output_column"] or "translation"
    return ColumnNames(flags["column"], output, flags["options_column"])


def _open(export: str, files: JobFiles, flags: Mapping[str, Any]) -> Translator:
    patience = {name: flags[name] for name in ("timeout", "retries") if flags[name] is not None}
    if re.match(r"\w+://", export):
        if flags["threads"] is not None:
            raise OptionError("a server chooses its own threads. Drop --threads.")
        return nmt_export.connect(export, **patience)
    for name in patience:
        raise OptionError(f"--{name} is for a server's URL. Drop it.")
    version_dir = find_version(export)
    refuse_overwriting(files.output, version_dir.rglob("*"))
    import_engine_quietly(version_dir)
    return nmt_export.load(version_dir, flags["threads"])

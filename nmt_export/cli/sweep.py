"""`python -m nmt_export sweep`"""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import click

import nmt_export

from ..errors import listing
from ..exports.flags import FormatFlags
from ..options import Decoding
from ..reader.flags import ReadFlags
from ..runtime.quality_flags import QualityFlags
from ..sweeping.flags import NOT_FOR_SWEEPS, SweepFlags
from ..text.flags import TextFlags
from .flags import CommaList, declared

if TYPE_CHECKING:
    from ..sweeping.results import SweepResult


@click.command()
@click.argument("runs_dir")
@click.option("--export_path", metavar="BASE", required=True, help="Writes BASE/<name>/<version>.")
@click.option(
    "--ckpt", type=CommaList(str), help="Steps, folders such as best_bleu, latest, or all."
)
@click.option(
    "--average_last", type=CommaList(int), help="How many checkpoints to average; 1 is no average."
)
@declared(SweepFlags)
@declared(QualityFlags)
@declared(Decoding, as_lists=True)
@declared(FormatFlags, as_lists=True)
@declared(TextFlags)
@declared(ReadFlags, without=(*NOT_FOR_SWEEPS, "ckpt", "average_last"))
def sweep(runs_dir: str, export_path: str, **flags: Any) -> None:
    """Export many runs with many flags, and say which to ship.

    Every run below RUNS_DIR is exported with every combination of flags. Checkpoints, decoding
    options and formats take comma lists, as in --beam_width=2,5 or
    --shortlist_prefix=none,data/train.
    """
    from ..sweeping import tables

    result = nmt_export.sweep(runs_dir, export_path, **flags)
    if result.variants:
        click.echo(tables.as_text(result))
    if not flags["dry_run"]:
        _show_outcome(result)
    if result.failures:
        reasons = "".join(
            f"\n\n{tables.printable(listing(names))}: {reason}"
            for reason, names in result.failures_by_reason().items()
        )
        raise click.ClickException(f"{len(result.failures)} failed.{reasons}")


def _show_outcome(result: SweepResult) -> None:
    from ..sweeping import configs, reports

    if result.scoring:
        click.echo(f"\nBLEU signature: {result.scoring.bleu_signature}")
    elif result.variants:
        click.echo("\nTo rank them, add a dev set: --inference_input_file, --inference_ref_file.")
    click.echo(f"\nResults: {result.base / reports.PAGE_FILE}, .csv and .json")
    for label, command in configs.serving_all(result).items():
        click.echo(f"{label}: {command}")
    if result.advice:
        advice = f"Ship {result.advice.name}. {result.advice.reason}"
        click.echo(
            "\n" + textwrap.fill(advice, 100, break_long_words=False, break_on_hyphens=False)
        )
    for label, command in configs.serving_the_winner(result).items():
        click.echo(f"{label}: {command}")

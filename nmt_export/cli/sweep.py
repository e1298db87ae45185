"""`python -m nmt_export sweep`"""

from __future__ import annotations

import shlex
from typing import Any

import click

import nmt_export

from .flags import CommaList, decoding_lists, reading_flags


@click.command()
@click.argument("runs_dir")
@click.option("--export_path", metavar="BASE", required=True, help="Writes BASE/<name>/<version>.")
@click.option("--sweep_file", help="A JSON object of flags and their lists of values.")
@click.option("--ckpt", type=CommaList(str), help="Steps, folders such as best_bleu, or latest.")
@decoding_lists
@reading_flags
@click.option("--inference_input_file", help="A dev source, to rank the exports on.")
@click.option("--inference_ref_file", help="Its reference.")
@click.option("--jobs", type=int, help="Runs exported at once. Default: one a core, at most 4.")
@click.option("--dry_run", is_flag=True, help="Say what would be done, and write nothing.")
def sweep(runs_dir: str, export_path: str, **flags: Any) -> None:
    """Export every run below RUNS_DIR with every combination of options, and rank them."""
    from ..sweeping.reports import text_table

    result = nmt_export.sweep(runs_dir, export_path, **flags)
    if result.variants:
        click.echo(text_table(result))
    if result.variants and not flags["dry_run"]:
        best = result.variants[0]
        click.echo(f"\nResults: {result.base / 'results.html'}, .csv and .json")
        if result.ranked:
            base = shlex.quote(str(result.base / best.name))
            click.echo(
                f"Serve the winner: python -m nmt_export serve {base} --model_name={best.name}"
            )
        config = shlex.quote(str(result.base / "models.config"))
        click.echo(f"Serve them all: python -m nmt_export serve --model_config_file={config}")
    if result.failures:
        reasons = "".join(f"\n\n{name}: {reason}" for name, reason in result.failures.items())
        raise click.ClickException(f"{len(result.failures)} failed.{reasons}")

"""`python -m nmt_export MODEL_DIR`"""

from __future__ import annotations

import contextlib
import os
import shlex
from pathlib import Path
from typing import Any

import click

import nmt_export

from ..backends.quiet import import_tensorflow_quietly
from ..exports import serving_advice
from ..exports.flags import FormatFlags
from ..exports.manifest import Manifest
from ..flags import flags_of
from ..reader.flags import ReadFlags
from ..text.flags import TextFlags
from .flags import CKPT_HELP, declared, decoding_flags, section
from .inspect import echo_fields, export_fields

_FORK_FLAG = flags_of(ReadFlags)["fork_flag"]


@click.command()
@click.argument("model_dir", required=False)
@click.option(
    "--export_path", metavar="BASE", help="Writes BASE/<version>. Default: MODEL_DIR/export."
)
@click.option("--ckpt", help=CKPT_HELP)
@decoding_flags
@section("Decoding")
@click.option(
    "--num_translations_per_input", type=int, help="Check that there are this many beams."
)
@declared(FormatFlags)
@declared(TextFlags)
@section("Versions")
@click.option("--version_number", type=int, help="Default: the next one.")
@click.option(
    "--on_conflict",
    type=click.Choice(["fail", "bump", "replace"]),
    help="If that number is taken. Default: fail.",
)
@click.option(
    "--keep_versions", type=int, help="Then delete all but this many of the newest exports."
)
@declared(ReadFlags, without=("ckpt", "fork_flag"))
@section("A fork that changed the model")
@click.option("--model_creator", metavar="MODULE:CLASS", help="Build its own class or function.")
@click.option("--fork_flag", multiple=True, metavar=_FORK_FLAG.metavar, help=_FORK_FLAG.help)
def export(model_dir: str | None, export_path: str | None, **flags: Any) -> None:
    """Export a training directory (the default command)."""
    import_tensorflow_quietly()
    # A fork's classes print as they build.
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        version_dir = nmt_export.export(model_dir, export_path, **flags)
    manifest = Manifest.read(Path(version_dir))
    echo_fields(
        {
            **export_fields(manifest),
            "Exported to": version_dir,
            "Try it": f'python -m nmt_export translate {shlex.quote(version_dir)} "a sentence"',
            **serving_advice.for_base(Path(version_dir).parent, manifest.format),
        }
    )

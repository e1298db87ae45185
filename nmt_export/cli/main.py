"""The command group, and how errors and notes reach the terminal."""

from __future__ import annotations

import errno
import importlib
import io
import logging
import sys
from typing import Any

import click

from ..errors import NmtExportError
from ..version import __version__
from .flags import Command

COMMANDS = ("export", "translate", "inspect", "sweep", "serve")


def command_named(name: str) -> Command:
    """Imported only when it is needed, so that each command starts quickly."""
    plain = getattr(importlib.import_module(f".{name}", __package__), name)
    return Command(
        name, callback=plain.callback, params=plain.params, help=plain.help, epilog=plain.epilog
    )


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return command_named(cmd_name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*COMMANDS, "--help", "-h", "--version"):
            args = ["export", *args]
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        command_named("export").format_options(ctx, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NmtExportError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # click ends quietly
                raise
            cause = (
                f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
            )
            raise click.ClickException(
                f"{cause}. Check the path, its permissions and the disk."
            ) from error


@click.group(
    cls=Commands,
    subcommand_metavar="MODEL_DIR | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="nmt_export")
def main() -> None:
    """Export a tensorflow/nmt checkpoint, as a SavedModel or ONNX, with the trainer's exact beams.

    Without a command, MODEL_DIR is exported with the options below.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    log = logging.getLogger("nmt_export")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)

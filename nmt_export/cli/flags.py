"""Flags that several commands share. Their values are checked by the library, not here."""

from __future__ import annotations

from typing import Any, Callable, Iterable

import click

from ..flags import Flag, flags_of
from ..options import Decoding
from ..reader.flags import ReadFlags

CKPT_HELP = flags_of(ReadFlags)["ckpt"].help


class CommaList(click.ParamType):
    def __init__(self, item: Any) -> None:
        self._item = click.types.convert_type(item)
        self.name = f"{self._item.name},..."

    def convert(self, value: Any, param: Any, ctx: Any) -> list[Any]:
        return [self._item.convert(part.strip(), param, ctx) for part in value.split(",")]


def declared(
    record: Any, without: Iterable[str] = (), as_lists: bool = False
) -> Callable[[Any], Any]:
    """A decorator that gives a command the flags of a record."""

    def decorate(command: Any) -> Any:
        for name, flag in reversed(list(flags_of(record).items())):
            if name not in without:
                command = _option(name, flag, as_lists)(command)
        return command

    return decorate


def _option(name: str, flag: Flag, as_list: bool) -> Any:
    if flag.kind is bool:
        return click.option(f"--{name}/--no_{name}", default=None, help=flag.help)
    kind = click.Choice(flag.choices) if flag.choices else flag.kind
    return click.option(
        f"--{name}",
        type=CommaList(kind) if as_list else kind,
        multiple=flag.repeats,
        metavar=flag.metavar,
        help=flag.help,
    )


reading_flags = declared(ReadFlags, without=("out_dir", "ckpt"))
decoding_flags = declared(Decoding)
decoding_lists = declared(Decoding, as_lists=True)

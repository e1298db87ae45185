"""How commands declare and show flags. Their values are checked by the library, not here."""

from __future__ import annotations

from typing import Any, Callable, Iterable

import click

from ..flags import Flag, flags_of
from ..options import SAMPLING_FLAGS, Decoding
from ..reader.flags import ReadFlags

CKPT_HELP = flags_of(ReadFlags)["ckpt"].help

_RECORD_SECTIONS = {
    "Decoding": "Decoding",
    "Phrases": "Words to use or avoid",
    "FormatFlags": "Format and speed",
    "TextFlags": "Ordinary text",
    "ReadFlags": "Reading the run",
}
_FIRST_SECTION = "Options"
# Those that most people need come first, whichever record declares them.
_COMMON = ("format", "quantization", "raw_text", "beam_width", "spm_model", "bpe_codes")
_FLAG_SECTIONS = {
    **dict.fromkeys(_COMMON, _FIRST_SECTION),
    **dict.fromkeys(SAMPLING_FLAGS, "Sampling"),
    **dict.fromkeys(("average_last", "average_steps", "ensemble"), "Several checkpoints"),
}


class Command(click.Command):
    """Shows its flags in sections, and refuses one that is given twice."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for param in given:
            if given.count(param) > 1 and not param.multiple:
                names = " or ".join(param.opts + param.secondary_opts)
                advice = "with commas between its values" if _takes_list(param) else "only"
                raise click.UsageError(f"{names} is given twice. Give it once {advice}.", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {_FIRST_SECTION: []}
        for param in self.get_params(ctx):
            row = param.get_help_record(ctx) if isinstance(param, click.Option) else None
            if row:
                sections.setdefault(getattr(param, "section", _FIRST_SECTION), []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def _takes_list(param: click.Parameter) -> bool:
    return isinstance(param.type, CommaList)


def section(title: str) -> Callable[[Any], Any]:
    """A decorator that heads, in --help, the flags below it that have no heading yet."""

    def decorate(command: Any) -> Any:
        for param in command.__click_params__:
            vars(param).setdefault("section", title)
        return command

    return decorate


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
                title = _FLAG_SECTIONS.get(name) or _RECORD_SECTIONS.get(record.__name__)
                if title:
                    command.__click_params__[-1].section = title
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

"""A flag is declared once, as a dataclass field. Checks, the command line and sweeps read that."""

from __future__ import annotations

import dataclasses
import difflib
import math
import numbers
from dataclasses import dataclass
from typing import Any, Iterable, Mapping, Sequence, TypeVar

from .errors import OptionError

Record = TypeVar("Record")


@dataclass(frozen=True)
class Flag:
    kind: type  # str, int, float or bool
    help: str
    limits: tuple[float, float] | None = None
    choices: Sequence[str] = ()
    label: str = ""  # stands before its value in the name of a sweep's export
    repeats: bool = False  # may be given several times; a list in Python
    metavar: str | None = None

    def checked(self, name: str, value: Any) -> Any:
        """The value as the record holds it."""
        if not self.repeats:
            return self._checked_one(name, value)
        values = value if isinstance(value, (list, tuple)) else [value]
        return tuple(self._checked_one(name, each) for each in values)

    def _checked_one(self, name: str, value: Any) -> Any:
        if self.choices and value not in self.choices:
            choices = ", ".join(choice or "''" for choice in self.choices)
            raise OptionError(f"--{name} is {value!r}; choose from {choices}.")
        if self.kind is bool and value not in (True, False):
            raise OptionError(f"{name} is {value!r}; pass True or False.")
        if self.kind in (int, float):
            low, high = self.limits or (-math.inf, math.inf)
            typed = isinstance(value, numbers.Integral if self.kind is int else numbers.Real)
            if not (typed and math.isfinite(value) and low <= value <= high):
                kind = "a whole number" if self.kind is int else "a number"
                end = "on" if high == math.inf else f"to {high:.12g}"
                raise OptionError(f"--{name} is {value!r}; pass {kind} from {low:.12g} {end}.")
        return self.kind(value)


def flag(kind: type, help: str, default: Any = None, **details: Any) -> Any:
    """A dataclass field that is a flag. `details` are the other fields of `Flag`."""
    declared = Flag(kind, help, **details)
    return dataclasses.field(
        default=() if declared.repeats else default, metadata={"flag": declared}
    )


def flags_of(record: Any) -> dict[str, Flag]:
    fields = dataclasses.fields(record)
    return {field.name: field.metadata["flag"] for field in fields if "flag" in field.metadata}


def given_flags(record: Any, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `flags` that the record declares, checked. A value of None is not given."""
    return {
        name: declared.checked(name, flags[name])
        for name, declared in flags_of(record).items()
        if flags.get(name) is not None
    }


def pick(record: type[Record], flags: Mapping[str, Any]) -> Record:
    return record(**given_flags(record, flags))


def reject_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    choices = sorted(known)
    for name in names:
        if name not in choices:
            close = difflib.get_close_matches(str(name), choices, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Options: {', '.join(choices)}."
            raise OptionError(f"there is no option {name!r}. {hint}")

"""Which versions of which models to serve."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Mapping, Sequence

from ..errors import OptionError
from ..exports import repository


@dataclass(frozen=True)
class ModelConfig:
    name: str
    base: Path
    newest: int | None = 1  # how many versions; None is all
    only: frozenset[int] | None = None
    labels: Mapping[str, int] = field(default_factory=dict)


def single(name: str, export: str) -> ModelConfig:
    """A base, whose newest version is served, or one version directory."""
    check_names([name])
    path = Path(export).expanduser().absolute()
    if not repository.is_export(path):
        repository.find_version(export)  # raises, and knows the usual mistakes
    if not repository.format_of(path):
        return ModelConfig(name, path)
    if not path.name.isdecimal():
        raise OptionError(f"{export} has no version number. Move it to BASE/1 and serve BASE.")
    return ModelConfig(name, path.parent, only=frozenset([int(path.name)]))


def check_names(names: Sequence[str]) -> None:
    well_formed = all(name and not set(name) & set("/:") for name in names)
    if not names or not well_formed or len(set(names)) < len(names):
        raise OptionError(f"models need distinct names without / or :, but the names are {names}.")

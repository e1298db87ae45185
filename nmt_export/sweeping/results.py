"""The outcome of a sweep, and results.json, which stores it."""

from __future__ import annotations

import dataclasses
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable

from ..errors import LoadError
from ..exports.flags import SAVED_MODEL
from .settings import describes_the_model

FORMAT_VERSION = 2  # a field that format 1 lacks has a default
JSON_FILE = "results.json"


@dataclass
class Variant:
    """One run, exported with one combination of flags."""

    name: str
    run: str
    state: str  # exported, up to date or (in a dry run) to export
    version_dir: Path | None
    settings: dict[str, Any]  # its checkpoint, format and options, then its run's hparams
    bleu: float | None = None
    chrf: float | None = None
    sentences_per_second: float | None = None  # in its fastest turn
    tied_with_best: bool | None = None  # a paired bootstrap cannot tell its BLEU from the best
    on_frontier: bool | None = None  # clearly faster than each better variant on the frontier
    speeds: list[float] = field(default_factory=list)  # sentences a second, in each turn
    size_mb: float | None = None
    members: list[str] = field(default_factory=list)  # of an ensemble

    @property
    def format(self) -> str:
        return self.settings.get("format", SAVED_MODEL)


@dataclass(frozen=True)
class Advice:
    name: str  # of the variant to ship
    reason: str


@dataclass(frozen=True)
class Scoring:
    source_file: str
    reference_file: str
    lines: int
    bleu_signature: str


@dataclass(frozen=True)
class Example:
    """A dev sentence that the best variants translate differently."""

    line: int
    source: str
    reference: str
    outputs: dict[str, str]  # by variant, with the one to ship first


@dataclass
class SweepResult:
    base: Path
    variants: list[Variant] = field(default_factory=list)  # best BLEU first, if ranked
    failures: dict[str, str] = field(default_factory=dict)  # reasons, by run or variant
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # the notes that bear on the figures
    date: str = ""
    scoring: Scoring | None = None
    advice: Advice | None = None
    examples: list[Example] = field(default_factory=list)
    files: dict[str, list[str]] = field(default_factory=dict)  # digests of what it wrote, by name
    format_version: int = FORMAT_VERSION

    @property
    def ranked(self) -> bool:
        return any(variant.bleu is not None for variant in self.variants)

    @property
    def winner(self) -> Variant | None:
        """The variant to ship. In format 1 that was the first."""
        if self.advice:
            return next(variant for variant in self.variants if variant.name == self.advice.name)
        return self.variants[0] if self.ranked else None

    def differing_settings(self) -> list[str]:
        keys = dict.fromkeys(key for variant in self.variants for key in variant.settings)
        return [key for key in keys if describes_the_model(key) and differs(key, self.variants)]

    def failures_by_reason(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, reason in self.failures.items():
            names.setdefault(reason, []).append(name)
        return names

    def as_json(self) -> str:
        stored = dataclasses.asdict(self)
        del stored["base"]
        for fields, variant in zip(stored["variants"], self.variants):
            if variant.version_dir:
                fields["version_dir"] = variant.version_dir.relative_to(self.base).as_posix()
        heading = {
            "format_version": FORMAT_VERSION,
            "differing_settings": self.differing_settings(),
        }
        return json.dumps({**heading, **stored}, indent=2) + "\n"

    @classmethod
    def read(cls, export_path: str | os.PathLike[str]) -> SweepResult:
        base = Path(os.path.abspath(os.path.expanduser(export_path)))
        try:
            stored = json.loads((base / JSON_FILE).read_bytes())
            del stored["differing_settings"]
            if stored["format_version"] > FORMAT_VERSION:
                raise LoadError(
                    f"{base / JSON_FILE} has format version {stored['format_version']}, and this "
                    f"nmt_export reads up to {FORMAT_VERSION}. Upgrade nmt_export."
                )
            scoring, advice = stored.pop("scoring", None), stored.pop("advice", None)
            return cls(
                base,
                [
                    Variant(**{**fields, "version_dir": base / fields["version_dir"]})
                    for fields in stored.pop("variants")
                ],
                scoring=Scoring(**scoring) if scoring else None,
                advice=Advice(**advice) if advice else None,
                examples=[Example(**fields) for fields in stored.pop("examples", [])],
                **stored,
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise LoadError(
                f"{base} has no {JSON_FILE} that a sweep wrote. Pass a sweep's --export_path."
            ) from error


def differs(key: str, variants: Iterable[Variant]) -> bool:
    """A key that an older trainer did not have, or wrote as null, is "off" all the same."""
    values = (v.settings.get(key) for v in variants if key in v.settings or not v.members)
    return len({_comparable(value) for value in values}) > 1


def _comparable(value: Any) -> Any:
    return json.dumps(value) if value and isinstance(value, (list, dict)) else value or None

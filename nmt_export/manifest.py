"""The record of how an export was made, kept in its assets.extra. It holds no absolute path."""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import LoadError
from .options import Decoding

FORMAT_VERSION = 1
FILE = Path("assets.extra", "nmt_export.json")


@dataclass(frozen=True)
class Manifest:
    options: Decoding
    model: dict[str, Any]  # architecture, languages, vocabulary sizes and subwords
    origin: dict[str, Any]  # training directory's name, checkpoint and software versions
    signatures: dict[str, Any]  # by name: its inputs and outputs

    @property
    def options_are_fixed(self) -> bool:
        """A fork's own search takes no options after export."""
        return bool(self.model["model_creator"])

    def input_form(self) -> str:
        subwords = self.model["subword_option"]
        if self.model["embedded_subwords"] == "spm":
            return "raw text"
        if subwords and not self.model["embedded_subwords"]:
            flag = "--spm_model" if subwords == "spm" else "--bpe_codes"
            return f"text segmented ({subwords}) as in training; export with {flag} to embed that"
        return "text tokenized as in training"

    def as_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}

    def write(self, version_dir: Path) -> None:
        (version_dir / FILE).write_text(json.dumps(self.as_json(), indent=2) + "\n", "utf-8")

    @classmethod
    def read(cls, version_dir: Path) -> Manifest:
        try:
            stored = json.loads((version_dir / FILE).read_text("utf-8-sig"))
            if stored["format_version"] > FORMAT_VERSION:
                raise LoadError(
                    f"{version_dir} has format version {stored['format_version']}, and this "
                    f"nmt_export reads up to {FORMAT_VERSION}. Upgrade nmt_export."
                )
            return cls(
                Decoding(**stored["options"]),
                stored["model"],
                stored["origin"],
                stored["signatures"],
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise LoadError(
                f"{version_dir} has no readable {FILE}, so it is not a whole export of nmt_export. "
                "Copy the complete version directory, or export again."
            ) from error

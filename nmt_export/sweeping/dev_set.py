"""The sentences that exports are ranked on, and how they are scored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..errors import OptionError
from ..exports.manifest import Manifest
from ..runtime.quality import OutputForm, tokenizer_for
from ..text.files import read_lines
from ..text.joining import join_subwords


@dataclass(frozen=True)
class DevSet:
    sources: Sequence[str]
    references: Sequence[str]

    @classmethod
    def read(cls, source_file: str, reference_file: str) -> DevSet:
        sources, references = _lines(source_file), _lines(reference_file)
        # A last sentence may have a blank translation, but a file may not simply be shorter.
        length = max(_length(sources), _length(references))
        if not length or min(len(sources), len(references)) < length:
            raise OptionError(
                f"{source_file} has {_length(sources)} lines and {reference_file} has "
                f"{_length(references)}. Pass a source and its reference, line for line."
            )
        return cls(sources[:length], references[:length])

    def tokenizer(self, manifests: Sequence[Manifest]) -> str:
        """One for all exports, or their BLEU could not be compared."""
        forms = [OutputForm.of(manifest) for manifest in manifests]
        form = next((form for form in forms if form.ordinary), forms[0])
        return tokenizer_for(form, [join_subwords(line, None) for line in self.references])


def _lines(path: str) -> list[str]:
    try:
        return list(read_lines(path))
    except OSError as error:
        raise OptionError(f"cannot read {path}: {error.strerror}.") from error


def _length(lines: Sequence[str]) -> int:
    """Without the blank lines at the end."""
    return max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)

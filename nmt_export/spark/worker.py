"""What runs in Spark's Python workers."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..errors import OptionError
from ..exports import contract
from ..runtime.corpus.lines import json_object
from ..runtime.glossary import Glossary
from ..runtime.local import LocalTranslator, TooLarge
from ..runtime.results import Translation
from ..runtime.steering import Steering

_FIELDS = {"text": "string", "beams": "array<string>", "scores": "array<float>", "status": "string"}
_DETAILS = {
    "source_tokens": "array<string>",
    "tokens": "array<array<string>>",
    "token_log_probs": "array<array<float>>",
    "attention": "array<array<array<float>>>",
}


@dataclass(frozen=True)
class Task:
    archive: str  # the export's name among Spark's files
    call: Steering
    glossary: Glossary | None
    detailed: bool
    best_only: bool
    threads: int | None

    @property
    def _fields(self) -> Mapping[str, str]:
        return {**_FIELDS, **_DETAILS} if self.detailed else _FIELDS

    @property
    def schema(self) -> str:
        return ", ".join(f"{name} {kind}" for name, kind in self._fields.items())

    def translate(self, sentences: Any, options: Any = None) -> Any:
        """From pandas Series of bytes to a DataFrame of the schema's fields."""
        import pandas
        from pyspark import TaskContext

        # Each core already has a worker of its own, so more threads would only fight over them.
        translator = loaded(self.archive, self.threads or TaskContext.get().cpus())
        texts = {row: bytes(text) for row, text in sentences.dropna().items()}
        results: dict[int, Translation] = {}
        own = {}
        for row, text in options.dropna().items() if options is not None else ():
            try:
                own[row] = self._own_options(translator, bytes(text).decode())
            except (OptionError, UnicodeDecodeError):
                if texts.pop(row, None) is not None:
                    results[row] = Translation(status=contract.BAD_OPTIONS)
        found = self._translated(translator, list(texts.values()), [own.get(row) for row in texts])
        results.update(zip(texts, found))
        rows = [self._row(results.get(row)) for row in sentences.index]
        return pandas.DataFrame(rows, columns=list(self._fields), dtype=object)

    def _own_options(self, translator: LocalTranslator, text: str) -> Mapping[str, Any]:
        options = json_object("a row", text) if text.strip() else {}
        translator.checked(self.call, Steering.of(options), self.glossary)
        return options

    def _translated(
        self, translator: LocalTranslator, texts: Sequence[bytes], own: Sequence[Any]
    ) -> list[Translation]:
        try:
            return translator.translate(
                texts,
                detailed=self.detailed,
                best_only=self.best_only,
                options=own,
                glossary=self.glossary,
                **self.call.as_options(),
            )
        except TooLarge:  # raised before any work, so finding the row by halves costs little
            if len(texts) == 1:
                return [Translation(status=contract.TOO_LONG)]
            half = len(texts) // 2
            first = self._translated(translator, texts[:half], own[:half])
            return first + self._translated(translator, texts[half:], own[half:])

    def _row(self, found: Translation | None) -> tuple[Any, ...]:
        if found is None:
            return (None,) * len(self._fields)
        beams, scores = [beam.text for beam in found], [beam.score for beam in found]
        row = (beams[0] if beams else "", beams, scores, found.status)
        if not self.detailed:
            return row
        return (
            *row,
            found.source_tokens,
            [beam.tokens for beam in found],
            [beam.token_log_probs for beam in found],
            [beam.attention for beam in found],
        )


@functools.lru_cache(maxsize=2)
def loaded(archive: str, threads: int) -> LocalTranslator:
    """Spark keeps its Python workers between tasks, so each loads the model once."""
    from pyspark import SparkFiles

    return LocalTranslator(SparkFiles.get(archive), threads)

"""How ordinary text becomes what a model was trained on, and back: plain data for any engine."""

from __future__ import annotations

import dataclasses
import functools
import json
from dataclasses import dataclass
from typing import Any, Iterable, Mapping, Sequence, Union


@dataclass(frozen=True)
class Rule:
    """Replace every match. See patterns.py for the syntax that is allowed."""

    pattern: str
    replacement: str

    def on_each(self, texts: Iterable[str]) -> Iterable[str]:
        return map(functools.partial(compiled(self.pattern).sub, self.replacement), texts)


@dataclass(frozen=True)
class Table:
    """Replace each word that it lists. Words come out between single spaces."""

    words: Mapping[str, str]

    def on_each(self, texts: Iterable[str]) -> Iterable[str]:
        split = (list(filter(None, text.split(" "))) for text in texts)
        return (" ".join(map(self.words.get, words, words)) for words in split)


Steps = Sequence[Union[Rule, Table]]


def all_rewritten(texts: Iterable[str], steps: Steps) -> list[str]:
    for step in steps:
        texts = list(step.on_each(texts))
    return list(texts)


@dataclass(frozen=True)
class Preparation:
    """One language's ordinary text to words as in training, which spaces separate."""

    tokenize: Steps = ()  # keeps the writer's case, so that its words can be copied
    case: Steps = ()  # changes letters only, so the words stay in line with those

    def __bool__(self) -> bool:
        return bool(self.tokenize or self.case)


@dataclass(frozen=True)
class Splitting:
    """Cuts a row into gap, sentence, gap, ..., sentence, gap, and ends each part with CUT."""

    lines: Steps
    with_capitals: Steps  # for a row that has any
    without_capitals: Steps
    sentences: Steps
    gaps: Steps  # what is kept of a gap: its line breaks, or nothing
    separator: str  # between translated sentences that share a line


@dataclass(frozen=True)
class Recipe:
    source: Preparation
    target: Preparation  # for translations to score, and phrases
    splitting: Splitting
    detokenize: Steps  # a translation's words to ordinary text
    # Hides the tokens that tokenizing would spoil if it were done a second time.
    hide_tokenized: Steps
    src_lang: str = ""
    tgt_lang: str = ""
    description: str = ""  # empty if ordinary text is what the model was trained on
    fault: str = ""  # why the model's tokens cannot be made

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, stored: str) -> Recipe:
        fields = json.loads(stored)
        parts = {"source": Preparation, "target": Preparation, "splitting": Splitting}
        records = {name: kind(**_with_steps(fields[name])) for name, kind in parts.items()}
        return cls(**{**_with_steps(fields), **records})


def _with_steps(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A record's stored fields, in which every list is one of steps."""
    return {
        name: tuple(map(_step, value)) if isinstance(value, list) else value
        for name, value in fields.items()
    }


def _step(fields: Mapping[str, Any]) -> Rule | Table:
    return Table(**fields) if "words" in fields else Rule(**fields)


@functools.lru_cache(maxsize=1024)
def compiled(pattern: str) -> Any:
    import regex  # a SavedModel runs without it

    return regex.compile(pattern)

"""A training corpus as a model's ids, a block at a time."""

from __future__ import annotations

import collections
import itertools
import os
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator, Sequence

import numpy as np
from tqdm import tqdm

from ..errors import OptionError, listing
from .files import read_lines
from .segmenters import library_segmenter
from .subwords import SPACE_MARK, Subwords
from .vocabularies import UNKNOWN_ID, Text

MAX_TOKENS = 250  # a longer line is passed over: it costs its length squared, and aligns badly
SAMPLE_LINES = 2000  # spread over a file, to judge its form by
MOST_UNKNOWN = 0.4  # of its tokens
MOST_MISSHAPEN = 0.05  # of its tokens: unknown only for their case, punctuation or subword marks


@dataclass(frozen=True)
class Sentences:
    ids: np.ndarray  # [tokens], one sentence after another
    lengths: np.ndarray  # [sentences]

    @classmethod
    def of(cls, sentences: Sequence[Sequence[int]]) -> Sentences:
        ids = np.fromiter(itertools.chain.from_iterable(sentences), np.int64)
        return cls(ids, np.array([len(sentence) for sentence in sentences], np.int64))


def corpus_files(prefix: str, languages: Sequence[str]) -> list[Path]:
    """PREFIX.LANGUAGE for each language, or else its gzipped twin."""
    files = []
    for language in languages:
        plain = f"{os.path.expanduser(prefix)}.{language}"
        present = [name for name in (plain, f"{plain}.gz") if os.path.isfile(name)]
        if not present:
            raise OptionError(
                f"there is no {plain} or {plain}.gz. Pass the training corpus's path, without the "
                "language, as --shortlist_prefix."
            )
        files.append(Path(present[0]))
    return files


def read_blocks(
    files: Sequence[Path], text: Text, subwords: Subwords | None, word_pairs: int
) -> Iterator[tuple[Sentences, Sentences]]:
    """Sources and their targets. A block has about `word_pairs` pairs of a token from each."""
    source = _Side(files[0], text.source_vocabulary, text, subwords)
    target = _Side(files[1], text.target_vocabulary, text, subwords)
    if source.lines != target.lines:
        raise OptionError(
            f"{files[0]} has {source.lines:,} lines and {files[1]} has {target.lines:,}. "
            "--shortlist_prefix needs sentences and their translations, line for line."
        )
    pairs = tqdm(
        zip(source, target), "learning a shortlist", source.lines, False, unit="line", disable=None
    )
    sources, targets, size = [], [], 0
    with pairs:
        for source_ids, target_ids in pairs:
            if 0 < len(source_ids) <= MAX_TOKENS and 0 < len(target_ids) <= MAX_TOKENS:
                sources.append(source_ids)
                targets.append(target_ids)
                size += len(source_ids) * len(target_ids)
            if size >= word_pairs:
                yield Sentences.of(sources), Sentences.of(targets)
                sources, targets, size = [], [], 0
    if sources:
        yield Sentences.of(sources), Sentences.of(targets)


class _Side:
    """One language's file. It is read once here, so that a wrong one is refused at the start."""

    def __init__(
        self, path: Path, vocabulary: Sequence[str], text: Text, subwords: Subwords | None
    ) -> None:
        self._path, self._delimiter = path, text.bpe_delimiter
        self._ids = {token: index for index, token in enumerate(vocabulary)}
        self.lines, sample = _survey(path)
        self._segment: Callable[[str], str] = str
        tokens = " ".join(sample).split()
        has_pieces = sum(map(self._is_piece, vocabulary)) > len(vocabulary) / 10
        if has_pieces and tokens and not any(map(self._is_piece, tokens)):
            if not (subwords and subwords.covers(vocabulary, self._delimiter)):
                raise OptionError(
                    f"{path} is not segmented, but the model's vocabulary is made of subwords. "
                    "Pass the segmented corpus that it was trained on as --shortlist_prefix."
                )
            content = subwords.file_content()
            self._segment = library_segmenter(subwords.option, content, self._delimiter)
        self._check(" ".join(map(self._segment, sample)).split())

    def __iter__(self) -> Iterator[list[int]]:
        find = self._ids.get
        for line in itertools.islice(read_lines(self._path), self.lines):
            yield [find(token, UNKNOWN_ID) for token in self._segment(line).split()]

    def _is_piece(self, token: str) -> bool:
        return token.endswith(self._delimiter) or token.startswith(SPACE_MARK)

    def _check(self, tokens: Sequence[str]) -> None:
        unknown = [token for token in tokens if token not in self._ids]
        untokenized = [t for t in unknown if t.lower().strip(string.punctuation) in self._ids]
        pieces = [token for token in unknown if self._is_piece(token)]
        findings = (
            (pieces, MOST_MISSHAPEN, "is not segmented as the model's text is"),
            (unknown, MOST_UNKNOWN, "is not in the model's vocabulary, or not in its language"),
            (untokenized, MOST_MISSHAPEN, "is not tokenized or cased as the model's text is"),
        )
        for evidence, most, cause in findings:
            if len(evidence) > most * len(tokens):
                examples = [token for token, _ in collections.Counter(evidence).most_common(4)]
                raise OptionError(
                    f"{self._path} {cause}: {len(unknown) / len(tokens):.0%} of its tokens are "
                    f"unknown, such as {listing(f'{token!r:.30}' for token in examples)}. Pass the "
                    "corpus that the model was trained on, in that form, as --shortlist_prefix."
                )


def _survey(path: Path) -> tuple[int, list[str]]:
    """How many lines there are before any blank ones at the end, and an even sample of them."""
    lines, stride = 0, 1
    sample: list[str] = []
    try:
        for index, line in enumerate(read_lines(path)):
            if line.strip():
                lines = index + 1
            if index % stride == 0:
                sample.append(line[:1000])
            if len(sample) == 2 * SAMPLE_LINES:
                sample, stride = sample[::2], 2 * stride
    except OSError as error:
        raise OptionError(f"cannot read {path}: {error.strerror}.") from error
    return lines, sample

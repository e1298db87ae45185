"""Learn which target words a sentence may need, from a parallel corpus.

The word alignment is IBM model 1 with fast_align's preference for the diagonal (Dyer, Chahuneau
and Smith, 2013). It takes one pass: each block of the corpus is aligned with the help of the counts
so far, and is then added to them.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Sequence

import numpy as np

from ..errors import OptionError
from ..text.parallel_corpus import MAX_TOKENS, Sentences, corpus_files, read_blocks
from ..text.subwords import Subwords
from ..text.vocabularies import UNKNOWN_ID, Text

FREQUENT_WORDS = 300  # target words that every sentence may use
WORDS_PER_SOURCE = 30  # at most
MIN_PROBABILITY = 0.002  # that a source word is translated as a target word on its list
RARITY = 50.0  # added to a source word's count, so that one sighting proves little

BLOCK_WORD_PAIRS = 2_000_000
MAX_LEXICON_ENTRIES = 3_000_000  # with the block's size, this bounds the memory
ITERATIONS = 2  # of expectation-maximisation, for each block
DIAGONAL_TENSION = 4.0
MIN_COUNT = 0.01  # a block's alignments that add up to less are forgotten

# A sweep asks again for each checkpoint and format, and a large corpus takes minutes.
_last_learned: dict[str, Lexicon] = {}


@dataclass(frozen=True)
class Shortlist:
    frequent: np.ndarray  # int32 [n], ascending: ids open to every sentence, with all the symbols
    by_source: np.ndarray  # int32 [source vocabulary, k]: further ids, best first, padded with 0


def learn_shortlist(
    prefix: str, languages: Sequence[str], text: Text, subwords: Subwords | None
) -> Shortlist:
    """From PREFIX.SRC and PREFIX.TGT, with or without .gz."""
    files = corpus_files(prefix, languages)
    stamps = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    vocabularies = [list(text.source_vocabulary), list(text.target_vocabulary)]
    key = hashlib.sha256(json.dumps([stamps, vocabularies]).encode()).hexdigest()
    lexicon = _last_learned.get(key)
    if lexicon is None:
        _last_learned.clear()
        lexicon = Lexicon(len(text.source_vocabulary), len(text.target_vocabulary))
        for sources, targets in read_blocks(files, text, subwords, BLOCK_WORD_PAIRS):
            lexicon.learn(sources, targets)
        _last_learned[key] = lexicon
    if not lexicon.target_counts.any():
        raise OptionError(
            f"{files[0]} and {files[1]} hold no pair of sentences of 1 to {MAX_TOKENS} tokens. "
            "Pass the training corpus, a sentence a line, as --shortlist_prefix."
        )
    return lexicon.shortlist(text)


class Lexicon:
    """How often each source word has been aligned with each target word."""

    def __init__(self, source_size: int, target_size: int) -> None:
        self.source_counts = np.zeros(source_size)
        self.target_counts = np.zeros(target_size)
        self._target_size = target_size
        self._pairs = np.zeros(0, np.int64)  # source id * target_size + target id, ascending
        self._counts = np.zeros(0)

    def learn(self, sources: Sentences, targets: Sentences) -> None:
        self.source_counts += np.bincount(sources.ids, minlength=len(self.source_counts))
        self.target_counts += np.bincount(targets.ids, minlength=self._target_size)
        source_token, target_token, closeness = _links(sources, targets)
        linked = sources.ids[source_token] * self._target_size + targets.ids[target_token]
        pairs, pair_of_link = np.unique(linked, return_inverse=True)
        source_of_pair = pairs // self._target_size

        earlier = self._counts_of(pairs)
        earlier_totals = self._by_source(self._pairs // self._target_size, self._counts)
        counts = _expected(closeness, target_token, pair_of_link)
        for _ in range(ITERATIONS):
            totals = earlier_totals + self._by_source(source_of_pair, counts) + RARITY
            probabilities = (earlier + counts) / totals[source_of_pair]
            counts = _expected(closeness * probabilities[pair_of_link], target_token, pair_of_link)
        self._add(pairs[counts >= MIN_COUNT], counts[counts >= MIN_COUNT])

    def shortlist(self, text: Text) -> Shortlist:
        symbols = [UNKNOWN_ID, text.target_id(text.sos), text.target_id(text.eos)]
        commonest = np.argsort(-self.target_counts, kind="stable")[:FREQUENT_WORDS]
        frequent = np.union1d(commonest, symbols).astype(np.int32)

        # A name or a number may be copied, whether or not the corpus has it.
        pairs, probabilities = _summed(
            [self._pairs, self._spelled_alike(text)], [self._probabilities(), 1.0]
        )
        source, target = np.divmod(pairs, self._target_size)
        wanted = (probabilities >= MIN_PROBABILITY) & ~np.isin(target, frequent)
        order = np.lexsort((-probabilities[wanted], source[wanted]))
        source, target = source[wanted][order], target[wanted][order]
        rank = np.arange(len(source)) - np.searchsorted(source, source)  # within its source word
        listed = rank < WORDS_PER_SOURCE
        by_source = np.zeros((len(self.source_counts), WORDS_PER_SOURCE), np.int32)
        by_source[source[listed], rank[listed]] = target[listed]
        return Shortlist(frequent, by_source)

    def _probabilities(self) -> np.ndarray:
        return self._counts / (self.source_counts[self._pairs // self._target_size] + RARITY)

    def _spelled_alike(self, text: Text) -> np.ndarray:
        target_ids = {token: index for index, token in enumerate(text.target_vocabulary)}
        pairs = [
            index * self._target_size + target_ids[token]
            for index, token in enumerate(text.source_vocabulary)
            if token in target_ids
        ]
        return np.array(pairs, np.int64)

    def _by_source(self, source_ids: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.bincount(source_ids, counts, len(self.source_counts))

    def _counts_of(self, pairs: np.ndarray) -> np.ndarray:
        if not len(self._pairs):
            return np.zeros(len(pairs))
        places = np.minimum(np.searchsorted(self._pairs, pairs), len(self._pairs) - 1)
        return np.where(self._pairs[places] == pairs, self._counts[places], 0.0)

    def _add(self, pairs: np.ndarray, counts: np.ndarray) -> None:
        self._pairs, self._counts = _summed([self._pairs, pairs], [self._counts, counts])
        surplus = len(self._pairs) - MAX_LEXICON_ENTRIES
        if surplus > 0:
            probabilities = self._probabilities()
            kept = probabilities > np.partition(probabilities, surplus)[surplus]
            self._pairs, self._counts = self._pairs[kept], self._counts[kept]


def _links(sources: Sentences, targets: Sentences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every way to link a target token to a token of its source sentence.

    Returns each link's source token and target token, as indices into the block, and a weight
    that falls with the distance between their places in their sentences. All are [links].
    """
    source_starts = np.cumsum(sources.lengths) - sources.lengths
    choices = np.repeat(sources.lengths, targets.lengths)  # [target tokens]
    target_token = np.repeat(np.arange(len(choices)), choices)
    source_token = np.repeat(np.repeat(source_starts, targets.lengths), choices) + _places(choices)
    distance = np.abs(_shares(sources)[source_token] - _shares(targets)[target_token])
    return source_token, target_token, np.exp(-DIAGONAL_TENSION * distance)


def _places(lengths: np.ndarray) -> np.ndarray:
    """[2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _shares(sentences: Sentences) -> np.ndarray:
    """How far along its sentence each token is, from 0 to 1."""
    lengths = sentences.lengths
    return ((_places(lengths) + 0.5) / np.repeat(lengths, lengths)).astype(np.float32)


def _expected(weights: np.ndarray, target_token: np.ndarray, pair: np.ndarray) -> np.ndarray:
    """Each pair's count, when every target token is shared among its links by their weights."""
    return np.bincount(pair, weights / np.bincount(target_token, weights)[target_token])


def _summed(
    keys: Sequence[np.ndarray], values: Sequence[np.ndarray | float]
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys of several arrays, ascending, and the sum of each one's values."""
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    spread = [np.broadcast_to(value, key.shape) for key, value in zip(keys, values)]
    return distinct, np.bincount(places, np.concatenate(spread), len(distinct))

"""Capitals: taking a sentence's first one away, and giving words theirs back."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Callable, Collection, Iterable, Mapping, Sequence

from .conventions import ANY_ESCAPE
from .patterns import CUT, DROP_KEEP, KEEP
from .recipe import Rule, Steps, Table, all_rewritten

MOST_COUNTED = 500_000  # different words held at once while counting
MOST_RECASED = 200_000

_OPENERS = f"(?:[ \"'„“‘«»(\\[¿¡–—-]|{ANY_ESCAPE})*"
_SENTENCE_ENDS = tuple(".!?:")


def lowering_steps() -> Steps:
    """By a table, since TensorFlow's StringLower depends on the locale and, in 1.15, spoils ẞ."""
    return _replacing_letters(r"()([\p{Lu}\p{Lt}])()", _changed_by(str.lower))


def truecasing_steps(words: Sequence[str]) -> Steps:
    """Lower a sentence's first word if the vocabulary, `words`, has it earlier that way."""
    seen: set[str] = set()
    lowered = {}
    for word in words:
        capitalized = word[:1].upper() + word[1:]
        if capitalized != word and capitalized not in seen:
            lowered[KEEP + capitalized] = word
        seen.add(word)
    return (Rule(rf"^({_OPENERS})(\p{{Lu}})", rf"\1{KEEP}\2"), Table(lowered), DROP_KEEP)


def capitalizing_steps(language: str) -> Steps:
    """A capital for each sentence, unless its second letter is one, as in iPhone."""
    capitals = dict(_changed_by(str.title))
    if language in ("tr", "az"):
        capitals["i"] = "İ"
    return _replacing_letters(rf"(^{_OPENERS}| [.!?] )(\p{{Ll}})(\P{{Lu}}|$)", capitals)


@functools.lru_cache(maxsize=None)
def _changed_by(change: Callable[[str], str]) -> Mapping[str, str]:
    letters = map(chr, range(0x20000))  # no later plane has case
    return {letter: change(letter) for letter in letters if change(letter) != letter}


def _replacing_letters(pattern: str, letters: Mapping[str, str]) -> Steps:
    """The letter, the second of three groups, stands as a word while a table is applied."""
    return (
        Rule(pattern, rf"\1{CUT} {KEEP}\2 {CUT}\3"),
        Table({KEEP + letter: replacement for letter, replacement in letters.items()}),
        Rule(f"{CUT} {KEEP}?([^ ]+) {CUT}", r"\1"),
    )


def usual_case(lines: Iterable[str], tokenize: Steps, vocabulary: Collection[str] | None) -> Table:
    """Each word's commonest form inside a sentence, where that has a capital.

    A model of subwords can write any word, and has no `vocabulary` here.
    """
    forms: Counter[str] = Counter()
    counts = _inner_words(lines)
    for (word, count), tokens in zip(counts.items(), all_rewritten(counts, tokenize)):
        for form in {word, *tokens.split()}:  # "St." may keep its stop
            if vocabulary is None or form.lower() in vocabulary:
                forms[form] += count
    usual: dict[str, str] = {}
    for form, _ in forms.most_common():
        usual.setdefault(form.lower(), form)
    recased = [(word, form) for word, form in usual.items() if word != form]
    return Table(dict(recased[:MOST_RECASED]))


def _inner_words(lines: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in lines:
        words = line.split()
        counts.update(
            word for before, word in zip(words, words[1:]) if not before.endswith(_SENTENCE_ENDS)
        )
        if len(counts) > MOST_COUNTED:
            counts = Counter(dict(counts.most_common(MOST_COUNTED // 2)))
    return counts

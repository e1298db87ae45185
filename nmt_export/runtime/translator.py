"""What a loaded export and a served one have in common."""

from __future__ import annotations

import abc
import functools
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar

from ..errors import OptionError
from ..exports import contract
from ..text.limits import MAX_ROW_BYTES
from . import results
from .results import Score, Translation

Self = TypeVar("Self", bound="Translator")

# Outputs are padded to a call's longest row, so a call holds a bounded number of similar rows.
CALL_CHARACTERS = 256 * 1024
DETAILED_CALL_CHARACTERS = 4 * 1024  # attention grows with the square of a row's length


class Translator(abc.ABC):
    call_rows = 1024

    def translate(
        self,
        sentences: Iterable[str | bytes],
        *,
        detailed: bool = False,
        best_only: bool = False,
        **options: Any,
    ) -> list[Translation]:
        """Each sentence's beams, best first.

        Args:
            sentences: one string a sentence, in the form that the export asks for.
            detailed: also return source tokens, each token's log-probability and the attention.
            best_only: return the best beam alone, which is the same beam but found sooner.
            **options: decoding options for this call alone, such as `beam_width=2`,
                `length_penalty_weight=1.0`, `min_length=3` or `replace_unk=True`.
        """
        signature = "detailed" if detailed else contract.DEFAULT_SIGNATURE
        columns = {contract.INPUT: _texts(sentences, "sentences")}
        call = functools.partial(
            self._call, signature, options=self._checked(options), best_only=best_only
        )
        characters = DETAILED_CALL_CHARACTERS if detailed else CALL_CHARACTERS
        return self._in_calls(
            columns, characters, lambda inputs: results.translations(call(inputs))
        )

    def score(
        self,
        sentences: Iterable[str | bytes],
        translations: Iterable[str | Sequence[str]],
        **options: Any,
    ) -> list[Score]:
        """The log-probability of each given translation of the sentence at the same index.

        Translations are all strings, in the form of the sentences, or all lists of target tokens.
        """
        targets: list[Any] = _listed(translations, "translations")
        signature, key = "score", contract.TARGET_TEXT
        if any(isinstance(target, (list, tuple)) for target in targets):
            if not all(isinstance(target, (list, tuple)) for target in targets):
                raise OptionError("translations must be all strings or all lists of tokens.")
            signature, key = "score_tokens", contract.TARGET_TOKENS
            targets = [" ".join(tokens) for tokens in targets]
        columns = {
            contract.INPUT: _texts(sentences, "sentences"),
            key: _texts(targets, "translations"),
        }
        if len(columns[contract.INPUT]) != len(targets):
            raise OptionError(
                f"got {len(columns[contract.INPUT])} sentences and {len(targets)} translations; "
                "pass one translation for each sentence."
            )
        call = functools.partial(
            self._call, signature, options=self._checked(options), best_only=False
        )
        return self._in_calls(columns, CALL_CHARACTERS, lambda inputs: results.scores(call(inputs)))

    def _in_calls(
        self, columns: Mapping[str, list[str]], characters: int, answer_rows: Callable[..., Any]
    ) -> Any:
        sizes = [sum(map(len, row)) for row in zip(*columns.values())]
        answers: list[Any] = [None] * len(sizes)
        for rows in _similar_rows(sizes, self.call_rows, characters):
            inputs = {key: [column[row] for row in rows] for key, column in columns.items()}
            for row, answer in zip(rows, answer_rows(inputs)):
                answers[row] = answer
        return answers

    @abc.abstractmethod
    def _checked(self, options: Mapping[str, Any]) -> Any:
        """Per-call options in the form that `_call` takes."""

    @abc.abstractmethod
    def _call(
        self, signature: str, inputs: Mapping[str, list[str]], options: Any, best_only: bool
    ) -> Mapping[str, Any]:
        """A signature's outputs, as nested lists of str and numbers."""

    @abc.abstractmethod
    def close(self) -> None:
        """Release the model's memory, or the connection."""

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, (str, bytes)) or not isinstance(values, Iterable):
        raise OptionError(f"{name} must be a list, such as [{values!r:.40}].")
    return list(values)


def _texts(values: Any, name: str) -> list[str]:
    texts = []
    for index, value in enumerate(_listed(values, name)):
        if not isinstance(value, (str, bytes)):
            raise OptionError(f"{name}[{index}] is {value!r:.40}; pass each as one string.")
        data = value if isinstance(value, bytes) else value.encode("utf-8", "replace")
        texts.append(data[: MAX_ROW_BYTES + 1].decode("utf-8", "replace"))  # still too long
    return texts


def _similar_rows(sizes: Sequence[int], most: int, characters: int) -> Iterator[list[int]]:
    order = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        count = max(1, min(most, characters // max(1, sizes[order[start]])))
        yield order[start : start + count]
        start += count

"""What a loaded export and a served one have in common."""

from __future__ import annotations

import abc
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence, TypeVar

from ..errors import OptionError
from ..exports import contract
from ..options import Decoding
from ..text.limits import MAX_ROW_BYTES
from . import results
from .glossary import Glossary
from .results import Score, Translation
from .steering import Steering, scoring_flags

Self = TypeVar("Self", bound="Translator")
Result = TypeVar("Result")
Columns = Mapping[str, Sequence[str]]

# Outputs are padded to a call's longest row, so a call holds a bounded number of similar rows.
CALL_CHARACTERS = 256 * 1024
DETAILED_CALL_CHARACTERS = 4 * 1024  # attention grows with the square of a row's length


class Translator(abc.ABC):
    call_rows = 1024
    takes_decoding = True  # False if even a whole call's options must go with each row

    def translate(
        self,
        sentences: Iterable[str | bytes],
        *,
        detailed: bool = False,
        best_only: bool = False,
        options: Iterable[Mapping[str, Any] | None] | None = None,
        glossary: Any = None,
        **call_options: Any,
    ) -> list[Translation]:
        """Each sentence's beams, best first.

        Args:
            sentences: one string a sentence, in the form that the export asks for.
            detailed: also return source tokens, each token's log-probability and the attention.
            best_only: return the best beam alone, which is the same beam but found sooner.
            options: a dict of options, or None, for each sentence.
            glossary: a TSV or CSV file's path, a dict or a `Glossary`. A target term is required
                wherever its source term occurs.
            **call_options: options for every sentence, such as `beam_width=2`, `raw_text=True`,
                `prefix="Der"`, `require=["Katze"]` or `ban=["Hund"]`.
        """
        texts = _texts(sentences, "sentences")
        call = Steering.of(call_options)
        terms = None if glossary is None else Glossary.of(glossary)
        decoding = self.checked(call, glossary=terms)
        rows = self._steerings(call, options, len(texts), terms)

        columns = {contract.INPUT: texts}
        signature = "detailed" if detailed else contract.DEFAULT_SIGNATURE
        placed = [terms.required_in(text) if terms else () for text in texts]
        if any(placed) or any(self._needs_guiding(row, call) for row in rows):
            columns[contract.OPTIONS] = [row.as_text(found) for row, found in zip(rows, placed)]
            signature = contract.GUIDED_DETAILED if detailed else contract.GUIDED
        shared_width = call.beams_asked()
        widths = [shared_width if row is call else row.beams_asked() for row in rows]
        if best_only:
            widths = [1] * len(rows)

        def answer(translator: Translator, inputs: Columns, indices: list[int]) -> Any:
            outputs = translator._call(signature, inputs, decoding, best_only)
            return results.translations(outputs, [widths[index] for index in indices])

        characters = DETAILED_CALL_CHARACTERS if detailed else CALL_CHARACTERS
        calls = self._calls(signature, columns, decoding, characters)
        found: list[Translation] = self._answered(columns, calls, answer)
        if any(translation.status == contract.BAD_OPTIONS for translation in found):
            self._explain_refusal(call, rows)
        return found

    def _steerings(
        self, call: Steering, options: Any, count: int, glossary: Glossary | None
    ) -> list[Steering]:
        if options is None:
            return [call] * count
        if isinstance(options, Mapping):
            raise OptionError("options must be a list, with a dict or None for each sentence.")
        steerings = []
        for index, given in enumerate(_listed(options, "options")):
            try:
                own = None if given is None else Steering.of(given)
                if own:
                    self.checked(call, own, glossary)
                steerings.append(call.with_own(own) if own else call)
            except OptionError as error:
                raise OptionError(f"options[{index}]: {error}") from None
        if len(steerings) != count:
            raise OptionError(
                f"got {count} sentences and options for {len(steerings)}; pass a dict or None for "
                "each sentence."
            )
        return steerings

    def _needs_guiding(self, row: Steering, call: Steering) -> bool:
        return bool(row.phrase_names) or row.flags != (call.flags if self.takes_decoding else {})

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
        decoding = self.checked_for_scoring(options)

        def answer(translator: Translator, inputs: Columns, indices: list[int]) -> Any:
            return results.scores(translator._call(signature, inputs, decoding, best_only=False))

        calls = self._calls(signature, columns, decoding, CALL_CHARACTERS)
        return self._answered(columns, calls, answer)

    def checked_for_scoring(self, options: Mapping[str, Any]) -> Decoding:
        flags = scoring_flags(options)
        if flags and not self.takes_decoding:
            raise OptionError(
                f"a server scores with its export's own options. To change {', '.join(flags)}, "
                "export again, or load the export itself."
            )
        return self.checked(Steering.of(flags))

    def _calls(
        self, signature: str, columns: Columns, decoding: Decoding, characters: int
    ) -> list[list[int]]:
        """The rows of each call to make."""
        texts = [column for key, column in columns.items() if key != contract.OPTIONS]
        sizes = [sum(map(len, row)) for row in zip(*texts)]
        return [
            [rows[place] for place in places]
            for rows in _similar_rows(sizes, self.call_rows, characters)
            for places in self._fitting(signature, _only(rows, columns), decoding)
        ]

    def _fitting(self, signature: str, inputs: Columns, decoding: Decoding) -> list[list[int]]:
        """These rows, in calls that fit in memory. A server sees to that itself."""
        return [list(range(len(inputs[contract.INPUT])))]

    def _answered(
        self, columns: Columns, calls: Sequence[list[int]], answer: Callable[..., Any]
    ) -> list[Any]:
        def answer_all(translator: Translator) -> list[Any]:
            answers: list[Any] = [None] * len(columns[contract.INPUT])
            for rows in calls:
                for row, found in zip(rows, answer(translator, _only(rows, columns), rows)):
                    answers[row] = found
            return answers

        return self.on_one_version(answer_all) if len(calls) > 1 else answer_all(self)

    def on_one_version(
        self, work: Callable[[Translator], Result], repeatable: bool = True
    ) -> Result:
        """Do work with a translator whose version cannot change.

        If a server drops that version, `repeatable` work begins again with the new one.
        """
        return work(self)

    @property
    @abc.abstractmethod
    def identity(self) -> str:
        """Changes when the model may have."""

    @abc.abstractmethod
    def checked(
        self, call: Steering, own: Steering | None = None, glossary: Glossary | None = None
    ) -> Decoding:
        """How a call, or a sentence with options of its own, is decoded, if that is possible."""

    @abc.abstractmethod
    def _call(
        self, signature: str, inputs: Columns, decoding: Decoding, best_only: bool
    ) -> Mapping[str, Any]:
        """A signature's outputs, as nested lists of str and numbers."""

    def _explain_refusal(self, call: Steering, rows: Sequence[Steering]) -> None:  # noqa: B027
        """Raise, if rows have `bad_options` for a reason that could not be checked before."""

    @abc.abstractmethod
    def close(self) -> None:
        """Release the model's memory, or the connection."""

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _only(rows: Sequence[int], columns: Columns) -> Columns:
    return {key: [column[row] for row in rows] for key, column in columns.items()}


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

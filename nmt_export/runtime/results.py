"""What translating and scoring return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterable, List, Mapping, Sequence

from ..exports import contract
from ..options import NO_HYPOTHESIS


@dataclass(frozen=True)
class Beam:
    """One hypothesis. A beam that holds none has empty text and a score of -1e9."""

    text: str  # subwords joined
    tokens: list[str]  # without the end symbol
    score: float  # what beams are ranked by, penalties included
    log_prob: float
    # With `detailed=True`; these have one more entry, for the end symbol, if the beam ended.
    token_log_probs: list[float] | None = None
    attention: list[list[float]] | None = None  # [target token][source token]


class Translation(List[Beam]):
    """A sentence's beams, best first."""

    def __init__(
        self,
        beams: Iterable[Beam] = (),
        status: str = contract.OK,
        source_tokens: list[str] | None = None,
        source_known: list[bool] | None = None,
    ) -> None:
        super().__init__(beams)
        self.status = status  # one of those in exports/contract.py
        self.source_tokens = source_tokens  # with `detailed=True`
        self.source_known = source_known  # whether the vocabulary has each of them

    @property
    def text(self) -> str:
        """The best beam's text."""
        return self[0].text


@dataclass(frozen=True)
class Score:
    """How likely the model finds a given translation."""

    log_prob: float  # end symbol included; -1e9 if the source is empty or either side too long
    tokens: list[str]  # as the model knows them, so with <unk> for others
    token_log_probs: list[float]  # for each token and the end symbol
    status: str


def translations(
    outputs: Mapping[str, Sequence[Any]], widths: Sequence[int | None]
) -> list[Translation]:
    """From a translating signature's outputs, as nested lists of str and numbers.

    A row keeps its first `widths[row]` beams, or all of them for None.
    """
    rows = (dict(zip(outputs, values)) for values in zip(*outputs.values()))
    return [_translation(row, width) for row, width in zip(rows, widths)]


def _translation(row: Mapping[str, Any], width: int | None) -> Translation:
    columns = row["beams"][:width], row["tokens"], row["lengths"], row["scores"], row["log_probs"]
    beams = [
        Beam(text, tokens[:length], score, log_prob)
        for text, tokens, length, score, log_prob in zip(*columns)
    ]
    if "source_tokens" not in row:
        return Translation(beams, row["status"])
    source = slice(row["source_lengths"])
    return Translation(
        [_with_details(beam, row, place, source) for place, beam in enumerate(beams)],
        row["status"],
        row["source_tokens"][source],
        row["source_known"][source] if "source_known" in row else None,
    )


def _with_details(beam: Beam, row: Mapping[str, Any], place: int, source: slice) -> Beam:
    steps = len(beam.tokens) + row["finished"][place]
    attention = None
    if "attention" in row:
        attention = [weights[source] for weights in row["attention"][place][:steps]]
    token_log_probs = row["token_log_probs"][place][:steps]
    return Beam(beam.text, beam.tokens, beam.score, beam.log_prob, token_log_probs, attention)


def scores(outputs: Mapping[str, Sequence[Any]]) -> list[Score]:
    columns = (
        outputs[key] for key in ("log_probs", "tokens", "token_log_probs", "lengths", "status")
    )
    return [
        Score(total, tokens[:length], by_token[: length + (total > NO_HYPOTHESIS)], status)
        for total, tokens, by_token, length, status in zip(*columns)
    ]

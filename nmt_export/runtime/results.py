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
    ) -> None:
        super().__init__(beams)
        self.status = status  # ok, unfinished, clipped or too_long
        self.source_tokens = source_tokens  # with `detailed=True`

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


def translations(outputs: Mapping[str, Sequence[Any]]) -> list[Translation]:
    """From the outputs of `serving_default` or `detailed`, as nested lists of str and numbers."""
    rows = (dict(zip(outputs, values)) for values in zip(*outputs.values()))
    return [_translation(row) for row in rows]


def _translation(row: Mapping[str, Any]) -> Translation:
    source = row["source_tokens"][: row["source_lengths"]] if "source_tokens" in row else None
    beams = []
    for place, length in enumerate(row["lengths"]):
        token_log_probs = attention = None
        if source is not None:
            steps = length + row["finished"][place]
            token_log_probs = row["token_log_probs"][place][:steps]
            if "attention" in row:
                attention = [weights[: len(source)] for weights in row["attention"][place][:steps]]
        text, score, log_prob = (row[key][place] for key in ("beams", "scores", "log_probs"))
        beams.append(
            Beam(text, row["tokens"][place][:length], score, log_prob, token_log_probs, attention)
        )
    return Translation(beams, row["status"], source)


def scores(outputs: Mapping[str, Sequence[Any]]) -> list[Score]:
    columns = (
        outputs[key] for key in ("log_probs", "tokens", "token_log_probs", "lengths", "status")
    )
    return [
        Score(total, tokens[:length], by_token[: length + (total > NO_HYPOTHESIS)], status)
        for total, tokens, by_token, length, status in zip(*columns)
    ]

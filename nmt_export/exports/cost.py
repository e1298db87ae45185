"""Upper bounds on a search's work and memory, from its options and the size of its rows.

Nothing is tokenized or run, so a call that cannot fit is refused before it has cost anything.
"""

from __future__ import annotations

import dataclasses
import re
import unicodedata
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence, Union

import regex

from ..errors import OptionError
from ..flags import flags_of
from ..options import Decoding
from ..text.limits import MAX_ROW_BYTES, MAX_ROW_TOKENS, MAX_TARGET_TOKENS
from . import contract
from .manifest import Manifest

Row = Union[str, bytes]

MAX_CALL_BYTES = 2 << 30

# The search takes a call in pieces, two at once, each of so many beams and attention weights.
_PIECES, _PIECE_SLOTS, _PIECE_ALIGNMENTS = 2, 640, 10_240
# Bytes for each value, with the copies that the engine and Python make of it.
_LOGIT_BYTES, _ALIGNMENT_BYTES, _TOKEN_BYTES, _ATTENTION_BYTES = 16, 8, 160, 48
_BYTES_READ_A_STEP = 4  # text is read, and takes time, even where it is then clipped
_ATTENDED_TOKENS_A_STEP = 512  # attending to this many takes as long as the rest of a step

_WORD_OR_SIGN = regex.compile(r"\p{L}+|[0-9]+|\S")
_SENTENCE_END = re.compile(r"[^\w\s,'\"()-]")  # more than any language ends a sentence with
_SIZE_OPTION = re.compile(r"^((?:src|tgt)_max_len_infer)=-?([0-9]{1,10})$", re.MULTILINE)
_TEXT_OPTION = re.compile(r"^(raw_text|split_sentences)=(?:true|True|1)$", re.MULTILINE)


class Cost(NamedTuple):
    """The most that some rows can take. Lengths are in tokens."""

    rows: int = 0
    sentences: int = 0
    tokens: int = 0
    work: float = 0.0  # in steps of one beam
    sentence_source: int = 0  # these four are of the longest
    sentence_steps: int = 0
    row_source: int = 0
    row_steps: int = 0

    def plus(self, other: Cost) -> Cost:
        return Cost(
            self.rows + other.rows,
            self.sentences + other.sentences,
            self.tokens + other.tokens,
            self.work + other.work,
            max(self.sentence_source, other.sentence_source),
            max(self.sentence_steps, other.sentence_steps),
            max(self.row_source, other.row_source),
            max(self.row_steps, other.row_steps),
        )


class Estimator:
    """For calls to one signature."""

    def __init__(
        self, manifest: Manifest, signature: str, decoding: Decoding | None = None
    ) -> None:
        self._model = manifest.model
        self._decoding = decoding or manifest.options
        keys = manifest.signatures[signature]
        self._attention = "attention" in keys.outputs
        targets = {contract.TARGET_TEXT, contract.TARGET_TOKENS}.intersection(keys.inputs)
        self._target_key = targets.pop() if targets else None
        self._detailed = "source_tokens" in keys.outputs
        if self._target_key:
            self._decoding = dataclasses.replace(
                self._decoding, beam_width=1, split_sentences=False
            )
        self.beams = self._decoding.beam_width

    def rows(self, inputs: Mapping[str, Sequence[Row]]) -> list[Cost]:
        """`inputs` are the signature's, with one string a row."""
        sources = inputs[contract.INPUT]
        if self._target_key:
            return list(map(self._scored_row, sources, inputs[self._target_key]))
        return list(map(self.row, sources, inputs.get(contract.OPTIONS, [""] * len(sources))))

    def row(self, source: Row, options: Row = "") -> Cost:
        decoding = _with_row_options(self._decoding, _text(options)) if options else self._decoding
        text = _text(source) if len(source) <= MAX_ROW_BYTES else ""
        tokens = self._tokens(text, decoding)
        sentences, longest = 1, tokens
        if decoding.split_sentences:
            lines = text.split("\n")
            ends = sum(len(_SENTENCE_END.findall(line.rstrip(" .!?"))) for line in lines)
            sentences = max(1, min(tokens, len(text.splitlines()) + ends))
            if len(lines) > 1:
                longest = max(self._tokens(line, decoding) for line in lines)
        longest = min(longest, decoding.src_max_len_infer or MAX_ROW_TOKENS)
        tokens = min(tokens, sentences * longest)
        if self._detailed:  # the token limit is then the row's
            tokens = min(tokens, max(longest, MAX_ROW_TOKENS))
            sentences = min(sentences, MAX_ROW_TOKENS)

        least_room = self._model.tgt_max_len + 1
        limit = decoding.tgt_max_len_infer or max(2 * longest, least_room)
        steps = sentences * limit
        if not decoding.tgt_max_len_infer:
            steps = min(steps, 2 * tokens + sentences * least_room)
        work = self._work(tokens, longest, steps) + (len(text) + len(options)) / _BYTES_READ_A_STEP
        return Cost(1, sentences, tokens, work, longest, limit, tokens, steps)

    def memory(self, cost: Cost) -> int:
        """Bytes for one call with these rows, apart from the model itself."""
        slots = min(cost.sentences * self.beams, _PIECES * max(_PIECE_SLOTS, self.beams))
        piece_alignments = max(_PIECE_ALIGNMENTS, self.beams * cost.sentence_source)
        alignments = min(cost.tokens * self.beams, _PIECES * piece_alignments)
        search = (
            slots * self._model.tgt_vocab_size * _LOGIT_BYTES
            + cost.sentence_steps * alignments * _ALIGNMENT_BYTES
        )
        each_token = _TOKEN_BYTES + (cost.row_source * _ATTENTION_BYTES if self._attention else 0)
        return search + self.padded_tokens(cost) * each_token

    def padded_tokens(self, cost: Cost) -> int:
        """The size of an output [batch, beam, time]."""
        return cost.rows * self.beams * cost.row_steps

    def check(self, cost: Cost) -> None:
        """Refuse a row that cannot fit even in a call of its own."""
        needed = self.memory(cost)
        if needed > MAX_CALL_BYTES:
            remedy = "ask for no attention, " if self._attention else ""
            raise OptionError(
                f"a row of up to {cost.row_source:,} tokens, with {self.beams:,} beams of up to "
                f"{cost.row_steps:,}, could take {needed / 2**30:,.1f} GiB, and a search may take "
                f"{MAX_CALL_BYTES >> 30}. Shorten the row, {remedy}or lower --beam_width or "
                "--tgt_max_len_infer."
            )

    def _scored_row(self, source: Row, target: Row) -> Cost:
        cost = self.row(source)
        steps = min(self._tokens(_text(target), self._decoding), MAX_TARGET_TOKENS) + 1
        work = self._work(cost.tokens, cost.sentence_source, steps)
        return cost._replace(work=work, sentence_steps=steps, row_steps=steps)

    def _work(self, tokens: int, longest: int, steps: int) -> float:
        return tokens + self.beams * steps * (1 + longest / _ATTENDED_TOKENS_A_STEP)

    def _tokens(self, text: str, decoding: Decoding) -> int:
        if self._model.embedded_subwords:  # at worst, a piece for each byte and one to begin
            return len(unicodedata.normalize("NFKC", text).encode("utf-8", "replace")) + 1
        return len(_WORD_OR_SIGN.findall(text) if decoding.raw_text else text.split())


def fitting_calls(
    manifest: Manifest,
    signature: str,
    inputs: Mapping[str, Sequence[Row]],
    decoding: Decoding | None = None,
) -> list[list[int]]:
    """The rows' indices, in calls that each fit in memory: nearly always, one call.

    Raises:
        OptionError: if a row cannot fit by itself.
    """
    estimator = Estimator(manifest, signature, decoding)
    costs = estimator.rows(inputs)
    calls = grouped(costs, range(len(costs)), lambda cost: estimator.memory(cost) <= MAX_CALL_BYTES)
    for _, cost in calls:
        estimator.check(cost)
    return [sorted(rows) for rows, _ in calls]


def grouped(
    costs: Sequence[Cost], rows: Iterable[int], fits: Callable[[Cost], bool]
) -> list[tuple[list[int], Cost]]:
    """Similar rows, as many together as fit, with their cost. A row that never fits is alone."""
    groups: list[tuple[list[int], Cost]] = []
    for row in sorted(rows, key=lambda row: costs[row].work, reverse=True):
        if groups:
            members, cost = groups[-1]
            cost = cost.plus(costs[row])
            if fits(cost):
                members.append(row)
                groups[-1] = members, cost
                continue
        groups.append(([row], costs[row]))
    return groups


def _text(row: Row) -> str:
    return row if isinstance(row, str) else row.decode("utf-8", "replace")


def _with_row_options(decoding: Decoding, options: str) -> Decoding:
    """Only the options that can make a row dearer. It cannot ask for more beams."""
    options = re.sub("[ \t\r]", "", options)
    changes: dict[str, int] = {}
    for name, digits in _SIZE_OPTION.findall(options):
        _, most = flags_of(Decoding)[name].limits or (0, 0)
        if int(digits) <= most:  # or the row is not searched at all
            changes[name] = int(digits)
    for name in _TEXT_OPTION.findall(options):
        changes.update({name: True, "split_sentences": True})
    return dataclasses.replace(decoding, **changes)  # type: ignore[arg-type]

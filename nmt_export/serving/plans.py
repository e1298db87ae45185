"""What a request will cost, and the slices in which it is run.

Work is counted in ordinary sentences, decoded with the export's own options, so that the same
figures suit a small model and a large one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Mapping, NamedTuple, Sequence

from ..errors import OptionError
from ..exports import contract
from ..exports.cost import MAX_CALL_BYTES, Cost, grouped
from ..exports.tensors import TIME, output_of
from .refusal import TOO_LARGE, Refusal
from .version import Version

SLICE_WORK = 16  # of a large request, between the batches of small ones
BATCH_WORK = 64
BATCH_ROWS = 256
# A search cannot be interrupted, so a row past either of these does not run among ordinary ones.
LONG_ROW_TOKENS, LONG_ROW_WORK = 4, 8  # times an ordinary sentence's
MAX_ROW_WORK = 2_500  # 64 KiB of prose is below it

# Bytes for each value of a reply, as an array and again as a message.
_TOKEN_BYTES, _ATTENTION_BYTES, _TEXT_BYTES_A_STEP = 64, 16, 16

Inputs = Mapping[str, Sequence[bytes]]


class Kind(NamedTuple):
    """Slices of one kind can share a batch, whatever their rows' options."""

    version: Version
    signature: str
    attention: bool

    def fetched(self) -> list[str]:
        """Not each request's own choice: an engine prepares and keeps every set of outputs."""
        keys = self.version.manifest.signatures[self.signature].outputs
        return [key for key in keys if self.attention or key != "attention"]

    def work(self, cost: Cost) -> float:
        return cost.work / self.version.ordinary.work

    def fits(self, cost: Cost, most_work: float) -> bool:
        return (
            cost.rows <= BATCH_ROWS
            and self.work(cost) <= most_work
            and self.version.estimators[self.signature].memory(cost) <= MAX_CALL_BYTES
        )


@dataclass(frozen=True, eq=False)
class Slice:
    kind: Kind
    rows: Sequence[int]  # of the request
    inputs: Inputs
    outputs: Sequence[str]
    cost: Cost
    long: bool


@dataclass(frozen=True)
class Plan:
    slices: Sequence[Slice]
    work: float
    memory: int  # bytes that it holds until its reply is sent

    @property
    def small(self) -> bool:
        return len(self.slices) == 1 and not self.slices[0].long


def plan(version: Version, signature: str, inputs: Inputs, outputs: Sequence[str]) -> Plan:
    kind = Kind(version, signature, "attention" in outputs)
    costs = version.estimators[signature].rows(inputs)
    is_long = [_is_long(kind, cost) for cost in costs]
    slices = []
    for long in (False, True):
        chosen = [row for row in range(len(costs)) if is_long[row] == long]
        for rows, cost in grouped(costs, chosen, lambda cost: kind.fits(cost, SLICE_WORK)):
            if len(rows) == 1:
                _check_row(kind, rows[0], cost)
            rows.sort()
            own = {key: [column[row] for row in rows] for key, column in inputs.items()}
            slices.append(Slice(kind, rows, own, outputs, cost, long))
    total = Cost()
    for piece in slices:
        total = total.plus(piece.cost)
    memory = sum(sum(map(len, column)) for column in inputs.values())
    memory += _reply_bytes(kind, total, outputs)
    # A request of no rows still runs, for the shapes of its outputs.
    slices = slices or [Slice(kind, [], inputs, outputs, total, long=False)]
    return Plan(slices, kind.work(total), memory)


def _is_long(kind: Kind, cost: Cost) -> bool:
    many_tokens = cost.tokens > LONG_ROW_TOKENS * kind.version.ordinary.tokens
    return many_tokens or kind.work(cost) > LONG_ROW_WORK


def _check_row(kind: Kind, row: int, cost: Cost) -> None:
    try:
        kind.version.estimators[kind.signature].check(cost)
    except OptionError as error:
        raise Refusal(f"Row {row} is too large: {error}", TOO_LARGE) from error
    if kind.work(cost) > MAX_ROW_WORK:
        raise Refusal(
            f"Row {row} is too large: it could be as much work as {kind.work(cost):,.0f} ordinary "
            f"sentences, and a row may be {MAX_ROW_WORK:,}. Send it as several rows, or lower "
            f"tgt_max_len_infer in its {contract.OPTIONS}.",
            TOO_LARGE,
        )


def _reply_bytes(kind: Kind, cost: Cost, outputs: Sequence[str]) -> int:
    each_token = cost.row_source * _ATTENTION_BYTES if kind.attention else 0
    if any(TIME in output_of(kind.signature, key).axes for key in outputs):
        each_token += _TOKEN_BYTES
    padded = kind.version.estimators[kind.signature].padded_tokens(cost)
    return padded * each_token + int(cost.work * _TEXT_BYTES_A_STEP)

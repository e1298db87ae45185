"""A request's strings as rows. Counts and sizes are checked before anything is copied."""

from __future__ import annotations

import math
from typing import Iterable, Sequence

from ..exports import contract
from ..options import DECODING_FLAGS, PHRASE_FLAGS
from .refusal import BODY_TOO_LARGE, TOO_LARGE, Refusal

MAX_REQUEST_ROWS = 10_000
MAX_RANK = 8

OPTIONS_ADVICE = (
    f"Options go in the input `{contract.OPTIONS}` of the signature `{contract.GUIDED}`, as lines "
    "of name=value."
)
_OPTION_NAMES = frozenset((contract.OPTIONS, *DECODING_FLAGS, *PHRASE_FLAGS))


def check_count(rows: int) -> None:
    if rows > MAX_REQUEST_ROWS:
        raise Refusal(
            f"A request holds at most {MAX_REQUEST_ROWS} rows, not {rows}. Send several.", TOO_LARGE
        )


def check_expanded(size: int, max_body_bytes: int) -> None:
    """What a request repeats counts as if it had been sent each time."""
    if size > max_body_bytes:
        raise Refusal(
            f"Written out, the rows would be over {max_body_bytes} bytes. Send fewer, or raise "
            "--max_body_bytes.",
            BODY_TOO_LARGE,
        )


def of_tensor(shape: Sequence[int], values: Sequence[bytes]) -> list[bytes]:
    """As the graph reads a tensor: a scalar is one row, and further axes are a row's tokens."""
    count, width = shape[0] if shape else 1, math.prod(shape[1:])
    check_count(count)
    return [b" ".join(values[row * width : (row + 1) * width]) for row in range(count)]


def of_examples(own: Sequence[bytes | None], shared: bytes, max_body_bytes: int) -> list[bytes]:
    """An example without a text of its `own` has the context's."""
    if not own:
        raise Refusal("Input is empty. Send at least one example.")
    rows = [shared if text is None else text for text in own]
    check_expanded(sum(map(len, rows)), max_body_bytes)
    return rows


def check_features(names: Iterable[str]) -> None:
    """An example may carry other features, but one named as an option would be ignored."""
    for name in _OPTION_NAMES.intersection(names):
        raise Refusal(f"Classify takes no {name}. {OPTIONS_ADVICE}")

"""Join concurrent requests into batches, without letting one affect another."""

from __future__ import annotations

import asyncio
import contextlib
import time
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

import numpy as np
from grpc import StatusCode

from ..backends.tensorflow.compat import tf
from ..backends.tensorflow.servable import cause_of
from ..exports import contract
from ..text.limits import MAX_ROW_TOKENS
from .models import Version
from .refusal import Refusal

BATCH_ROWS = 64
BATCHED_ROW_BYTES = 1024  # a longer row would hold up and pad the others
MAX_REQUEST_ROWS = 10_000
MAX_REPLY_VALUES = 50_000_000
_LINGER_SHARE, _MAX_LINGER_SECONDS = 0.1, 0.025
_TIME_OUTPUTS = ("tokens", "token_log_probs", "attention")


@dataclass(frozen=True, eq=False)
class Request:
    version: Version
    signature: str
    inputs: Mapping[str, np.ndarray]  # of bytes
    outputs: tuple[str, ...]

    @property
    def kind(self) -> Any:
        """Requests of one kind can share a batch."""
        return self.version, self.signature, self.outputs

    @property
    def rows(self) -> int:
        return max(len(np.atleast_1d(values)) for values in self.inputs.values())

    def longest_row(self) -> int:
        """In bytes."""
        rows = (row for values in self.inputs.values() for row in np.atleast_1d(values))
        return max(
            (
                len(row) if isinstance(row, bytes) else sum(len(t) + 1 for t in row.flat)
                for row in rows
            ),
            default=0,
        )


class Batcher:
    """Small requests share one lane; large and odd ones take turns in another."""

    def __init__(self, max_queued: int) -> None:
        self._max_queued = max_queued
        self._shared, self._solo = _Lane(BATCH_ROWS), _Lane(0)

    async def answer(self, request: Request) -> dict[str, np.ndarray]:
        rows = request.rows
        if rows > MAX_REQUEST_ROWS:
            raise Refusal(
                f"A request holds at most {MAX_REQUEST_ROWS} rows, not {rows}. Send several."
            )
        longest = request.longest_row()
        if _reply_values(request, longest) > MAX_REPLY_VALUES:
            raise Refusal(
                "Every row of a reply is padded to the longest, which would make this one too "
                "large. Send long rows apart, or use the signature `best`."
            )
        plain = all(values.shape == (rows,) for values in request.inputs.values())
        lane = (
            self._shared
            if plain and 0 < rows <= BATCH_ROWS and longest <= BATCHED_ROW_BYTES
            else self._solo
        )
        if len(lane.waiting) >= self._max_queued:
            raise Refusal(
                f"The queue is full ({self._max_queued} requests). Try again later.",
                StatusCode.UNAVAILABLE,
            )
        return await lane.submit(request)

    async def work(self) -> None:
        await asyncio.gather(self._shared.work(), self._solo.work())


class _Lane:
    def __init__(self, batch_rows: int) -> None:
        self.waiting: dict[Request, asyncio.Future[Any]] = {}
        self._batch_rows = batch_rows
        self._arrival = asyncio.Event()

    async def submit(self, request: Request) -> Any:
        self.waiting[request] = future = asyncio.get_running_loop().create_future()
        self._arrival.set()
        try:
            return await future
        finally:
            self.waiting.pop(request, None)  # if its client has gone

    async def work(self) -> None:
        while True:
            await self._until_waiting(1)
            began = time.monotonic()
            answered = await self._answer_batch()
            # Clients that were just answered tend to ask again at once; waiting a moment for them
            # keeps batches whole. A lone client never waits, as it is all that is expected.
            if self._batch_rows:
                expected = min(self._batch_rows, answered + len(self.waiting))
                linger = min(_MAX_LINGER_SECONDS, _LINGER_SHARE * (time.monotonic() - began))
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._until_waiting(expected), linger)

    async def _until_waiting(self, count: int) -> None:
        while len(self.waiting) < count:
            self._arrival.clear()
            await self._arrival.wait()

    async def _answer_batch(self) -> int:
        first, *others = self.waiting
        batch, rows = [first], first.rows
        for request in others:
            if (
                self._batch_rows
                and request.kind == first.kind
                and rows + request.rows <= self._batch_rows
            ):
                batch.append(request)
                rows += request.rows
        futures = [self.waiting.pop(request) for request in batch]
        answers = await asyncio.get_running_loop().run_in_executor(None, _answers, batch)
        for future, answer in zip(futures, answers):
            if not future.done():
                (future.set_exception if isinstance(answer, Refusal) else future.set_result)(answer)
        return len(batch)


def _answers(batch: Sequence[Request]) -> list[Any]:
    """Each request's outputs, or its refusal."""
    first = batch[0]
    try:
        if len(batch) == 1:
            return [first.version.servable.call(first.signature, first.inputs, first.outputs)]
        return _shares(batch)
    except Exception as error:  # whatever it is, the lane must go on
        if len(batch) > 1:
            return [answer for request in batch for answer in _answers([request])]
        invalid = isinstance(error, tf.errors.InvalidArgumentError)
        return [
            Refusal(
                cause_of(error), StatusCode.INVALID_ARGUMENT if invalid else StatusCode.INTERNAL
            )
        ]


def _shares(batch: Sequence[Request]) -> list[dict[str, np.ndarray]]:
    """Run once, then cut out each request's rows, as wide as they would be alone."""
    first = batch[0]
    inputs = {
        key: np.concatenate([request.inputs[key] for request in batch]) for key in first.inputs
    }
    sizes = ["source_lengths"] * (first.signature == "detailed")
    outputs = first.version.servable.call(
        first.signature, inputs, [*first.outputs, *sizes], tensors=[contract.STEPS]
    )
    shares, start = [], 0
    for request in batch:
        own = {key: values[start : start + request.rows] for key, values in outputs.items()}
        start += request.rows
        steps = slice(max(1, own[contract.STEPS].max()))
        source = slice(own["source_lengths"].max() if sizes else None)
        widths: dict[str, Any] = {
            "tokens": (..., steps),
            "token_log_probs": (..., steps),
            "attention": (..., steps, source),
            "source_tokens": (..., source),
        }
        shares.append({key: own[key][widths.get(key, ...)] for key in request.outputs})
    return shares


def _reply_values(request: Request, longest_row: int) -> int:
    """An upper estimate for the padded outputs."""
    if not set(request.outputs) & set(_TIME_OUTPUTS):
        return 0
    options = request.version.manifest.options
    source = min(longest_row // 2 + 1, options.src_max_len_infer or MAX_ROW_TOKENS)
    steps = options.tgt_max_len_infer or 2 * source
    return (
        request.rows
        * options.beam_width
        * steps
        * (source if "attention" in request.outputs else 1)
    )

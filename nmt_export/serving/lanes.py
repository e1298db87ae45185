"""Run slices in batches, without letting one request affect or hold up another."""

from __future__ import annotations

import asyncio
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Sequence

from ..errors import NmtExportError, OptionError
from . import padding
from .monitor import Monitor
from .padding import Outputs
from .plans import BATCH_WORK, Plan, Slice
from .refusal import FAILED, MALFORMED, Refusal

_SLICES_WHEN_ALONE = 2  # which make one batch, of a more efficient size
_PAUSES, _PAUSE_SHARE, _MAX_PAUSE_SECONDS = 4, 0.1, 0.01


class Lanes:
    """Ordinary rows run in one thread, and long ones in another beside it."""

    def __init__(self, monitor: Monitor) -> None:
        self._ordinary, self._long = _Lane(monitor), _Lane(monitor)
        self._large_turn = asyncio.Lock()
        self._small_came = False  # since a large request's last turn

    async def answer(self, plan: Plan) -> Outputs:
        """Slices queue a few at a time, so a request that is cancelled leaves no work behind."""
        if plan.small:
            self._small_came = True
            try:
                return await self._ordinary.answer(plan.slices[0])
            finally:
                self._small_came = True
        ordinary = [piece for piece in plan.slices if not piece.long]
        long = [piece for piece in plan.slices if piece.long]
        parts: list[Outputs] = []
        while len(parts) < len(ordinary):
            async with self._large_turn:
                count = 1 if self._small_came else _SLICES_WHEN_ALONE
                self._small_came = False
                turn = ordinary[len(parts) : len(parts) + count]
                parts += await asyncio.gather(*map(self._ordinary.answer, turn))
        for piece in long:
            parts.append(await self._long.answer(piece))
        fillers = {"tokens": plan.slices[0].kind.version.end_symbol}
        rows = [piece.rows for piece in (*ordinary, *long)]
        return await asyncio.to_thread(padding.joined, parts, rows, fillers)

    async def work(self) -> None:
        await asyncio.gather(self._ordinary.work(), self._long.work())


class _Lane:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._waiting: dict[Slice, asyncio.Future[Outputs]] = {}
        self._awaited = 1
        self._enough = asyncio.Event()
        self._thread = ThreadPoolExecutor(1)

    async def answer(self, piece: Slice) -> Outputs:
        self._waiting[piece] = future = asyncio.get_running_loop().create_future()
        if len(self._waiting) >= self._awaited:
            self._enough.set()
        try:
            return await future
        finally:
            self._waiting.pop(piece, None)  # if its client has gone

    async def work(self) -> None:
        while True:
            await self._until_waiting(1)
            began = time.monotonic()
            answered = await self._answer_batch()
            await self._linger(answered + len(self._waiting), time.monotonic() - began)

    async def _linger(self, expected: int, batch_seconds: float) -> None:
        """Clients that were just answered tend to ask again at once, so wait while they come back.

        That keeps batches whole. A lone client never waits, as it is all that is expected.
        """
        await asyncio.sleep(0)  # their replies go out first
        pause = min(_MAX_PAUSE_SECONDS, _PAUSE_SHARE * batch_seconds)
        for _ in range(_PAUSES):
            before = len(self._waiting)
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._until_waiting(min(expected, BATCH_WORK)), pause)
            if len(self._waiting) == before:
                return

    async def _until_waiting(self, count: int) -> None:
        self._awaited = count
        while len(self._waiting) < count:
            self._enough.clear()
            await self._enough.wait()

    async def _answer_batch(self) -> int:
        batch = self._next_batch()
        futures = [self._waiting.pop(piece) for piece in batch]
        kind = batch[0].kind
        rows = sum(len(piece.rows) for piece in batch)
        self._monitor.count_batch(kind.version.model, kind.signature, rows)
        answers = await asyncio.get_running_loop().run_in_executor(self._thread, _answers, batch)
        for future, answer in zip(futures, answers):
            if future.done():
                continue
            if isinstance(answer, Refusal):
                future.set_exception(answer)
            else:
                future.set_result(answer)
        return len(batch)

    def _next_batch(self) -> list[Slice]:
        first, *others = self._waiting
        batch, cost = [first], first.cost
        for piece in others:
            if piece.kind == first.kind:
                together = cost.plus(piece.cost)
                if first.kind.fits(together, BATCH_WORK):
                    batch.append(piece)
                    cost = together
        return batch


def _answers(batch: Sequence[Slice]) -> Sequence[Outputs | Refusal]:
    try:
        return _shares(batch)
    except Exception as error:  # whatever it is, the lane must go on
        if len(batch) > 1:
            return [answer for piece in batch for answer in _answers([piece])]
        cause = str(error) if isinstance(error, NmtExportError) else repr(error)
        return [Refusal(cause, MALFORMED if isinstance(error, OptionError) else FAILED)]


def _shares(batch: Sequence[Slice]) -> list[Outputs]:
    kind = batch[0].kind
    inputs = {key: [row for piece in batch for row in piece.inputs[key]] for key in batch[0].inputs}
    fetched = padding.with_widths(kind.signature, kind.fetched())
    outputs = kind.version.export.call(kind.signature, inputs, fetched)
    shares, start = [], 0
    for piece in batch:
        rows = slice(start, start + len(piece.rows))
        shares.append(padding.share(kind.signature, outputs, rows, piece.outputs))
        start = rows.stop
    return shares

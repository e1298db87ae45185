"""Let a request in if there is room for its work and memory, and otherwise refuse it at once."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Iterator

from .plans import Plan
from .refusal import BUSY, STOPPING, TOO_LARGE, Refusal
from .settings import Settings

SMALL_BODY_BYTES = 16 << 10


@dataclass
class Load:
    requests: int = 0
    work: int = 0
    memory: int = 0


class Admission:
    """Small and large requests are counted apart, so that large ones cannot shut small ones out."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.small, self.large = Load(), Load()
        self.stopping = False

    @property
    def idle(self) -> bool:
        return not (self.small.requests or self.large.requests)

    @contextlib.contextmanager
    def admitted(self, plan: Plan) -> Iterator[None]:
        load, work = self.small if plan.small else self.large, round(plan.work)
        self._check_size(plan)
        if self.stopping:
            raise Refusal("The server is stopping. Try again later.", STOPPING)
        if (
            load.requests >= self._settings.max_queued_requests
            or load.work + work > self._settings.max_queued_work
            or load.memory + plan.memory > self._settings.max_queued_bytes
        ):
            raise Refusal(f"The queue is full ({load.requests} requests). Try again later.", BUSY)
        load.requests += 1
        load.work += work
        load.memory += plan.memory
        try:
            yield
        finally:
            load.requests -= 1
            load.work -= work
            load.memory -= plan.memory

    @contextlib.contextmanager
    def holding(self, body_bytes: int) -> Iterator[None]:
        """Room for a body that is yet to be read. It counts with the large requests, if it is."""
        counted = body_bytes if body_bytes > SMALL_BODY_BYTES else 0
        if counted and self.large.memory + counted > self._settings.max_queued_bytes:
            raise Refusal("The queue is full (of large requests). Try again later.", BUSY)
        self.large.memory += counted
        try:
            yield
        finally:
            self.large.memory -= counted

    def _check_size(self, plan: Plan) -> None:
        """One request may take half of the room."""
        most_work, most_bytes = self._settings.max_queued_work, self._settings.max_queued_bytes
        if plan.memory > most_bytes / 2:
            raise Refusal(
                "Every row of a reply is padded to the longest, which could make this one too "
                f"large: {plan.memory >> 20:,} MiB, where half of --max_queued_bytes is "
                f"{most_bytes >> 21:,}. Send long rows apart, or use the signature `best`.",
                TOO_LARGE,
            )
        if plan.work > most_work / 2:
            raise Refusal(
                f"This request is too large: it could be as much work as {plan.work:,.0f} ordinary "
                f"sentences, where half of --max_queued_work is {most_work // 2:,}. Send several.",
                TOO_LARGE,
            )

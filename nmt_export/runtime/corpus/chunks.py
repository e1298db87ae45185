"""Lines in groups that are worth a call."""

from __future__ import annotations

import itertools
import queue
import threading
from typing import Iterator

from .lines import Line

CHUNK_LINES = 512  # also the most work that a stopped job loses


def whole_chunks(lines: Iterator[Line]) -> Iterator[list[Line]]:
    return iter(lambda: list(itertools.islice(lines, CHUNK_LINES)), [])


def chunks_as_they_come(lines: Iterator[Line]) -> Iterator[list[Line]]:
    """At a terminal or a pipe, the next line may wait for the answer to this one."""
    arrived: queue.Queue[Line | Exception | None] = queue.Queue(CHUNK_LINES)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [arrived.get()]
        items += [arrived.get() for _ in range(arrived.qsize())]
        chunk = [item for item in items if isinstance(item, Line)]
        if chunk:
            yield chunk
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return

"""Worker processes that import the engines once and then take one task after another.

Unlike multiprocessing's, they need no `__main__` guard in the caller's script, a crash costs
only its own task, and they end when the sweep is killed.
"""

from __future__ import annotations

import contextlib
import gc
import logging
import logging.handlers
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from typing import Any, Callable, TypeVar

from ..errors import NmtExportError

Result = TypeVar("Result")

_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from nmt_export.sweeping.workers import work; work()"
)


class Workers:
    """`call` may be used from several threads; each concurrent call gets a process.

    Calls that follow each other get the same one.
    """

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._all: list[_Worker] = []

    def call(
        self, notify: Callable[[str, int], None], function: Callable[..., Result], *arguments: Any
    ) -> Result:
        """`notify` is given each message that the function logged, and its level."""
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _Worker()
            self._all.append(worker)
        result, notes = worker.ask(function, arguments)
        self._idle.append(worker)
        for message, level in notes:
            notify(message, level)
        if isinstance(result, NmtExportError):
            raise result
        return result

    def close(self) -> None:
        for worker in self._all:
            worker.close()


class _Worker:
    def __init__(self) -> None:
        # Engines chatter as they start. It is kept only to explain a crash.
        self._chatter = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._chatter,
        )

    def ask(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise NmtExportError(self._cause_of_death()) from error

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        if status == -9:  # SIGKILL, as the kernel sends when memory runs out
            return "its process was killed. If memory ran out, lower --jobs."
        self._chatter.seek(0)
        last_lines = self._chatter.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"its process ended with status {status}", *last_lines])

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for file in (self._process.stdin, self._process.stdout, self._chatter):
            with contextlib.suppress(OSError):
                file.close()


def work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep decides what an interrupt ends
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    tasks: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_receive, args=[tasks], daemon=True).start()
    notes = logging.handlers.BufferingHandler(10_000)
    log = logging.getLogger("nmt_export")
    log.handlers, log.propagate = [notes], False
    log.setLevel(logging.INFO)
    while True:
        function, arguments = tasks.get()
        try:
            result = function(*arguments)
        except (NmtExportError, OSError) as error:
            result = NmtExportError(str(error))
        except MemoryError:
            result = NmtExportError("memory ran out. Lower --jobs.")
        except Exception as error:
            result = NmtExportError(f"{type(error).__name__}: {error}")
        gc.collect()  # graphs are full of cycles; before the reply, so as to disturb no timing
        gc.freeze()  # or each collection would walk the engines' modules again
        pickle.dump((result, [(note.getMessage(), note.levelno) for note in notes.buffer]), replies)
        replies.flush()
        notes.flush()


def _receive(tasks: queue.Queue[Any]) -> None:
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # the sweep is gone

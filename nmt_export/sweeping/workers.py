"""Worker processes that import TensorFlow once and then take one task after another.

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
import threading
from typing import Any, Callable

from ..backends.quiet import import_tensorflow_quietly
from ..errors import NmtExportError

_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from nmt_export.sweeping.workers import work; work()"
)


class Workers:
    """`call` may be used from several threads; each concurrent call gets a process."""

    def __init__(self) -> None:
        self._idle: list[Any] = []
        self._all: list[Any] = []

    def call(self, function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[str]]:
        """The function's result, and the notes that it logged."""
        try:
            process = self._idle.pop()
        except IndexError:
            pipe = subprocess.PIPE
            process = subprocess.Popen(
                [sys.executable, "-c", _START, *sys.path], stdin=pipe, stdout=pipe
            )
            self._all.append(process)
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            result, notes = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise NmtExportError(
                f"its process ended with status {process.wait()}. If memory ran out, lower --jobs."
            ) from error
        self._idle.append(process)
        if isinstance(result, NmtExportError):
            raise result
        return result, notes

    def close(self) -> None:
        for process in self._all:
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                process.stdin.close()
            process.stdout.close()


def work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the sweep decides what an interrupt ends
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    tasks: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_receive, args=[tasks], daemon=True).start()
    notes = logging.handlers.BufferingHandler(1000)
    logging.getLogger("nmt_export").handlers = [notes]
    logging.getLogger("nmt_export").propagate = False
    import_tensorflow_quietly()
    while True:
        function, arguments = tasks.get()
        try:
            result = function(*arguments)
        except (NmtExportError, OSError) as error:
            result = NmtExportError(str(error))
        pickle.dump((result, [record.getMessage() for record in notes.buffer]), replies)
        replies.flush()
        notes.flush()
        gc.collect()  # graphs are full of cycles


def _receive(tasks: queue.Queue[Any]) -> None:
    try:
        while True:
            tasks.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # the sweep is gone

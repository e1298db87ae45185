"""Notes and failures go to the log as they arise, and into the result for its report."""

from __future__ import annotations

import contextlib
import logging
from typing import Callable, Iterator

from ..errors import NmtExportError
from .results import SweepResult
from .tables import printable

log = logging.getLogger(__name__)


class Journal(logging.Handler):
    def __init__(self, result: SweepResult) -> None:
        super().__init__()
        self._result = result

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Also keep what the rest of the package logs in this process."""
        package = logging.getLogger("nmt_export")
        # With no handler anywhere Python prints warnings itself, which adding ours would end.
        silent = not package.hasHandlers() and logging.lastResort
        handlers = [self, silent] if silent else [self]
        for handler in handlers:
            package.addHandler(handler)
        try:
            yield
        finally:
            for handler in handlers:
                package.removeHandler(handler)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != log.name and record.getMessage() not in self._result.notes:
            self._result.notes.append(record.getMessage())

    def note(self, message: str, level: int = logging.WARNING) -> None:
        """Said once, however many variants give rise to it."""
        if message not in self._result.notes:
            self._result.notes.append(message)
            log.log(level, "%s", message)

    def about(self, name: str) -> Callable[[str, int], None]:
        return lambda message, level: self.note(f"{printable(name)}: {message}", level)

    def doubt(self, message: str) -> None:
        self._result.doubts.append(message)
        self.note(message)

    def fail(self, name: str, reason: str) -> None:
        earlier = self._result.failures.get(name, "")
        if reason not in earlier:
            self._result.failures[name] = f"{earlier}\n{reason}" if earlier else reason

    @contextlib.contextmanager
    def failures_of(self, name: str) -> Iterator[None]:
        """An error inside is recorded, and the sweep goes on."""
        try:
            yield
        except (NmtExportError, OSError) as error:
            self.fail(name, str(error))

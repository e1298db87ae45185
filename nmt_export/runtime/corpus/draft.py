"""An output file in the making, which outlives a job that is stopped.

A hidden folder beside the output holds the finished `lines`, and a `log`: a line of JSON for each
chunk, written after it. Whatever the log does not vouch for is cut off when the job goes on.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import logging
import os
import shutil
import zlib
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

import filelock

from ...errors import OptionError
from ...text.files import create_successor, is_gzipped
from .answers import Answered, Outcome
from .lines import Line

log = logging.getLogger(__name__)

_GZIP_FORMAT = 16 + zlib.MAX_WBITS


class _Entry(NamedTuple):
    digest: str  # of the job and the chunk's input
    lines: int
    size: int  # of the chunk's output, in bytes
    checksum: int  # of those bytes
    outcomes: Sequence[Outcome]


class Draft:
    def __init__(self, output: Path, job: str) -> None:
        """`job` is all that decides the output, besides the input."""
        job = hashlib.sha256(ascii(job).encode()).hexdigest()
        self._name, self._job, self._gzipped = output, job, is_gzipped(output)
        self._target = Path(os.path.realpath(output))
        self._folder = self._target.with_name(f".{self._target.name[:200]}.unfinished")
        self.lines_path, self._log_path = self._folder / "lines", self._folder / "log"
        self._output_bytes = self._log_bytes = self._lines_done = 0

    def __enter__(self) -> Draft:
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        self._lock = filelock.FileLock(str(self._folder / "lock"))
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise OptionError(
                f"another job is writing {self._name}. Wait for it, or name another file."
            ) from None
        try:
            self._log_path.touch()
            create_successor(self._target, self.lines_path)
        except OSError:
            self.__exit__(None)
            raise
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if not (self.lines_path.exists() and self.lines_path.stat().st_size):
            shutil.rmtree(self._folder, ignore_errors=True)
        elif error_type and self._lines_done:
            log.warning(
                f"{self._lines_done:,} finished lines are kept in {self.lines_path}. The same "
                "command goes on from there."
            )
        self._lock.release()

    def unfinished(
        self, lines: Iterator[Line], on_done: Callable[[list[Line], Sequence[Outcome]], None]
    ) -> Iterator[Line]:
        """Pass over the lines that an earlier run has done, and return the rest."""
        rest = lines
        with self._log_path.open("rb") as entries, self.lines_path.open("rb") as output:
            for text in entries:
                entry = _entry(text)
                if not entry or zlib.crc32(output.read(entry.size)) != entry.checksum:
                    break
                chunk = list(itertools.islice(lines, entry.lines))
                if self._digest(chunk) != entry.digest:
                    log.warning(
                        "the input, export or options have changed since an unfinished job on "
                        f"{self._name}, so its lines from {self._lines_done + 1:,} on are redone."
                    )
                    rest = itertools.chain(chunk, lines)
                    break
                self._count(entry, text)
                on_done(chunk, entry.outcomes)
        if self._lines_done:
            log.info(f"going on after {self._lines_done:,} lines that were already done.")
        return rest

    def add(self, chunk: Sequence[Line], answered: Answered) -> None:
        data = answered.output.encode("utf-8", "replace")
        if self._gzipped:  # gzip files can be joined, so each chunk is a whole one
            packer = zlib.compressobj(wbits=_GZIP_FORMAT)
            data = packer.compress(data) + packer.flush()
        digest = self._digest(chunk)
        entry = _Entry(digest, len(chunk), len(data), zlib.crc32(data), answered.outcomes)
        text = json.dumps(entry).encode() + b"\n"
        _write_after(self.lines_path, self._output_bytes, data)
        _write_after(self._log_path, self._log_bytes, text)
        self._count(entry, text)

    def would_replace_lines(self) -> bool:
        return self._target.is_file() and self._target.stat().st_size > 0

    def publish(self) -> None:
        if not self._lines_done:
            self.add([], Answered("", []))  # even an empty gzip file has a header
        with self.lines_path.open("r+b") as file:
            file.truncate(self._output_bytes)
            os.fsync(file.fileno())
        os.replace(self.lines_path, self._target)

    def _count(self, entry: _Entry, text: bytes) -> None:
        self._output_bytes += entry.size
        self._log_bytes += len(text)
        self._lines_done += entry.lines

    def _digest(self, chunk: Sequence[Line]) -> str:
        return hashlib.sha256(ascii((self._job, chunk)).encode()).hexdigest()


def _entry(text: bytes) -> _Entry | None:
    """None if the job was stopped while it wrote this."""
    with contextlib.suppress(ValueError, TypeError):
        if text.endswith(b"\n"):
            entry = _Entry(*json.loads(text))
            return entry._replace(outcomes=[Outcome(*outcome) for outcome in entry.outcomes])
    return None


def _write_after(path: Path, size: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(size)
        file.truncate()
        file.write(data)

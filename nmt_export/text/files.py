"""Text files in and out: UTF-8, and gzipped if the name ends in .gz."""

from __future__ import annotations

import contextlib
import errno
import gzip
import io
import os
import re
import stat
import tempfile
import uuid
import zlib
from pathlib import Path
from typing import IO, Any, Iterable, Iterator, TextIO, Union

from ..errors import OptionError
from .limits import MAX_ROW_BYTES

File = Union[str, "os.PathLike[str]", None]  # None is standard input, or standard output

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_UTF16_OR_GZIP = re.compile(rb"\xff\xfe|\xfe\xff|\x1f\x8b|.?\0|[^\n]*\n\0")
_INNER_CR = re.compile("\r[^\n]")


def name_of(path: File) -> str:
    return "standard input" if path is None else os.fspath(path)


def is_gzipped(path: File) -> bool:
    return name_of(path).lower().endswith(".gz")


def is_text(line: str) -> bool:
    """False for bytes that are not UTF-8, and for NULs."""
    return not _NOT_TEXT.search(line)


def read_lines(path: File, name: str | None = None) -> Iterator[str]:
    """Lines without their ends. One that is not UTF-8 is an error."""
    with open_text(path) as file:
        yield from checked_lines(_lines(file, most=-1), name or name_of(path))


def checked_lines(lines: Iterable[str], name: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if not is_text(line):
            advice = "Take out its NUL." if "\0" in line else "Save the file as UTF-8."
            raise OptionError(f"{name}, line {number} is not UTF-8 text. {advice}")
        yield line


def read_rows(path: File) -> Iterator[str]:
    """Lines to translate, of which a bad one does not stop the others.

    One that is not UTF-8 fails `is_text`. One that is far too long is cut, but is still too long.
    """
    with open_text(path) as file:
        yield from _lines(file, most=MAX_ROW_BYTES + 3)


@contextlib.contextmanager
def open_text(path: File, newline: str = "\n", encoding: str = "utf-8-sig") -> Iterator[TextIO]:
    """Open for reading. Bytes that are not UTF-8 come through, and fail `is_text`."""
    try:
        with _open_bytes(path) as data:
            if _UTF16_OR_GZIP.match(data.peek(4)):
                raise OptionError(
                    f"{name_of(path)} is not UTF-8 text: it looks like UTF-16 or a compressed "
                    "file. Save it as UTF-8; a gzipped file's name must end in .gz."
                )
            yield io.TextIOWrapper(data, encoding, "surrogateescape", newline)
    except (EOFError, zlib.error, OSError) as error:
        if not is_gzipped(path) or getattr(error, "errno", None):
            raise
        raise OptionError(
            f"{name_of(path)} is not a whole gzip file ({error}). Copy it again, or drop .gz from "
            "its name."
        ) from error


def _open_bytes(path: File) -> Any:
    if path is None:
        return open(0, "rb", closefd=False)
    return gzip.open(path) if is_gzipped(path) else open(path, "rb")


def _lines(file: TextIO, most: int) -> Iterator[str]:
    """A stray CR must not shift a corpus, so CR ends lines only if no LF comes before the end."""
    first = file.readline(most)
    if not _INNER_CR.search(first):
        yield from _ended_by("\n", first, file, most)
        return
    with tempfile.TemporaryFile("w+b") as spool:
        piece = first
        while piece and not piece.endswith("\n"):
            spool.write(piece.encode("utf-8", "surrogateescape"))
            piece = file.readline(most)
        spool.write(piece.rstrip("\r\n").encode("utf-8", "surrogateescape"))
        second = file.readline(most)
        if second:
            yield first.rstrip("\r\n")
            yield from _ended_by("\n", second, file, most)
        else:
            spool.seek(0)
            again = io.TextIOWrapper(spool, "utf-8", "surrogateescape", newline="\r")
            yield from _ended_by("\r", again.readline(most), again, most)


def _ended_by(end: str, line: str, file: TextIO, most: int) -> Iterator[str]:
    """`line`, which has just been read, and those after it, each cut to `most` characters."""
    while line:
        rest = line
        while len(rest) == most and not rest.endswith(end):
            rest = file.readline(most)
        yield line.rstrip("\r\n")
        line = file.readline(most)


def refuse_overwriting(output: File, inputs: Iterable[File]) -> None:
    """An input is never an output, under whatever name or descriptor."""
    written = _regular_file(1 if output is None else output)
    for path in inputs:
        if written and written == _regular_file(0 if path is None else path):
            raise OptionError(f"the output would overwrite {name_of(path)}. Name another file.")


def is_regular(path: File) -> bool:
    """Whether all of an input is there already, as it is not at a terminal or a pipe."""
    return _regular_file(0 if path is None else path) is not None


def _regular_file(file: str | os.PathLike[str] | int) -> tuple[int, int] | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None


def is_stream(path: Path) -> bool:
    """Whether it is a descriptor, a pipe or a device, which is written to and never replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def _descriptor(path: Path) -> int | None:
    """The number behind a name such as /dev/stdout, which may lead on to a regular file."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(40):  # the most links that Linux follows
        if os.path.realpath(path.parent) == descriptors and path.name.isdigit():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / os.readlink(path)
    return None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Write a file that takes the place of `path` only once it is complete."""
    if is_stream(path):
        descriptor = _descriptor(path)
        name = path if descriptor is None else os.dup(descriptor)
        with open(name, "wb") as stream, _as_text(stream, is_gzipped(path)) as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        create_successor(target, partial)
        with partial.open("wb") as data, _as_text(data, is_gzipped(path)) as file:
            yield file
        os.replace(partial, target)
    finally:
        if partial.exists():
            partial.unlink()


def create_successor(target: Path, draft: Path) -> None:
    """Make sure of a file that is to take `target`'s place, and so is just as private."""
    draft.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        draft.touch()
        return
    if not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
    mode = stat.S_IMODE(target.stat().st_mode)
    draft.touch(mode)
    draft.chmod(mode)


def _as_text(data: IO[bytes], gzipped: bool) -> TextIO:
    stream: Any = gzip.GzipFile("", "wb", fileobj=data, mtime=0) if gzipped else data
    return io.TextIOWrapper(stream, "utf-8", "replace", newline="")

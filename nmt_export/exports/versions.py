"""Make a version appear whole or not at all.

Work happens in a hidden folder of the base, which a server passes over, and which its writer
locks. The next export clears away any such folder whose writer died. An empty hidden file is named
after the highest number given so far, so that a version that was taken away has no namesake.
"""

from __future__ import annotations

import contextlib
import logging
import numbers
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import filelock

from ..errors import OptionError, PublishError
from . import manifest
from .repository import MAX_VERSION, format_of, is_whole, record_sizes, versions

log = logging.getLogger(__name__)

CONFLICT_CHOICES = ("fail", "bump", "replace")
_STAGE, _HIGHEST = ".nmt_export-staging-", ".nmt_export-highest-"
_LOCK, _MODEL, _REPLACED, _DROPPED = "lock", "model", "replaced-", "dropped-"
_STAGE_ENTRY = re.compile(f"{_LOCK}|{_MODEL}|({_REPLACED}|{_DROPPED})[+-]?[0-9]+")


@dataclass(frozen=True)
class Destination:
    base: Path
    version_number: int | None = None
    on_conflict: str = "fail"
    keep_versions: int | None = None

    def __post_init__(self) -> None:
        if self.on_conflict not in CONFLICT_CHOICES:
            raise OptionError(
                f"--on_conflict is {self.on_conflict!r}; choose from {', '.join(CONFLICT_CHOICES)}."
            )
        for name, lowest in (("version_number", 0), ("keep_versions", 1)):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, numbers.Integral) and lowest <= int(value) < MAX_VERSION
            ):
                raise OptionError(f"--{name} is {value!r}; pass a whole number from {lowest} on.")

    def target(self) -> Path:
        """Where the version goes as things stand. It exists only if it is to be replaced."""
        if format_of(self.base):
            raise PublishError(
                f"{self.base} is a version directory. Pass its parent as --export_path."
            )
        present = versions(self.base)
        taken = present.get(self.version_number) if self.version_number is not None else None
        if self.version_number is None or (taken and self.on_conflict == "bump"):
            return self.base / str(max([0, *present, *self._highest_marks()]) + 1)
        if taken and self.on_conflict == "fail":
            raise PublishError(
                f"version {self.version_number} exists in {self.base}. Leave out --version_number, "
                "or pass --on_conflict=bump or --on_conflict=replace."
            )
        if taken and not (_is_ours(taken) or _is_empty_folder(taken)):
            raise PublishError(
                f"nmt_export did not write {taken}, so it is not replaced. Move it away first."
            )
        return taken or self.base / str(self.version_number)

    def check_format(self, form: str | None) -> None:
        """A server that watches a base can run only one format."""
        target = self.target()
        for path in versions(self.base).values():
            if path != target and format_of(path) not in (None, form):
                raise PublishError(
                    f"{self.base} holds {format_of(path)} versions, and one base does not mix "
                    f"formats. Pass another folder as --export_path for {form}."
                )

    @contextlib.contextmanager
    def staging(self) -> Iterator[Path]:
        """A path to write the model to, which does not exist yet."""
        self.base.mkdir(parents=True, exist_ok=True)
        self.clear_leftovers()
        stage, lock = self._new_stage()
        try:
            yield stage / _MODEL
        finally:
            self._clear(stage, lock)

    def commit(self, model: Path) -> Path:
        """Give a staged model its number."""
        record_sizes(model)
        _flush(model)
        while True:
            self.check_format(format_of(model))
            target = self.target()
            if self.on_conflict == "replace" and self.version_number is not None:
                with contextlib.suppress(FileNotFoundError):
                    target.rename(model.parent / (_REPLACED + target.name))
            try:
                model.rename(target)  # fails if another export has just taken the number
                break
            except OSError:
                if not target.exists():
                    raise
                shutil.rmtree(model.parent / (_REPLACED + target.name), ignore_errors=True)
        if (model.parent / (_REPLACED + target.name)).exists():
            log.info("replaced the earlier %s.", target)
        self._mark_highest()
        self._drop_old_versions(target, model.parent)
        return target

    def clear_leftovers(self) -> None:
        for stage in self.base.glob(_STAGE + "*"):
            with contextlib.suppress(filelock.Timeout, OSError):
                if not stage.is_symlink() and all(map(_STAGE_ENTRY.fullmatch, os.listdir(stage))):
                    lock = filelock.FileLock(str(stage / _LOCK))
                    lock.acquire(timeout=0)
                    self._clear(stage, lock)

    def _highest_marks(self) -> dict[int, Path]:
        marks = {path.name[len(_HIGHEST) :]: path for path in self.base.glob(_HIGHEST + "*")}
        return {int(number): path for number, path in marks.items() if number.isdecimal()}

    def _mark_highest(self) -> None:
        """The new mark comes before the old ones go, so exports at once cannot lower it."""
        marks = self._highest_marks()
        highest = max([0, *versions(self.base), *marks])
        (self.base / f"{_HIGHEST}{highest}").touch()
        for number, mark in marks.items():
            if number < highest:
                with contextlib.suppress(FileNotFoundError):
                    mark.unlink()

    def _new_stage(self) -> tuple[Path, filelock.BaseFileLock]:
        while True:  # until it is locked, another export may take it for a leftover
            stage = Path(tempfile.mkdtemp(prefix=_STAGE, dir=self.base))
            lock = filelock.FileLock(str(stage / _LOCK))
            with contextlib.suppress(filelock.Timeout, FileNotFoundError):
                lock.acquire(timeout=0)
                if (stage / _LOCK).exists():
                    return stage, lock

    def _clear(self, stage: Path, lock: filelock.BaseFileLock) -> None:
        """Remove a stage, first putting back a version whose replacement never arrived."""
        try:
            for replaced in stage.glob(_REPLACED + "*"):
                home = self.base / replaced.name[len(_REPLACED) :]
                if not home.exists():
                    replaced.rename(home)
            shutil.rmtree(stage, ignore_errors=True)
        finally:
            lock.release()

    def _drop_old_versions(self, newest: Path, stage: Path) -> None:
        if self.keep_versions is None:
            return
        ours = [path for path in versions(self.base).values() if _is_ours(path)]
        # A damaged version must not take the place of one that can be rolled back to.
        kept = [path for path in ours if is_whole(path)][-self.keep_versions :]
        for path in ours[: ours.index(kept[0])] if kept else []:
            if path != newest:
                with contextlib.suppress(FileNotFoundError):
                    path.rename(stage / (_DROPPED + path.name))  # so that none is seen half deleted
                    log.info("deleted %s, for --keep_versions=%s.", path, self.keep_versions)


def _is_ours(path: Path) -> bool:
    return (path / manifest.FILE).is_file()


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _flush(folder: Path) -> None:
    """After a power cut, a version must not be there without its contents."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb+") as file:
                os.fsync(file.fileno())

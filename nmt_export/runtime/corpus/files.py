"""What a job reads and writes, and which of that can be looked through beforehand."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

from ...errors import OptionError
from ...text.files import File, is_regular, name_of, open_text
from .columns import ColumnNames, column_source
from .lines import Companions, Source

_TABLE_NAME = re.compile(r"\.(tsv|csv|jsonl|ndjson)(\.gz)?$", re.IGNORECASE)


class JobFiles:
    def __init__(
        self, sentences: Sequence[str], path: str | None, output: str | None, companions: Companions
    ) -> None:
        self._sentences, self._path, self._companions = sentences, path, companions
        self._companion_paths = [path for path in vars(companions).values() if path]
        self.output = Path(output) if output else None

    @property
    def inputs(self) -> list[File]:
        return [*self._companion_paths] if self._sentences else [self._path, *self._companion_paths]

    @property
    def reads_terminal(self) -> bool:
        return self._path is None and os.isatty(0)

    @property
    def writes_to_terminal(self) -> bool:
        return self.output is None and sys.stdout.isatty()

    @contextlib.contextmanager
    def source(self, columns: ColumnNames | None) -> Iterator[Source]:
        if columns is None:
            self._refuse_table()
            yield Source(self._path, self._sentences)
        elif self._path and is_regular(self._path):
            yield column_source(self._path, self._path, columns)
        else:  # how a table is quoted shows only in the whole of it
            with tempfile.TemporaryDirectory() as folder:
                yield column_source(self._copied_into(folder), name_of(self._path), columns)

    def _refuse_table(self) -> None:
        """Its header and other columns would be translated too."""
        if self._path and _TABLE_NAME.search(self._path):
            raise OptionError(
                f"{self._path} is named as a table. Say which column to translate with --column; "
                "or, to translate whole lines, send the file to standard input."
            )

    def _copied_into(self, folder: str) -> str:
        path = os.path.join(folder, "input")
        with open_text(self._path) as stream, open(path, "wb") as copy:
            shutil.copyfileobj(stream.buffer, copy)
        return path

    def checked_length(self, source: Source) -> int | None:
        """Read all input once, if it can be read again, so that a fault in it costs no time."""
        if source.can_repeat and all(map(is_regular, self._companion_paths)):
            return sum(1 for _ in self._companions.joined(source))
        return None

"""Send this package and an export to the executors, once for each application or session."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
import uuid
import weakref
import zipfile
from pathlib import Path
from typing import Any, Iterable

from ..runtime.local import identity_of

_PACKAGE = Path(__file__).parent.parent

_shipped: weakref.WeakKeyDictionary[Any, dict[str, str]] = weakref.WeakKeyDictionary()


def ship(session: Any, version_dir: Path) -> str:
    """Returns the export's name among Spark's files."""
    # Over Spark Connect there is no context, and files belong to the session.
    is_connect = type(session).__module__.startswith("pyspark.sql.connect")
    holder = session if is_connect else session.sparkContext
    if holder not in _shipped:
        files = (path for path in _PACKAGE.rglob("*") if "__pycache__" not in path.parts)
        package = _zip(_PACKAGE.parent, files)
        if is_connect:
            holder.addArtifacts(package, pyfile=True)
        else:
            holder.addPyFile(package)
    archives, identity = _shipped.setdefault(holder, {}), identity_of(version_dir)
    if identity not in archives:
        export = _zip(version_dir, version_dir.rglob("*"))
        if is_connect:
            holder.addArtifacts(export, archive=True)
        else:
            holder.addArchive(export)
        archives[identity] = os.path.basename(export)
    return archives[identity]


def _zip(root: Path, files: Iterable[Path]) -> str:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)  # executors may join at any time
    path = os.path.join(folder, f"nmt_export-{uuid.uuid4().hex}.zip")
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, file.relative_to(root))
    return path

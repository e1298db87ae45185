"""Translate a column of a Spark DataFrame. Needs the extra `spark`."""

from __future__ import annotations

import atexit
import functools
import os
import shutil
import tempfile
import uuid
import weakref
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import OptionError
from .exports.manifest import FILE as MANIFEST_FILE
from .exports.manifest import Manifest
from .exports.repository import find_version
from .runtime.local import LocalTranslator

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

SCHEMA = "struct<text: string, beams: array<string>, scores: array<float>, status: string>"

_shipped: weakref.WeakKeyDictionary[Any, dict[Any, str]] = weakref.WeakKeyDictionary()


def translate_column(
    frame: DataFrame,
    export: str | os.PathLike[str],
    input_column: str,
    output_column: str = "translation",
    **options: Any,
) -> DataFrame:
    """Add a struct column with each row's best `text`, all `beams`, their `scores` and a `status`.

    The export, a path on the driver, is shipped to the executors together with this package; they
    need TensorFlow, pandas and PyArrow. A null row gives null, and an over-long one `too_long`.
    `options` are decoding options, as for `translate`.
    """
    from pyspark.sql import functions, types

    version_dir = find_version(export)
    Manifest.read(version_dir).decoding(options)  # refuse them here, not in every task
    kinds = {field.name: field.dataType for field in frame.schema.fields}
    if not isinstance(kinds.get(input_column), (types.StringType, types.BinaryType)):
        raise OptionError(
            f"{input_column!r} must be a string column; the columns are {frame.dtypes}."
        )
    archive = _ship(frame.sparkSession.sparkContext, version_dir)

    def translate(sentences):  # type: ignore[no-untyped-def]  # Spark would evaluate annotations
        return _translate(archive, options, sentences)

    column = frame[_quoted(input_column)]
    # Nondeterministic keeps Spark from translating a row again for each use of the column.
    translated = functions.pandas_udf(translate, SCHEMA).asNondeterministic()(column)
    result = functions.col(_quoted(output_column))
    return frame.withColumn(output_column, translated).withColumn(
        output_column, functions.when(result.status.isNotNull(), result)
    )


def _quoted(column: str) -> str:
    """Or Spark would take a dot in the name for a struct's field."""
    return "`" + column.replace("`", "``") + "`"


def _translate(archive: str, options: dict[str, Any], sentences: Any) -> Any:
    import pandas

    present = sentences.dropna()
    texts = [value if isinstance(value, str) else bytes(value) for value in present]
    results = dict(zip(present.index, _translator(archive).translate(texts, **options)))
    rows = [
        (found.text, [beam.text for beam in found], [beam.score for beam in found], found.status)
        if found
        else (None,) * 4
        for found in map(results.get, sentences.index)
    ]
    return pandas.DataFrame(rows, columns=["text", "beams", "scores", "status"], dtype=object)


@functools.lru_cache(maxsize=2)
def _translator(archive: str) -> LocalTranslator:
    """Spark keeps its Python workers between tasks, so each loads the model once."""
    from pyspark import SparkFiles

    return LocalTranslator(SparkFiles.get(archive))


def _ship(context: Any, version_dir: Path) -> str:
    """Send the export once per application, and return its name among Spark's files."""
    if context not in _shipped:
        package = Path(__file__).parent
        context.addPyFile(_zip(package.parent, package.rglob("*.py")))
    archives = _shipped.setdefault(context, {})
    key = version_dir.resolve(), (version_dir / MANIFEST_FILE).stat().st_mtime_ns
    if key not in archives:
        path = _zip(version_dir, version_dir.rglob("*"))
        context.addArchive(path)
        archives[key] = os.path.basename(path)
    return archives[key]


def _zip(root: Path, files: Any) -> str:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)  # executors may join at any time
    path = os.path.join(folder, f"nmt_export-{uuid.uuid4().hex}.zip")
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, file.relative_to(root))
    return path

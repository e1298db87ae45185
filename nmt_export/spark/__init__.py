"""Translate a column of a Spark DataFrame. Needs the extra `spark`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ..errors import OptionError
from ..exports import contract
from ..exports.manifest import Manifest
from ..exports.opened import check_threads
from ..exports.repository import find_version
from ..runtime.glossary import Glossary
from ..runtime.local import check_signature, checked_for
from ..runtime.steering import Steering
from .shipping import ship
from .worker import Task

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame


def translate_column(
    frame: DataFrame,
    export: str | os.PathLike[str],
    input_column: str,
    output_column: str = "translation",
    *,
    options_column: str | None = None,
    glossary: Any = None,
    detailed: bool = False,
    best_only: bool = False,
    threads: int | None = None,
    **options: Any,
) -> DataFrame:
    """Add a struct column with each row's best `text`, all `beams`, their `scores` and a `status`.

    The export, a path on the driver, is shipped to the executors together with this package. A
    null row gives null, and no row fails the job.

    Args:
        options_column: a struct, or a JSON object as a string, with each row's own options.
        threads: for each task; by default `spark.task.cpus`.
        glossary, detailed, best_only, **options: as for `translate`.
    """
    from pyspark.sql import functions

    # Refuse mistakes here, not in every task.
    version_dir = find_version(export)
    manifest, call = Manifest.read(version_dir), Steering.of(options)
    terms = None if glossary is None else Glossary.of(glossary)
    checked_for(manifest, call, None, terms)
    check_threads(threads)
    if detailed:
        check_signature(manifest, "detailed")
    inputs = [_as_bytes(frame, input_column)]
    if options_column is not None:
        check_signature(manifest, contract.GUIDED)
        inputs.append(_as_bytes(frame, options_column, takes_struct=True))
    task = Task(ship(frame.sparkSession, version_dir), call, terms, detailed, best_only, threads)

    def translate(*columns):  # type: ignore[no-untyped-def]  # Spark would evaluate annotations
        return task.translate(*columns)

    # Nondeterministic keeps Spark from translating a row again for each use of the column.
    translated = functions.pandas_udf(translate, task.schema).asNondeterministic()(*inputs)
    result = functions.col(_quoted(output_column))
    return frame.withColumn(output_column, translated).withColumn(
        output_column, functions.when(result.status.isNotNull(), result)
    )


def _as_bytes(frame: DataFrame, name: str, takes_struct: bool = False) -> Column:
    """Spark's strings may hold any bytes, and Arrow fails the job if one is not UTF-8."""
    from pyspark.errors import AnalysisException
    from pyspark.sql import functions, types

    column = functions.col(_quoted(name))
    try:
        kind = frame.select(column).schema[0].dataType  # so names match as Spark matches them
    except AnalysisException:
        kind = None
    if takes_struct and isinstance(kind, types.StructType):
        return functions.to_json(column).cast("binary")
    if not isinstance(kind, (types.StringType, types.BinaryType)):
        wanted = "string or struct" if takes_struct else "string"
        raise OptionError(f"{name!r} must be one {wanted} column; the columns are {frame.dtypes}.")
    return column.cast("binary")


def _quoted(column: str) -> str:
    """Or Spark would take a dot in the name for a struct's field."""
    return "`" + column.replace("`", "``") + "`"

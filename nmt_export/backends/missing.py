"""The messages for a TensorFlow that cannot be imported, or an installation without it."""

from __future__ import annotations

import importlib.util
import sys

from ..errors import EngineError

_PYTHONS = ((3, 10), (3, 14))  # the first and last that current TensorFlow has wheels for
_FULL_PROJECT = "nmt-export-runtime only runs ONNX exports; install the full project."


def require_full_project(job: str, module: str) -> None:
    """`module` is one that the job needs and nmt-export-runtime lacks."""
    if importlib.util.find_spec(module) is None:
        raise EngineError(f"{job} needs {module}, which is missing. {_FULL_PROJECT}")


def import_failure(error: BaseException) -> EngineError:
    if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
        remedy = _FULL_PROJECT
        if not _PYTHONS[0] <= sys.version_info[:2] <= _PYTHONS[1]:
            remedy = "Use Python 3.10 to 3.14, or the environment that you train in."
        return EngineError(f"exporting and SavedModels need TensorFlow, which is missing. {remedy}")
    while error.__cause__ or error.__context__:  # TensorFlow wraps the cause in a page of advice
        error = error.__cause__ or error.__context__ or error
    cause = "".join(str(error).strip().splitlines()[:1])
    return EngineError(
        f"TensorFlow cannot be imported ({type(error).__name__}: {cause}). Usually NumPy or "
        "protobuf is too new for it: current TensorFlow needs 'numpy<2.6', and 1.15 needs "
        "'protobuf<3.21'. Install that, or use a new environment."
    )

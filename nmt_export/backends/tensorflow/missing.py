"""The one message for a TensorFlow that cannot be imported."""

from __future__ import annotations

import sys

from ...errors import EngineError

_PYTHONS = ((3, 10), (3, 14))  # the first and last that current TensorFlow has wheels for


def import_failure(error: BaseException) -> EngineError:
    if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
        remedy = "Run: pip install tensorflow 'numpy<2.6'"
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

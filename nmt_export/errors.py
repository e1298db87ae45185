"""Errors whose messages are written for users: each names a cause and a remedy."""

from __future__ import annotations

from typing import Iterable, Sequence


class NmtExportError(Exception):
    """Base of every error that nmt_export raises on purpose."""


class OptionError(NmtExportError, ValueError):
    """An option or an input has a value that cannot be used."""


class ModelError(NmtExportError):
    """A training directory cannot be exported as it is."""

    @classmethod
    def gathered(cls, subject: object, faults: Sequence[str]) -> ModelError:
        lines = "".join("\n- " + fault.replace("\n", "\n  ") for fault in faults)
        return cls(f"cannot export {subject}:{lines}")


class PublishError(NmtExportError):
    """A version directory could not be written."""


class VerificationError(PublishError):
    """The written files differ from the model, so they were not published."""

    @classmethod
    def of(cls, fault: str) -> VerificationError:
        return cls(
            f"the written model failed its check, so nothing was published: {fault}. "
            "Check the disk and export again."
        )


class LoadError(NmtExportError):
    """An export cannot be found or opened."""


class EngineError(NmtExportError):
    """TensorFlow or ONNX Runtime failed while it ran an export."""


class ServerError(NmtExportError):
    """A server cannot be reached or started, or it refused a request."""


def listing(items: Iterable[object], most: int = 6, separator: str = ", ") -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    if len(names) > most:
        names[most:] = [f"and {len(names) - most} more"]
    return separator.join(names)

"""A request that is not answered, in the terms of both protocols."""

from __future__ import annotations

from typing import NamedTuple


class Reason(NamedTuple):
    name: str  # for the log and the metrics, since a message may quote the request
    grpc_code: str
    http_status: int


MALFORMED = Reason("malformed", "INVALID_ARGUMENT", 400)
UNKNOWN_SIGNATURE = Reason("unknown_signature", "FAILED_PRECONDITION", 400)
TOO_LARGE = Reason("too_large", "INVALID_ARGUMENT", 400)
FOREIGN = Reason("foreign", "PERMISSION_DENIED", 403)
NOT_FOUND = Reason("not_found", "NOT_FOUND", 404)
BODY_TOO_LARGE = Reason("body_too_large", "RESOURCE_EXHAUSTED", 413)
FAILED = Reason("failed", "INTERNAL", 500)
UNIMPLEMENTED = Reason("unimplemented", "UNIMPLEMENTED", 501)
BUSY = Reason("busy", "UNAVAILABLE", 503)
STOPPING = Reason("stopping", "UNAVAILABLE", 503)
DEADLINE = Reason("deadline", "DEADLINE_EXCEEDED", 504)


class Refusal(Exception):
    def __init__(self, message: str, reason: Reason = MALFORMED) -> None:
        super().__init__(message)
        self.reason = reason

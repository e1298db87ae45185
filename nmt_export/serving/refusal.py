"""A request that is not answered, in the terms of both protocols."""

from __future__ import annotations

from grpc import StatusCode

_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.UNAVAILABLE: 503,
}


class Refusal(Exception):
    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code
        self.http_status = _HTTP_STATUS.get(code, 500)

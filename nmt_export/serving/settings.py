"""The flags of `serve`, other than what to serve."""

from __future__ import annotations

from dataclasses import dataclass

from ..exports.serving_advice import REST_TIMEOUT_MS


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8500
    rest_api_port: int = 8501
    allow_host: tuple[str, ...] = ()
    allow_origin: tuple[str, ...] = ()
    threads: int | None = None
    file_system_poll_wait_seconds: float = 1.0
    allow_version_labels_for_unavailable_models: bool = False
    max_body_bytes: int = 4 << 20
    max_queued_requests: int = 512
    max_queued_work: int = 60_000
    max_queued_bytes: int = 2 << 30
    rest_api_timeout_in_ms: int = REST_TIMEOUT_MS
    shutdown_seconds: float = 30.0

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

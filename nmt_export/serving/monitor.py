"""Metrics and the log. Neither ever holds a user's text."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import time
import traceback
from typing import Iterator

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from .admission import Admission
from .models import Models
from .refusal import FAILED, Refusal

log = logging.getLogger(__name__)

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128, 256)


def log_with_times() -> None:
    handler = logging.StreamHandler()
    form = logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z")
    handler.setFormatter(form)
    logging.getLogger("nmt_export").handlers = [handler]


def http_logger() -> logging.Logger:
    """For aiohttp, whose own lines quote what it could not parse."""

    def without_details(record: logging.LogRecord) -> bool:
        record.msg, record.args, record.exc_info = "dropped a faulty HTTP request.", (), None
        record.levelname = "WARNING"
        return True

    logger = log.getChild("http")
    logger.addFilter(without_details)
    return logger


class Monitor:
    def __init__(self, models: Models, admission: Admission) -> None:
        self._models, self._admission = models, admission
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "nmt_requests", "Requests, by outcome.", ["protocol", "outcome"], registry=registry
        )
        self._seconds = Histogram(
            "nmt_request_seconds",
            "Time to answer.",
            ["protocol"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._batches = Histogram(
            "nmt_batch_rows",
            "Rows in each call to a model.",
            ["model", "signature"],
            buckets=_ROWS,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    @contextlib.contextmanager
    def request(self, protocol: str) -> Iterator[None]:
        """Count a request, and log it unless it is answered. Any failure leaves as a refusal."""
        began, outcome = time.monotonic(), FAILED.name
        try:
            yield
            outcome = "ok"
        except Refusal as refusal:
            outcome = refusal.reason.name
            raise
        except (asyncio.CancelledError, ConnectionError):
            outcome = "abandoned"
            raise
        except Exception as error:
            places = "".join(traceback.format_tb(error.__traceback__))
            log.error("%s in the server itself, at:\n%s", type(error).__name__, places)
            raise Refusal("The server failed; its log says where.", FAILED) from error
        finally:
            seconds = time.monotonic() - began
            self._requests.labels(protocol, outcome).inc()
            if outcome == "ok":
                self._seconds.labels(protocol).observe(seconds)
            else:
                log.warning("%s request not answered, after %.3f s: %s", protocol, seconds, outcome)

    def count_batch(self, model: str, signature: str, rows: int) -> None:
        self._batches.labels(model, signature).observe(rows)

    def exposition(self) -> bytes:
        return prometheus_client.generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """The figures that are read when Prometheus asks."""
        loaded = GaugeMetricFamily(
            "nmt_version_loaded", "1 for each version being served.", labels=["model", "version"]
        )
        for name, model in self._models.by_name.items():
            for number in model.versions:
                loaded.add_metric([name, str(number)], 1)
        yield loaded
        requests, work, memory = (
            GaugeMetricFamily(f"nmt_queued_{name}", f"As --max_queued_{name}.", labels=["size"])
            for name in ("requests", "work", "bytes")
        )
        for size, load in (("small", self._admission.small), ("large", self._admission.large)):
            requests.add_metric([size], load.requests)
            work.add_metric([size], load.work)
            memory.add_metric([size], load.memory)
        yield from (requests, work, memory)

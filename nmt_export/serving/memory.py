"""Give a retired version's memory back to the system."""

from __future__ import annotations

import ctypes
import gc
import platform
import threading

from ..exports.opened import OpenExport

_released = threading.Event()


def release(export: OpenExport) -> None:
    """When a version's last request has ended, which can be long after it was retired."""
    export.close()
    _released.set()


def give_back() -> None:
    """A graph is full of cycles, and glibc keeps what each thread has freed."""
    if _released.is_set():
        _released.clear()
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)

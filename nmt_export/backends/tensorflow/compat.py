"""The one place that imports TensorFlow, whose V1 API is the same from 1.15 on."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import tempfile
import threading
from pathlib import Path
from typing import Any, Iterator

from ..missing import import_failure

try:
    import tensorflow
    from google.protobuf.message import DecodeError
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
    from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto
except Exception as error:  # a NumPy or protobuf that does not suit it raises all kinds
    raise import_failure(error) from error

__all__ = ["BundleEntryProto", "DecodeError", "SavedModel", "Tensor", "tensorflow", "tf"]

tf: Any = tensorflow.compat.v1
Tensor = Any

_environment = threading.Lock()
_OWN_THREADS = "TF_OVERRIDE_GLOBAL_THREADPOOL"


@contextlib.contextmanager
def without_warnings() -> Iterator[None]:
    """The V1 API warns that it is old."""
    logger = logging.getLogger("tensorflow")
    logger.addFilter(_is_error)
    try:
        yield
    finally:
        logger.removeFilter(_is_error)


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


def imported(graph_def: Any) -> Any:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


def cpu_session(graph: Any, threads: int = 0) -> Any:
    """A session that takes no GPU memory, and runs ops side by side, each on one thread."""
    config = tf.ConfigProto(
        device_count={"GPU": 0},
        intra_op_parallelism_threads=1,
        inter_op_parallelism_threads=threads,
    )
    # Grappler takes longer than many requests and finds next to nothing to gain in our graph.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with _environment, contextlib.ExitStack() as restore:
        # Without this, a process's first session would set the thread count of all later ones.
        if _OWN_THREADS not in os.environ:
            os.environ[_OWN_THREADS] = "1"
            restore.callback(os.environ.pop, _OWN_THREADS)
        return tf.Session(graph=graph, config=config)


def reads_as_pattern(path: Path) -> bool:
    return re.search(r"[][*?\\]", path.as_posix()) is not None


@contextlib.contextmanager
def literal_prefix(prefix: Path) -> Iterator[str]:
    """A name for a checkpoint's files that TensorFlow will not take for a pattern."""
    prefix = prefix.absolute()
    if not reads_as_pattern(prefix):
        yield str(prefix)
        return
    with tempfile.TemporaryDirectory() as links:
        for file in prefix.parent.iterdir():
            if file.name.startswith(prefix.name + "."):
                Path(links, "plain" + file.name[len(prefix.name) :]).symlink_to(file)
        yield str(Path(links, "plain"))

"""The files that only TensorFlow Serving reads: warm-up requests and batching parameters."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from ...exports import contract
from .compat import tf
from .protowire import field

WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
BATCHING_FILE = "batching_params.pbtxt"

# The graph takes any batch size and bounds its own memory, so nothing is padded, and a large
# request is not refused. Outputs differ in width, so the server must not split requests.
BATCHING_PARAMETERS = """\
max_batch_size { value: 1024 }
batch_timeout_micros { value: 2000 }
max_enqueued_batches { value: 8 }
num_batch_threads { value: 1 }
"""


def write(folder: Path, sentences: Sequence[str]) -> None:
    (folder / BATCHING_FILE).write_text(BATCHING_PARAMETERS)
    with tf.io.TFRecordWriter(str((folder / WARMUP_FILE).absolute())) as writer:
        # A server prepares each set of outputs on its first use.
        for signature in (contract.DEFAULT_SIGNATURE, "best"):
            writer.write(_predict_log(signature, sentences))


def _predict_log(signature: str, sentences: Sequence[str]) -> bytes:
    """A PredictionLog, by the field numbers of tensorflow_serving/apis."""
    tensor = tf.make_tensor_proto(list(sentences), tf.string).SerializeToString()
    model_spec = field(1, field(3, signature.encode()))
    inputs = field(2, field(1, contract.INPUT.encode()) + field(2, tensor))
    return field(6, field(1, model_spec + inputs))  # predict_log, request

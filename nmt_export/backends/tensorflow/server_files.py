"""The files that only TensorFlow Serving reads: warm-up requests and batching parameters."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

from ...exports import contract, examples
from ...exports.contract import SignatureKeys
from ...exports.serving_advice import BATCHING_PARAMETERS
from ..protowire import field
from .compat import tf

WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")
BATCHING_FILE = "batching_params.pbtxt"


def write(folder: Path, sentences: Sequence[str], signatures: Mapping[str, SignatureKeys]) -> None:
    (folder / BATCHING_FILE).write_text(BATCHING_PARAMETERS)
    rows = [sentence.encode() for sentence in sentences]
    other_inputs = {
        contract.OPTIONS: [b""] * len(rows),
        contract.EXAMPLES: list(map(examples.serialized, rows)),
    }
    with tf.io.TFRecordWriter(str((folder / WARMUP_FILE).absolute())) as writer:
        # A server prepares each set of inputs and outputs on its first use.
        for name, keys in sorted(signatures.items()):
            inputs = {key: other_inputs.get(key, rows) for key in keys.inputs}
            writer.write(_predict_log(name, inputs))


def _predict_log(signature: str, inputs: Mapping[str, Sequence[bytes]]) -> bytes:
    """A PredictionLog, by the field numbers of tensorflow_serving/apis."""
    request = field(1, field(3, signature.encode()))  # model_spec, signature_name
    for key, rows in inputs.items():
        tensor = tf.make_tensor_proto(list(rows), tf.string).SerializeToString()
        request += field(2, field(1, key.encode()) + field(2, tensor))
    return field(6, field(1, request))  # predict_log, request

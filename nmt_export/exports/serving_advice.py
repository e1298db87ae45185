"""How to serve an export: the one source for the docs, and for the last lines of commands."""

from __future__ import annotations

import shlex
from pathlib import Path

from . import contract
from .flags import SAVED_MODEL

REST_TIMEOUT_MS = 600_000  # TF Serving's own 30 s is too short for a full batch of a large model

TF_SERVING_FLAGS = (
    "--enable_batching",
    "--enable_per_model_batching_parameters",
    "--tensorflow_intra_op_parallelism=1",
    # A request holds a thread while it waits for its batch, and there are 4 a core by default.
    "--grpc_max_threads=256",
    "--rest_api_num_threads=256",
    f"--rest_api_timeout_in_ms={REST_TIMEOUT_MS}",
)

# The graph takes any batch size and bounds its own memory, so nothing is padded, and a large
# request is not refused. Outputs differ in width, so the server must not split requests.
BATCHING_PARAMETERS = """\
max_batch_size { value: 1024 }
batch_timeout_micros { value: 2000 }
max_enqueued_batches { value: 8 }
"""

_SERVE = "python -m nmt_export serve"


def for_base(base: Path, export_format: str) -> dict[str, str]:
    """Commands that serve the newest version in `base`, by their labels."""
    commands = {"Serve it": f"{_SERVE} {shlex.quote(str(base))}"}
    if export_format == SAVED_MODEL:
        commands["TF Serving"] = _tf_serving(
            f"--model_name={contract.DEFAULT_MODEL_NAME}", f"--model_base_path={base.absolute()}"
        )
    return commands


def for_config(config_file: Path, export_format: str) -> dict[str, str]:
    """Commands that serve every model of a model config file, by their labels."""
    flag = f"--model_config_file={config_file}"
    commands = {"Serve them all": f"{_SERVE} {shlex.quote(flag)}"}
    if export_format == SAVED_MODEL:
        commands["TF Serving"] = _tf_serving(flag)
    return commands


def _tf_serving(*models: str) -> str:
    words = ("tensorflow_model_server", "--rest_api_port=8501", *models, *TF_SERVING_FLAGS)
    return " ".join(map(shlex.quote, words))

"""`python -m nmt_export serve`"""

from __future__ import annotations

import importlib.util
from typing import Any

import click

from ..backends.quiet import import_tensorflow_quietly
from ..errors import OptionError, ServerError
from ..exports import contract

_PORT = click.IntRange(0, 65535)
_POSITIVE = click.IntRange(1)


@click.command()
@click.argument("base", required=False)
@click.option("--model_base_path", help="Another way to give BASE.")
@click.option("--model_name", default=contract.DEFAULT_MODEL_NAME, show_default=True)
@click.option(
    "--model_config_file", help="Several models, in TF Serving's format, instead of BASE."
)
@click.option(
    "--port", type=_PORT, default=8500, show_default=True, help="For gRPC; 0 turns it off."
)
@click.option(
    "--rest_api_port",
    type=_PORT,
    default=8501,
    show_default=True,
    help="For REST and the page; 0 turns it off.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--file_system_poll_wait_seconds",
    type=click.FloatRange(0),
    default=1.0,
    show_default=True,
    help="0 looks only once.",
)
@click.option("--max_body_bytes", type=_POSITIVE, default=4 << 20, show_default=True)
@click.option("--max_queued_requests", type=_POSITIVE, default=512, show_default=True)
def serve(
    base: str | None,
    model_base_path: str | None,
    model_name: str,
    model_config_file: str | None,
    **settings: Any,
) -> None:
    """Serve the newest version in BASE with TensorFlow Serving's REST and gRPC protocols."""
    if [base, model_base_path, model_config_file].count(None) != 2:
        raise OptionError("name what to serve once: as BASE, or with --model_config_file.")
    if not (settings["port"] or settings["rest_api_port"]):
        raise OptionError("--port and --rest_api_port are both 0. Give at least one.")
    if not all(map(importlib.util.find_spec, ("aiohttp", "grpc", "tensorflow_serving"))):
        raise ServerError(
            "serving needs the extra `serve`. In the project's folder: pip install '.[serve]'"
        )
    import_tensorflow_quietly()
    from ..serving import config
    from ..serving.server import Settings, run

    if model_config_file:
        models = config.read(model_config_file)
    else:
        models = [config.single(model_name, base or model_base_path or "")]
    run(models, Settings(**settings))

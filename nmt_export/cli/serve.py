"""`python -m nmt_export serve`"""

from __future__ import annotations

import functools
import importlib.util
import logging
from typing import Any

import click

from ..backends.quiet import import_tensorflow_quietly
from ..errors import OptionError, ServerError
from ..exports import contract, repository
from ..exports.flags import SAVED_MODEL
from ..serving import config
from ..serving.settings import Settings
from .flags import section

log = logging.getLogger(__name__)

_PORT = click.IntRange(0, 65535)
_POSITIVE = click.IntRange(1)
_SECONDS = click.FloatRange(0, 86_400)

_REST_NEEDS = ("aiohttp", "prometheus_client")
_CONFIG_NEEDS = ("tensorflow", "tensorflow_serving")
_GRPC_NEEDS = (*_CONFIG_NEEDS, "grpc", "grpc_health")
_REMEDY = "the full project with the extra `serve`. In its folder: pip install '.[serve]'"


def _setting(name: str, kind: Any, help: str, **details: Any) -> Any:
    default = getattr(Settings, name)
    return click.option(
        f"--{name}", type=kind, default=default, show_default=True, help=help, **details
    )


@click.command()
@click.argument("base", required=False)
@click.option("--model_base_path", help="Another way to give BASE.")
@click.option("--model_name", help=f"Its name in URLs. Default: {contract.DEFAULT_MODEL_NAME}.")
@click.option(
    "--model_config_file", help="Several models, in TF Serving's format, instead of BASE."
)
@click.option(
    "--threads", type=click.IntRange(1, 1024), help="For each model. Default: the usable cores."
)
@_setting("file_system_poll_wait_seconds", _SECONDS, "For versions and the config; 0 looks once.")
@_setting(
    "allow_version_labels_for_unavailable_models",
    bool,
    "Let the config file label a version before it is loaded.",
    is_flag=True,
)
@section("Listening")
@click.option("--port", type=_PORT, help=f"For gRPC; 0 turns it off. Default: {Settings.port}.")
@_setting("rest_api_port", _PORT, "For REST and the page; 0 turns it off.")
@_setting("host", str, "The address to listen on.")
@_setting("allow_host", str, "Another name that clients use.", multiple=True, metavar="NAME")
@_setting("allow_origin", str, "A site whose pages may call.", multiple=True, metavar="URL")
@section("Limits")
@_setting("max_body_bytes", _POSITIVE, "Of one request.")
@_setting("max_queued_requests", _POSITIVE, "Small ones, and as many large ones.")
@_setting("max_queued_work", _POSITIVE, "In ordinary sentences. One request may take half.")
@_setting("max_queued_bytes", _POSITIVE, "Of bodies and replies. One request may take half.")
@_setting("rest_api_timeout_in_ms", _POSITIVE, "The deadline of a REST request.")
@_setting("shutdown_seconds", _SECONDS, "For requests under way at SIGINT or SIGTERM.")
def serve(
    base: str | None,
    model_base_path: str | None,
    model_name: str | None,
    model_config_file: str | None,
    port: int | None,
    **flags: Any,
) -> None:
    """Serve exports over REST and gRPC, with a page to try them.

    The newest version in BASE is served, with TensorFlow Serving's protocols.
    """
    if [base, model_base_path, model_config_file].count(None) != 2:
        raise OptionError("name what to serve once: as BASE, or with --model_config_file.")
    if model_config_file is not None and model_name is not None:
        raise OptionError("--model_config_file names its own models. Drop --model_name.")
    _require(_REST_NEEDS, "serving")
    settings = Settings(port=_grpc_port(port), **flags)
    if not (settings.port or settings.rest_api_port):
        raise OptionError("gRPC is off and --rest_api_port is 0. Give at least one port.")
    from ..serving.server import run

    if model_config_file is not None:
        _require(_CONFIG_NEEDS, "--model_config_file")
        import_tensorflow_quietly()
        from ..serving import config_file

        run(functools.partial(config_file.read, model_config_file), settings)
    else:
        name = contract.DEFAULT_MODEL_NAME if model_name is None else model_name
        model = config.single(name, base or model_base_path or "")
        formats = map(repository.format_of, repository.versions(model.base).values())
        if settings.port or (SAVED_MODEL in formats and _has(["tensorflow"])):
            import_tensorflow_quietly()
        run(lambda: [model], settings)


def _grpc_port(given: int | None) -> int:
    if given:
        _require(_GRPC_NEEDS, "--port is for gRPC, which")
    if given is not None:
        return given
    if _has(_GRPC_NEEDS):
        return Settings.port
    log.info("gRPC is off. It needs %s", _REMEDY)
    return 0


def _has(modules: Any) -> bool:
    return all(map(importlib.util.find_spec, modules))


def _require(modules: tuple[str, ...], subject: str) -> None:
    if not _has(modules):
        raise ServerError(f"{subject} needs {_REMEDY}")

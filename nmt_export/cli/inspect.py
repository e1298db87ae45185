"""`python -m nmt_export inspect`"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import click

from ..backends.quiet import import_tensorflow_quietly
from ..exports import repository
from ..exports.manifest import Manifest
from ..flags import pick
from ..reader.flags import ReadFlags
from .flags import CKPT_HELP, reading_flags


@click.command()
@click.argument("path", metavar="MODEL_DIR_OR_EXPORT", type=click.Path(exists=True, path_type=Path))
@click.option("--ckpt", help=CKPT_HELP)
@reading_flags
def inspect(path: Path, **flags: Any) -> None:
    """Describe a training directory or an export."""
    if repository.is_export(path) and not (path / "hparams").exists():
        _describe_export(path)
        return
    import_tensorflow_quietly()
    from ..reader.run import locate
    from ..reader.summary import summarise

    fields, error = summarise(locate(path, pick(ReadFlags, flags)))
    echo_fields(fields)
    if error:
        raise error


def _describe_export(path: Path) -> None:
    version_dir = repository.find_version(path)
    manifest = Manifest.read(version_dir)
    signatures = [
        f"{name}({', '.join(signature.inputs)}) -> {', '.join(signature.outputs)}"
        for name, signature in manifest.signatures.items()
    ]
    echo_fields(
        {
            "Export": version_dir,
            **export_fields(manifest),
            "Vocabularies": "{src_vocab_size} source, {tgt_vocab_size} target".format(
                **vars(manifest.model)
            ),
            "Written by": "nmt_export {nmt_export} on TensorFlow {tensorflow}".format(
                **vars(manifest.origin)
            ),
            "Signatures": "\n".join(signatures),
        }
    )


def export_fields(manifest: Manifest) -> dict[str, str]:
    return {
        "Checkpoint": "{checkpoint} of {run}".format(**vars(manifest.origin)),
        "Model": "{src} to {tgt}; {architecture}".format(**vars(manifest.model)),
        "Options": str(manifest.options),
        "Input": manifest.input_form(),
    }


def echo_fields(fields: Mapping[str, object]) -> None:
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        click.echo(name.ljust(width) + str(value).replace("\n", "\n" + " " * width))

"""`python -m nmt_export inspect`"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import click

from ..backends.quiet import import_tensorflow_quietly
from ..errors import LoadError, OptionError
from ..exports import repository, serving_advice
from ..exports.flags import NOT_QUANTIZED
from ..exports.manifest import Manifest
from ..flags import pick
from ..reader import hparams
from ..reader.flags import ReadFlags
from .flags import CKPT_HELP, declared


@click.command()
@click.argument("path", metavar="MODEL_DIR_OR_EXPORT", type=click.Path(exists=True, path_type=Path))
@click.option("--ckpt", help=CKPT_HELP)
@declared(ReadFlags, without=("out_dir", "ckpt", "fork_flag", "skip_dev_check"))
def inspect(path: Path, **flags: Any) -> None:
    """Describe a training directory or an export."""
    if repository.is_export(path) and not hparams.file_in(path):
        given = [name for name, value in flags.items() if value not in (None, ())]
        if given:
            raise OptionError(f"--{given[0]} is for a training directory, and {path} is an export.")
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
    model, origin = manifest.model, manifest.origin
    echo_fields(
        {
            "Export": version_dir,
            **export_fields(manifest),
            "Vocabularies": f"{model.src_vocab_size} source, {model.tgt_vocab_size} target",
            "Written by": f"nmt_export {origin.nmt_export} on TensorFlow {origin.tensorflow}",
            "Signatures": "\n".join(signatures),
            **serving_advice.for_base(version_dir.parent, manifest.format),
        }
    )
    damage = repository.damage(version_dir)
    if damage:
        raise LoadError(f"{version_dir} is not whole: {damage}. Copy it again, or export again.")


def export_fields(manifest: Manifest) -> dict[str, str]:
    model, origin = manifest.model, manifest.origin
    weights = f"the mean of {', '.join(origin.averaged)}" if origin.averaged else origin.checkpoint
    fields = {
        "Checkpoint": f"{weights} of {origin.run}",
        "Ensemble with": "\n".join(origin.ensemble),
        "Model": f"{model.src} to {model.tgt}; {model.architecture}",
        "Format": _format(manifest),
        "Options": str(manifest.options),
        "Input": manifest.input_form(),
        "Ordinary text": _ordinary_text(manifest),
        "As in float32": origin.float32_agreement,
        "Reproduces": origin.dev_check,
    }
    return {name: value for name, value in fields.items() if value}


def _format(manifest: Manifest) -> str:
    if not manifest.approximate:
        return manifest.format
    savings = [] if manifest.quantization == NOT_QUANTIZED else [manifest.quantization]
    if manifest.shortlist:
        savings.append("a shortlist")
    return (
        f"{manifest.format} with {' and '.join(savings)}; approximate, so beams may differ from "
        "the trainer's"
    )


def _ordinary_text(manifest: Manifest) -> str:
    model = manifest.model
    if model.raw_text_fault:
        return f"not possible: {model.why_no_raw_text}"
    if model.recipe and not manifest.options.raw_text:
        return f"{model.recipe}\nTo send and get it, pass --raw_text to export or translate."
    return model.recipe


def echo_fields(fields: Mapping[str, object]) -> None:
    width = max(map(len, fields)) + 2
    for name, value in fields.items():
        click.echo(name.ljust(width) + str(value).replace("\n", "\n" + " " * width))

"""The whole export: read, build, stage, verify, publish."""

from __future__ import annotations

import contextlib
import logging
import os
from pathlib import Path
from typing import Any

from ..backends.tensorflow.compat import reads_as_pattern
from ..errors import OptionError
from ..flags import flags_of, given_flags, pick, reject_unknown
from ..options import PHRASE_FLAGS, Decoding
from ..reader import checkpoints
from ..reader.flags import ReadFlags
from ..reader.paths import is_local
from ..reader.run import Run, locate
from ..text.flags import TextFlags
from .flags import SAVED_MODEL, FormatFlags
from .prepared import explained
from .preparing import prepare
from .versions import Destination

log = logging.getLogger(__name__)

DESTINATION_FLAGS = ("version_number", "on_conflict", "keep_versions")
_RECORDS = (ReadFlags, FormatFlags, TextFlags, Decoding)


def export(model: Any, export_path: str | os.PathLike[str] | None, flags: dict[str, Any]) -> Path:
    flags = _checked(flags)
    decoding_flags, form = given_flags(Decoding, flags), pick(FormatFlags, flags)
    Decoding().updated(**decoding_flags)  # a bad flag is refused before any reading
    run = locate(model, pick(ReadFlags, flags))
    if export_path and not is_local(os.fspath(export_path)):
        raise OptionError(
            f"{export_path} is remote. Export to this machine, then copy the version."
        )
    base = Path(export_path).expanduser() if export_path else run.folder / "export"
    destination = Destination(
        base, **{name: flags[name] for name in DESTINATION_FLAGS if name in flags}
    )
    with explained(destination):
        destination.clear_leftovers()
        destination.target()
        destination.check_format(form.format)

    prepared = prepare(
        run, flags.get("model_creator"), decoding_flags, form, pick(TextFlags, flags)
    )
    with contextlib.closing(prepared):
        decoding = prepared.decoding(decoding_flags)
        if flags.get("num_translations_per_input", 1) > decoding.beam_width:
            raise OptionError(
                f"an export returns its {decoding.beam_width} beams. For more translations pass "
                f"--beam_width={flags['num_translations_per_input']}."
            )
        version_dir = prepared.publish(destination, decoding, last=True)
    _note_choices(run, form, version_dir)
    return version_dir


def _checked(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that are given."""
    for name in PHRASE_FLAGS:
        if flags.get(name):
            raise OptionError(
                f"{name} belongs to a request, not to an export. Pass it to translate."
            )
    declared = [name for record in _RECORDS for name in flags_of(record)]
    extras = ("model_creator", "num_translations_per_input")
    reject_unknown(flags, (*declared, *DESTINATION_FLAGS, *extras))
    return {name: value for name, value in flags.items() if value is not None}


def _note_choices(run: Run, form: FormatFlags, version_dir: Path) -> None:
    sides = dict.fromkeys(prefix.parent for prefix in checkpoints.in_side_folders(run.folder))
    best = [folder.name for folder in sides if "best_" in folder.name]
    if best and run.prefix.parent not in sides and not (run.flags.ckpt or run.averaged_names):
        choices = " or ".join(f"--ckpt={name}" for name in sorted(best, key=len))
        log.warning(
            "this is not the run's best checkpoint by its dev score; for that pass %s.", choices
        )
    if form.format == SAVED_MODEL and reads_as_pattern(version_dir.absolute()):
        log.warning(
            "TensorFlow's own loaders misread [ ] * ? in a path. Move the export before serving it."
        )

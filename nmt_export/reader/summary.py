"""What a training directory holds, as far as it can be read."""

from __future__ import annotations

import contextlib

from ..errors import ModelError
from . import checkpoints
from .architecture import describe
from .bundle import open_bundle
from .ensemble import read_models
from .read import recorded_decoding
from .run import Run
from .sides import Sides
from .variables import vocabulary_sizes


def summarise(run: Run) -> tuple[dict[str, str], ModelError | None]:
    """Fields to show, and the error that exporting would end in."""
    with open_bundle(run.prefix) as bundle:
        shapes, training_state = bundle.shapes, bundle.training_state
    present = checkpoints.in_folder(run.folder) + checkpoints.in_side_folders(run.folder)
    fields = {
        "Directory": str(run.folder),
        "Checkpoint": run.checkpoint_name,
        "All checkpoints": ", ".join(str(prefix.relative_to(run.folder)) for prefix in present),
    }
    with contextlib.suppress(ModelError):  # reported below, with everything else
        sides = Sides(run, run.hparams(shapes))
        sizes = vocabulary_sizes(sides.shared, shapes)
        fields["Vocabularies"] = "{} source, {} target, by the weights".format(*sizes)
        fields["Model"] = (
            f"{sides.language('src')} to {sides.language('tgt')}; {describe(sides.hparams)}"
        )
        fields["Options"] = str(recorded_decoding(sides.hparams, {}))
    fault = None
    try:
        reading = read_models(run)[0]
        fields["Vocabularies"] = "\n".join(
            f"{len(v.words)} in {v.path}" for v in reading.vocabularies
        )
    except ModelError as error:
        fault = error
    lines = [f"{name} {list(shapes[name])}" for name in sorted(shapes)]
    fields["Variables"] = "\n".join([*lines, f"and {len(training_state)} of training state"])
    return fields, fault

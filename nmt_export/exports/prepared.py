"""A model that has been read and built once, and can be published with any options."""

from __future__ import annotations

import contextlib
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Sequence

from ..backends.tensorflow.compat import tf
from ..backends.tensorflow.draft import Draft as SavedDraft
from ..backends.tensorflow.servable import cause_of
from ..errors import EngineError, LoadError, PublishError, VerificationError
from ..options import Decoding
from ..reader.hparams import Hparams
from ..reader.read import recorded_decoding
from . import agreement, contract
from .blueprint import Draft
from .dev_check import DevCheck
from .flags import FormatFlags
from .manifest import Manifest, ModelFacts, Origin
from .opened import open_export
from .versions import Destination


@dataclass(frozen=True)
class Yardstick:
    """The whole model in float32, for an export that is not itself that model in TensorFlow."""

    draft: SavedDraft
    sentences: Sequence[str]
    kind: str  # what the sentences are, in words


@dataclass
class Prepared:
    draft: Draft
    hparams: Hparams
    form: FormatFlags
    model: ModelFacts
    origin: Origin
    dev_check: DevCheck | None
    yardstick: Yardstick | None

    def decoding(self, flags: dict[str, Any]) -> Decoding:
        decoding = recorded_decoding(self.hparams, flags)
        # What follows from raw_text depends on the model, so that flag is applied again.
        return self.model.decoding(dataclasses.replace(decoding, raw_text=False), flags)

    def publish(
        self,
        destination: Destination,
        decoding: Decoding,
        same_weights: Path | None = None,
        last: bool = False,
        **origin: Any,
    ) -> Path:
        """After the `last` write the draft is closed, so that verifying has its memory."""
        manifest = Manifest(
            options=decoding,
            model=self.model,
            origin=dataclasses.replace(self.origin, **origin),
            signatures=contract.signatures(self.model.attention, bool(self.model.model_creator)),
            format=self.form.format,
            quantization=self.form.quantization,
            shortlist=self.form.shortlist_prefix is not None,
        )
        verify = self.draft.verifier(manifest)
        with explained(destination), destination.staging() as folder:
            manifest.write(folder)
            self.draft.write(folder, manifest, same_weights)
            if last:
                self.draft.close()
            verify(folder)
            if self.yardstick:
                _measure(folder, manifest, self.yardstick)
            if self.dev_check:
                self.dev_check.apply(folder)
            return destination.commit(folder)

    def close(self) -> None:
        self.draft.close()
        if self.yardstick:
            self.yardstick.draft.close()


def _measure(folder: Path, manifest: Manifest, yardstick: Yardstick) -> None:
    """Refuse an export that strays from the yardstick. An approximate one records how far."""
    exact, sentences = yardstick.draft.opened(manifest), yardstick.sentences
    try:
        with contextlib.closing(open_export(folder)) as written:
            if not manifest.approximate:
                agreement.check_exact(written, exact, sentences)
                return
            same = agreement.approximate_agreement(written, exact, sentences)
    except (LoadError, EngineError) as error:
        raise VerificationError.of(f"it does not run: {cause_of(error)}") from error
    finding = f"{same} of {len(sentences)} {yardstick.kind}"
    origin = dataclasses.replace(manifest.origin, float32_agreement=finding)
    dataclasses.replace(manifest, origin=origin).write(folder)


@contextlib.contextmanager
def explained(destination: Destination) -> Iterator[None]:
    try:
        yield
    except (OSError, tf.errors.OpError) as error:
        cause = getattr(error, "strerror", None) or cause_of(error).rpartition("; ")[2]
        raise PublishError(
            f"cannot write to {destination.base}: {cause}. Free some space, or pass a folder that "
            "you can write to as --export_path."
        ) from error

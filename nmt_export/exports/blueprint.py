"""What a back end makes an export from, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Sequence

from typing_extensions import Protocol

from ..network.weights import Network
from ..text.side import TextSide
from .manifest import Manifest

if TYPE_CHECKING:
    from ..search.lexicon import Shortlist


@dataclass(frozen=True)
class Blueprint:
    networks: Sequence[Network]  # several make an ensemble
    text_side: TextSide
    shortlist: Shortlist | None = None

    @property
    def has_attention(self) -> bool:
        return any(network.decoder.attention for network in self.networks)


class Draft(Protocol):
    """An export before it is written. It can be written several times, with other options."""

    def write(self, folder: Path, manifest: Manifest, same_weights: Path | None) -> None:
        """`same_weights` is a version written from this draft, whose files are then shared."""

    def verifier(self, manifest: Manifest) -> Callable[[Path], None]:
        """Raises VerificationError unless a folder holds this draft. It outlives `close`."""

    def close(self) -> None: ...

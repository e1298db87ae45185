"""The flags that say what kind of export to make."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import OptionError
from ..flags import flag

SAVED_MODEL, ONNX = "saved_model", "onnx"
NOT_QUANTIZED = "none"


@dataclass(frozen=True)
class FormatFlags:
    format: str = flag(str, "Default: saved_model.", SAVED_MODEL, choices=(SAVED_MODEL, ONNX))
    quantization: str = flag(
        str,
        "int8 is smaller, faster and approximate. ONNX only.",
        NOT_QUANTIZED,
        choices=(NOT_QUANTIZED, "int8"),
    )
    shortlist_prefix: str | None = flag(
        str,
        "Choose among likely words only, learned from PREFIX.SRC and PREFIX.TGT.",
        metavar="PREFIX",
    )

    @property
    def approximate(self) -> bool:
        return self.shortlist_prefix is not None or self.quantization != NOT_QUANTIZED

    def __post_init__(self) -> None:
        if self.quantization != NOT_QUANTIZED and self.format != ONNX:
            raise OptionError(
                f"--quantization={self.quantization} needs --format=onnx, since TensorFlow has no "
                "fast int8 products."
            )

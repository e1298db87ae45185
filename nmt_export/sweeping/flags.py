"""The flags that only a sweep has."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..errors import OptionError
from ..flags import flag

NOT_FOR_SWEEPS = ("out_dir", "fork_flag")  # of the reading flags


@dataclass(frozen=True)
class SweepFlags:
    inference_input_file: str | None = flag(str, "A dev source, to rank on.", metavar="FILE")
    inference_ref_file: str | None = flag(str, "Its reference.", metavar="FILE")
    sweep_file: str | None = flag(str, "A JSON object of flags and their lists.", metavar="FILE")
    ensemble_top: int | None = flag(
        int, "Add the ensemble of the best K runs.", limits=(2, math.inf), metavar="K"
    )
    jobs: int | None = flag(
        int, "Exports made at once. Default: one a core, at most 4.", limits=(1, math.inf)
    )
    dry_run: bool = flag(bool, "Say what would be done, and write nothing.", False)

    def __post_init__(self) -> None:
        if bool(self.inference_input_file) != bool(self.inference_ref_file):
            raise OptionError("ranking needs both --inference_input_file and --inference_ref_file.")

"""The source and target languages of a run, and the files that belong to each."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import ModelError, listing
from ..text.vocabularies import UNKNOWN
from . import vocabulary
from .hparams import Hparams, setting
from .paths import probe
from .run import Run
from .vocabulary import Vocabulary

_NAMES = {"src": "source", "tgt": "target"}


@dataclass(frozen=True)
class Sides:
    """A side is "src" or "tgt", as in the trainer's flags."""

    run: Run
    hparams: Hparams

    @property
    def shared(self) -> bool:
        return bool(setting(self.hparams, "share_vocab") or setting(self.hparams, "language_model"))

    def language(self, side: str) -> str:
        side = "tgt" if setting(self.hparams, "language_model") else side
        return getattr(self.run.flags, side) or self.hparams.get(side) or ""

    def files(self, kind: str, side: str) -> list[Path]:
        """Existing files that may be this side's "vocab" or "embed" file."""
        paths = self._recorded(kind, side)
        if getattr(self.run.flags, f"{kind}_prefix"):
            return list(filter(probe, (Path(paths[0]), Path(f"{paths[0]}.gz"))))[:1]
        return self.run.find(self.hparams, paths)

    def _recorded(self, kind: str, side: str) -> list[str]:
        language, flag = self.language(side), getattr(self.run.flags, f"{kind}_prefix")
        if flag:
            return [f"{os.path.expanduser(flag)}.{language}"]
        prefixed = f"{self.hparams.get(f'{kind}_prefix') or kind}.{language}"
        exact = self.hparams.get(f"{side}_{kind}_file")
        renamed = language != self.hparams.get(side, language)
        return [exact, prefixed] if exact and not renamed else [prefixed]

    def vocabularies(self, sizes: tuple[int, int]) -> tuple[Vocabulary, Vocabulary]:
        """The files that fit the weights' sizes; a size of 0 is unknown."""
        found, faults = [], []
        for side, size in zip(("src",) if self.shared else ("src", "tgt"), sizes):
            try:
                found.append(self._vocabulary(side, size or self._recorded_size(side)))
            except ModelError as error:
                faults.append(str(error))
        if self._swapped(sizes, failed=bool(faults)):
            src, tgt = self.language("src"), self.language("tgt")
            faults.append(
                f"the languages are swapped: this model translates {tgt} to {src}, not "
                f"{src} to {tgt}. Pass --src={tgt} --tgt={src}."
            )
        if faults:
            raise ModelError("\n".join(faults))
        return found[0], found[-1]

    def _recorded_size(self, side: str) -> int:
        return self.hparams.get(f"{side}_vocab_size") or 0

    def _vocabulary(self, side: str, size: int) -> Vocabulary:
        name = _NAMES[side]
        if not self.language(side) and not self.hparams.get(f"{side}_vocab_file"):
            raise ModelError(f"the {name} language is unknown. Pass --{side}, such as --{side}=en.")
        candidates = self.files("vocab", side)
        if not candidates:
            searched = listing(self.run.surroundings(self.hparams).folders())
            where = (
                "" if self.run.flags.vocab_prefix else f", nor a file of that name in {searched}"
            )
            raise ModelError(
                f"the {name} vocabulary {self._recorded('vocab', side)[0]} was not found{where}. "
                "Pass its path, without the language, as --vocab_prefix."
            )
        symbols = [UNKNOWN, setting(self.hparams, "sos"), setting(self.hparams, "eos")]
        prepends = setting(self.hparams, "check_special_token")
        multiple = self.hparams.get(f"{side}_vocab_multiple") or 1
        return vocabulary.choose(name, candidates, symbols if prepends else [], size, multiple)

    def _swapped(self, sizes: tuple[int, int], failed: bool) -> bool:
        if self.shared or self.language("src") == self.language("tgt"):
            return False
        if not failed:  # sizes that are equal cannot tell, but hparams can
            recorded = (self.hparams.get("tgt"), self.hparams.get("src"))
            return sizes[0] == sizes[1] and recorded == (self.language("src"), self.language("tgt"))
        try:
            self._vocabulary("src", sizes[1])
            self._vocabulary("tgt", sizes[0])
        except ModelError:
            return False
        return all(sizes)

"""What a call or one sentence asks of its translation, checked and then written for `guided`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, NamedTuple, Sequence

from ..errors import OptionError
from ..flags import given_flags, reject_unknown
from ..options import DECODING_FLAGS, PENALTY_FLAGS, PHRASE_FLAGS, SAMPLING_FLAGS, Decoding, Phrases
from ..text.files import is_text
from ..text.limits import MAX_PHRASE_BYTES, MAX_PHRASES, MAX_PREFIX_BYTES

_MODE_FLAGS = ("infer_mode", "beam_width", *PENALTY_FLAGS, *SAMPLING_FLAGS)
_SCORING_FLAGS = ("src_max_len_infer", "raw_text", "split_sentences")


class PlacedPhrase(NamedTuple):
    """A phrase that is required of whichever sentence of a row holds the byte `offset`."""

    offset: int
    phrase: str


@dataclass(frozen=True)
class Steering:
    flags: Mapping[str, Any]  # the decoding options that were given
    phrases: Phrases

    @classmethod
    def of(cls, options: Any) -> Steering:
        """Makes the checks that hold for any export. An option of None is not given."""
        if not isinstance(options, Mapping):
            raise OptionError(f'{options!r:.40} should be options, such as {{"beam_width": 2}}.')
        reject_unknown(options, DECODING_FLAGS + PHRASE_FLAGS)
        prefix = options.get("prefix")
        phrases = Phrases(
            None if prefix in (None, "") else checked_phrase("--prefix", prefix, MAX_PREFIX_BYTES),
            _checked_phrases("--require", options.get("require")),
            _checked_phrases("--ban", options.get("ban")),
        )
        return cls(given_flags(Decoding, options), phrases)

    def __post_init__(self) -> None:
        count = len(self.phrases.require) + len(self.phrases.ban) + bool(self.phrases.prefix)
        if count > MAX_PHRASES:
            raise OptionError(
                f"a sentence has {count} phrases to begin with, require or ban. Pass at most "
                f"{MAX_PHRASES}."
            )
        for phrase in self.phrases.require:
            if phrase in self.phrases.ban:
                raise OptionError(f"{phrase!r} is both required and banned. Drop one.")

    def with_own(self, own: Steering) -> Steering:
        """A sentence's own options replace the call's, but its phrases add to them."""
        flags = dict(self.flags)
        shared = guessed_decoding(flags)
        if shared.updated(**own.flags).infer_mode != shared.infer_mode:
            flags = {name: value for name, value in flags.items() if name not in _MODE_FLAGS}
        phrases = Phrases(
            own.phrases.prefix or self.phrases.prefix,
            _distinct(self.phrases.require + own.phrases.require),
            _distinct(self.phrases.ban + own.phrases.ban),
        )
        return Steering({**flags, **own.flags}, phrases)

    @property
    def phrase_names(self) -> list[str]:
        return [name for name in PHRASE_FLAGS if getattr(self.phrases, name)]

    def beams_asked(self) -> int | None:
        """None if that is left to the export. A reply is padded to the export's width."""
        if not self.flags:
            return None
        guess = guessed_decoding(self.flags)
        is_decided = "beam_width" in self.flags or guess.infer_mode != "beam_search"
        return guess.beam_width if is_decided else None

    def check_mode(self, decoding: Decoding, has_glossary: bool) -> None:
        if decoding.infer_mode == "sample" and (has_glossary or self.phrases.require):
            raise OptionError(
                f"--{'glossary' if has_glossary else 'require'} needs a search, so it cannot go "
                "with sampling. Drop it, or pass --infer_mode=beam_search."
            )

    def as_options(self) -> dict[str, Any]:
        return {**self.flags, **vars(self.phrases)}

    def as_text(self, placed: Sequence[PlacedPhrase] = ()) -> str:
        """A row of `guided`'s input `options`."""
        lines = [f"{name}={str(value).lower()}" for name, value in self.flags.items()]
        if self.phrases.prefix:
            lines.append(f"prefix={self.phrases.prefix}")
        lines += [f"require={phrase}" for phrase in self.phrases.require]
        lines += [f"ban={phrase}" for phrase in self.phrases.ban]
        lines += [f"require_at={offset}:{phrase}" for offset, phrase in placed]
        return "\n".join(lines)


def scoring_flags(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """A score is the model's own under any search options, but a phrase would seem to hold."""
    given = Steering.of(options)
    for name in given.phrase_names:
        raise OptionError(f"scoring runs no search, so --{name} has no effect. Leave it out.")
    Decoding().updated(**given.flags)
    return {name: value for name, value in given.flags.items() if name in _SCORING_FLAGS}


def guessed_decoding(flags: Mapping[str, Any]) -> Decoding:
    """How an export whose own options are unknown would decode. Refuses what none could do."""
    if "random_seed" in flags and not {"infer_mode", "beam_width"} & set(flags):
        flags = {**flags, "infer_mode": "sample"}  # a seed suits an export that samples
    return Decoding().updated(**flags)


def checked_phrase(name: str, phrase: Any, most_bytes: int = MAX_PHRASE_BYTES) -> str:
    if not (isinstance(phrase, str) and is_text(phrase) and phrase.strip()):
        raise OptionError(f"{name} is {phrase!r:.40}; pass a word or a phrase, as UTF-8 text.")
    one_line = " ".join(phrase.splitlines()).strip()  # a line break would begin another option
    if len(one_line.encode()) > most_bytes:
        raise OptionError(f"{name} is {phrase[:30]!r}..., over {most_bytes} bytes. Shorten it.")
    return one_line


def _checked_phrases(name: str, given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    phrases = given if isinstance(given, (list, tuple)) else [given]
    return _distinct([checked_phrase(name, phrase) for phrase in phrases])


def _distinct(phrases: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(phrases))

"""The lines of `guided`'s input `options`, read and checked one by one. No line can raise."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.ops import Array, TextOps
from ..flags import flags_of
from ..network.ragged import owners
from ..options import INFER_MODES, Decoding
from ..search.request import BANNED, PREFIX, REQUIRED
from .limits import MAX_PHRASE_BYTES, MAX_PREFIX_BYTES

_FLAGS = flags_of(Decoding)
_ROLES = {"prefix": PREFIX, "require": REQUIRED, "require_at": REQUIRED, "ban": BANNED}
NAMES = (*_FLAGS, *_ROLES)
ANYWHERE = -1  # as a phrase's offset

_WHOLE, _REAL, _TRUTH, _MODE, _PHRASE, _UNKNOWN = range(6)
_KINDS = {int: _WHOLE, float: _REAL, bool: _TRUTH, str: _MODE}
_TRUTHS = ("false", "true", "False", "True", "0", "1")
_REAL_NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9][0-9]?)?"
_LONGEST_NUMBER = 30  # TensorFlow's parser raises past 31 bytes
_TENTH_OF_INT32 = (2**31 - 1) // 10


class Lines(NamedTuple):
    """All [lines], blank ones left out."""

    rows: Array
    names: Array  # places in NAMES; 0 for a line that is not valid
    valid: Array
    wholes: Array  # the value of a whole number, a truth or a mode
    reals: Array
    roles: Array  # 0 unless it gives a phrase
    phrases: Array
    offsets: Array  # from `require_at`


class LineReader:
    def __init__(self, ops: TextOps) -> None:
        self._ops = ops
        self._name = ops.table("options/names", NAMES, len(NAMES))
        self._truth = ops.table("options/truths", _TRUTHS, -1)
        self._mode = ops.table("options/modes", INFER_MODES, -1)

    def __call__(self, options: Array) -> Lines:
        ops = self._ops
        tidy = ops.replace(ops.replace(options, "[ \t\r]+", " "), " ?\n ?", "\n")
        lines, counts = ops.split_at(ops.replace(tidy, "^ | $", ""), "\n")
        names = self._name(ops.replace(lines, " ?=.*", ""))
        values = ops.where(ops.matches(lines, "[^=]*=.*"), ops.replace(lines, "^[^=]*= ?", ""), "")

        def by_name(of_flags: list[float], of_phrases: list[float], of_unknown: float) -> Array:
            return ops.gather(ops.constant([*of_flags, *of_phrases, of_unknown]), names)

        flags = _FLAGS.values()
        kinds = by_name([_KINDS[f.kind] for f in flags], [_PHRASE] * len(_ROLES), _UNKNOWN)
        roles = by_name([0] * len(flags), list(_ROLES.values()), 0)
        lowest, highest = (
            by_name([float((f.limits or (0, 0))[end]) for f in flags], [0.0] * len(_ROLES), 0.0)
            for end in (0, 1)
        )
        is_real, reals = self._reals(values)
        in_range = is_real & (reals >= lowest) & (reals <= highest)
        is_whole, wholes = self._wholes(values)
        truths, modes = self._truth(values), self._mode(values)

        is_placed = ops.equal(names, NAMES.index("require_at"))
        has_offset, offsets = self._wholes(ops.replace(values, ":.*", ""))
        has_offset &= (offsets >= 0) & ops.matches(values, "[^:]*:.*")
        phrases = ops.where(is_placed, ops.replace(values, "^[^:]*: ?", ""), values)
        size = ops.byte_lengths(phrases)
        fits = (size > 0) & (
            size <= ops.where(ops.equal(roles, PREFIX), MAX_PREFIX_BYTES, MAX_PHRASE_BYTES)
        )

        is_truth, is_mode = ops.equal(kinds, _TRUTH), ops.equal(kinds, _MODE)
        valid = (
            (ops.equal(kinds, _WHOLE) & is_whole & in_range)
            | (ops.equal(kinds, _REAL) & in_range)
            | (is_truth & (truths >= 0))
            | (is_mode & (modes >= 0))
            | (ops.equal(kinds, _PHRASE) & fits & (has_offset | ~is_placed))
        )
        return Lines(
            rows=owners(ops, counts),
            names=ops.where(valid, names, 0),
            valid=valid,
            wholes=ops.where(is_truth, truths % 2, ops.where(is_mode, modes, wholes)),
            reals=reals,
            roles=roles,
            phrases=phrases,
            offsets=ops.where(is_placed, offsets, ANYWHERE),
        )

    def _reals(self, strings: Array) -> tuple[Array, Array]:
        """Which strings are numbers, and those numbers."""
        ops = self._ops
        short = ops.where(ops.byte_lengths(strings) <= _LONGEST_NUMBER, strings, "")
        is_number = ops.matches(short, _REAL_NUMBER)
        return is_number, ops.numbers(ops.where(is_number, short, "0"), float)

    def _wholes(self, strings: Array) -> tuple[Array, Array]:
        """Likewise. The last digit is read apart, so that nothing overflows 32 bits."""
        ops = self._ops
        is_whole = ops.matches(strings, "-?[0-9]{1,10}")
        digits = "0" + ops.replace(ops.where(is_whole, strings, "0"), "-", "")
        tens = ops.numbers(ops.replace(digits, ".$", ""), int)
        units = ops.numbers(ops.replace(digits, ".*(.)", r"\1"), int)
        is_whole &= (tens < _TENTH_OF_INT32) | (ops.equal(tens, _TENTH_OF_INT32) & (units <= 7))
        size = ops.where(is_whole, tens, 0) * 10 + units
        return is_whole, ops.where(ops.matches(strings, "-.*"), -size, size)

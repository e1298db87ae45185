"""Each row's own options, over the export's.

This is `Decoding.updated` over arrays, with `bad` for its errors. A test holds the two together.
"""

from __future__ import annotations

import functools
import operator
from typing import Mapping, NamedTuple

from ..backends.ops import Array, TextOps
from ..flags import flags_of
from ..network.ragged import gather_flat
from ..options import FOLLOW_RAW_TEXT, INFER_MODES, PENALTY_FLAGS, SAMPLING_FLAGS, Decoding
from ..search.request import REQUIRED, RowOptions
from .lexicon import Fed
from .limits import MAX_PHRASES
from .option_lines import NAMES, LineReader, Lines

_BEAM_SEARCH, _GREEDY, _SAMPLE = map(INFER_MODES.index, ("beam_search", "greedy", "sample"))
_FLAGS = flags_of(Decoding)


class AskedPhrases(NamedTuple):
    """All [phrases], in the order of their rows."""

    rows: Array
    roles: Array
    texts: Array
    offsets: Array  # a byte of the row, in the sentence that must hold the phrase; or ANYWHERE


class Guidance(NamedTuple):
    options: RowOptions
    bad: Array  # [batch]; such a row has the export's options and no phrases
    phrases: AskedPhrases


class Abilities(NamedTuple):
    attention: bool
    raw_text: bool


class OptionReader:
    def __init__(self, ops: TextOps, abilities: Abilities) -> None:
        self._ops, self._abilities, self._read_lines = ops, abilities, LineReader(ops)

    def __call__(self, fed: Fed, defaults: Mapping[str, Array], batch: Array) -> Guidance:
        """`fed` has a row for each of the batch, or none."""
        ops = self._ops
        common = RowOptions.same_for_all(ops, defaults, batch)

        def none() -> tuple[list[Array], Array, AskedPhrases]:
            no_numbers = ops.fill([0], 0)
            phrases = AskedPhrases(no_numbers, no_numbers, ops.fill([0], ""), no_numbers)
            return [getattr(common, name) for name in defaults], ops.fill([batch], False), phrases

        def read() -> tuple[list[Array], Array, AskedPhrases]:
            # A wrong count is the back end's to refuse.
            lines = self._read_lines(ops.concat([fed.rows, ops.fill([batch], "")])[:batch])
            given = _Given(ops, lines, batch)
            values, faults = self._combined(given, defaults)
            oversized = ops.concat([fed.oversized, ops.fill([batch], False)])[:batch]
            bad = functools.reduce(operator.or_, [*faults, *given.faults(), oversized])
            kept = ops.true_at((lines.roles > 0) & ~ops.gather(bad, lines.rows))
            columns = (lines.rows, lines.roles, lines.phrases, lines.offsets)
            phrases = AskedPhrases(*(ops.gather(column, kept) for column in columns))
            return [ops.where(bad, defaults[n], values[n]) for n in defaults], bad, phrases

        has_options = ops.any((ops.byte_lengths(fed.rows) > 0) | fed.oversized)
        columns, bad, phrases = ops.cond(has_options, read, none)
        return Guidance(RowOptions(dict(zip(defaults, columns)).__getitem__), bad, phrases)

    def _combined(
        self, given: _Given, defaults: Mapping[str, Array]
    ) -> tuple[dict[str, Array], list[Array]]:
        """Each option's values, and masks of the rows whose options do not go together."""
        ops, has, own = self._ops, given.has, given.value
        values = {name: ops.where(has(name), own(name), defaults[name]) for name in defaults}
        asks = {n: has(n) & ~ops.equal(own(n), getattr(Decoding, n)) for n in SAMPLING_FLAGS}
        truncates = asks["sampling_topk"] | asks["sampling_topp"]
        implies_sampling = asks["sampling_temperature"] | truncates

        mode = ops.where(defaults["sampling_temperature"] > 0.0, _SAMPLE, _BEAM_SEARCH)
        by_width = ops.where(own("beam_width") > 0, _BEAM_SEARCH, _GREEDY)
        mode = ops.where(implies_sampling, _SAMPLE, ops.where(has("beam_width"), by_width, mode))
        mode = ops.where(has("infer_mode"), own("infer_mode"), mode)
        searches, samples = ops.equal(mode, _BEAM_SEARCH), ops.equal(mode, _SAMPLE)
        width, temperature = values["beam_width"], values["sampling_temperature"]
        faults = [
            implies_sampling & ~has("infer_mode") & has("beam_width") & (width > 1),
            searches & ((width < 1) | (width > defaults["beam_width"])),
            samples & has("sampling_temperature") & ~asks["sampling_temperature"],
            samples & given.requires,
            ~samples & (truncates | asks["random_seed"]),
            (values["tgt_max_len_infer"] > 0)
            & (values["tgt_max_len_infer"] < values["min_length"]),
        ]

        values["beam_width"] = ops.where(searches, width, 1)
        values["sampling_temperature"] = ops.where(temperature > 0.0, temperature, 1.0)
        values.update({name: ops.where(searches, values[name], 0.0) for name in PENALTY_FLAGS})
        for name in SAMPLING_FLAGS:
            values[name] = ops.where(samples, values[name], getattr(Decoding, name))
        keeps_form = ops.equal(values["raw_text"], defaults["raw_text"])
        for name in FOLLOW_RAW_TEXT:
            values[name] = ops.where(has(name) | keeps_form, values[name], values["raw_text"])

        if not self._abilities.attention:
            values["replace_unk"] = values["replace_unk"] & has("replace_unk")
            faults += [values["replace_unk"], ~ops.equal(values["coverage_penalty_weight"], 0.0)]
        if not self._abilities.raw_text:
            faults.append(values["raw_text"])
        return values, faults


class _Given:
    """The lines as a table of rows by names. Results are [batch]."""

    def __init__(self, ops: TextOps, lines: Lines, batch: Array) -> None:
        self._ops, self._lines, self._batch = ops, lines, batch
        cells, size = lines.rows * len(NAMES) + lines.names, batch * len(NAMES)
        counts = ops.group_sum(ops.cast(lines.valid, int), cells, size)
        self._counts = ops.reshape(counts, [batch, len(NAMES)])
        # 1 + the last line of each cell, to look up after a filler
        line = ops.maximum(ops.group_max(ops.range(ops.length(cells)) + 1, cells, size), 0)
        self._line = ops.reshape(line, [batch, len(NAMES)])
        self._wholes = gather_flat(ops, ops.concat([ops.fill([1], 0), lines.wholes]), self._line)
        self._reals = gather_flat(ops, ops.concat([ops.fill([1], 0.0), lines.reals]), self._line)
        self.requires = self._count(ops.equal(lines.roles, REQUIRED)) > 0
        self.has = functools.lru_cache(maxsize=None)(self._has)
        self.value = functools.lru_cache(maxsize=None)(self._value)

    def _has(self, name: str) -> Array:
        return self._counts[:, NAMES.index(name)] > 0

    def _value(self, name: str) -> Array:
        kind = _FLAGS[name].kind
        column = (self._reals if kind is float else self._wholes)[:, NAMES.index(name)]
        return column > 0 if kind is bool else column

    def _count(self, mask: Array) -> Array:
        return self._ops.group_sum(self._ops.cast(mask, int), self._lines.rows, self._batch)

    def faults(self) -> list[Array]:
        """A line that is not valid, too many phrases, or twice what can be given only once."""
        repeated = self._ops.any(self._counts[:, : NAMES.index("prefix") + 1] > 1, 1)
        too_many = self._count(self._lines.roles > 0) > MAX_PHRASES
        return [self._count(~self._lines.valid) > 0, too_many, repeated]

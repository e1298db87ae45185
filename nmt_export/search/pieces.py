"""Work through a request a few rows at a time, so that memory does not grow with its size."""

from __future__ import annotations

from typing import Callable, NamedTuple, Sequence

from ..backends.ops import Array, NetworkOps, Size
from ..network.ragged import gather_flat, highest, placed
from ..options import NO_HYPOTHESIS
from .hypotheses import NO_TOKEN, Hypotheses


def in_pieces(
    ops: NetworkOps,
    sizes: Array,
    kinds: Array,
    rows_per_piece: Callable[[Array], Size],
    work: Callable[[Array], Sequence[Array]],
    types: Sequence[type],
    empty: Callable[[], Sequence[Array]],
) -> list[Array]:
    """The results of `work`, which have `types`, joined; `empty` gives those of no rows.

    `work` gets the numbers of rows of one kind, largest first, and `rows_per_piece` the first of
    them. Rows of size 0 are left out.
    """
    keys = ops.where(sizes > 0, kinds * (highest(ops, sizes) + 1) + sizes, 0)
    count = ops.sum(ops.cast(sizes > 0, int))

    def all_pieces() -> list[Array]:
        _, order = ops.top_k(keys, count)
        sorted_kinds = ops.gather(kinds, order)

        def advance(_: Array, start: Array) -> tuple[Array, Sequence[Array]]:
            end_of_kind = ops.sum(ops.cast(sorted_kinds >= sorted_kinds[start], int))
            stop = ops.minimum(start + ops.maximum(rows_per_piece(order[start]), 1), end_of_kind)
            return stop, work(order[start:stop])

        first = ops.constant(0)
        return ops.loop(lambda _, start: start < count, advance, first, types, side_by_side=True)[1]

    return ops.cond(count > 0, all_pieces, lambda: list(empty()))


class Paths(NamedTuple):
    """What the search of one piece found."""

    scores: Array  # [sentences, beam]
    log_probs: Array  # [sentences, beam]
    unmet: Array  # [sentences]
    # [time, sentences, beam]. What follows the end symbol, or NO_TOKEN, means nothing.
    tokens: Array
    token_log_probs: Array
    alignment_rows: Array  # rows of `alignments`
    alignments: Array  # [any number, source]


class Piece(NamedTuple):
    """One piece's share of the request's `Hypotheses`, all flat."""

    unmet_rows: Array
    beam_slots: Array
    scores: Array
    log_probs: Array
    slots: Array
    times: Array
    ids: Array
    token_log_probs: Array
    attended: Array
    attention: Array


PIECE_TYPES = (int, int, float, float, int, int, int, float, int, float)


def flattened(
    ops: NetworkOps, paths: Paths, rows: Array, beams: Array, eos: int, source: Array
) -> Piece:
    """`rows` are the request's that the piece holds; attention gets `source` columns."""
    sentences, width = ops.length(paths.scores), ops.length(paths.scores, 1)
    beam_slots = ops.reshape(rows[:, None] * beams + ops.range(width), [-1])
    ends_before = ops.cumsum(ops.cast(ops.equal(paths.tokens, eos), int), exclusive=True)
    is_real = (paths.tokens > NO_TOKEN) & (paths.log_probs > NO_HYPOTHESIS)
    kept = ops.true_at(ops.equal(ends_before, 0) & is_real)  # in [time, sentences, beam]
    alignments = ops.gather(paths.alignments, gather_flat(ops, paths.alignment_rows, kept))
    missing = ops.maximum(source - ops.length(alignments, 1), 0)
    return Piece(
        unmet_rows=ops.gather(rows, ops.true_at(paths.unmet)),
        beam_slots=beam_slots,
        scores=ops.reshape(paths.scores, [-1]),
        log_probs=ops.reshape(paths.log_probs, [-1]),
        slots=ops.gather(beam_slots, kept % (sentences * width)),
        times=kept // (sentences * width),
        ids=gather_flat(ops, paths.tokens, kept),
        token_log_probs=gather_flat(ops, paths.token_log_probs, kept),
        attended=ops.argmax(alignments),
        attention=ops.concat(
            [alignments[:, :source], ops.fill([ops.length(kept), missing], 0.0)], 1
        ),
    )


def no_piece(ops: NetworkOps, source: Size) -> Piece:
    flat = (ops.fill([0], kind()) for kind in PIECE_TYPES)
    return Piece(*flat)._replace(attention=ops.fill([0, source], 0.0))


def joined(ops: NetworkOps, pieces: Piece, beams: Array, unknown_phrase: Array) -> Hypotheses:
    """Rows that were in no piece, and places beyond a row's own width, get empty beams."""
    batch = ops.length(unknown_phrase)

    def by_beam(values: Array) -> Array:
        values = placed(ops, values, pieces.beam_slots, batch * beams, NO_HYPOTHESIS)
        values = ops.where(values > NO_HYPOTHESIS, values, NO_HYPOTHESIS)
        return ops.reshape(values, [batch, beams])

    return Hypotheses(
        scores=by_beam(pieces.scores),
        log_probs=by_beam(pieces.log_probs),
        unknown_phrase=unknown_phrase,
        unmet=ops.group_max(pieces.unmet_rows, pieces.unmet_rows, batch) >= 0,
        slots=pieces.slots,
        times=pieces.times,
        ids=pieces.ids,
        token_log_probs=pieces.token_log_probs,
        attended=pieces.attended,
        attention=pieces.attention,
    )

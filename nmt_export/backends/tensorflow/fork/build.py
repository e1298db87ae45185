"""Our text handling around a fork's own search."""

from __future__ import annotations

import functools
from typing import Any, Mapping

import numpy as np

from ....errors import ModelError, OptionError
from ....exports import contract
from ....options import Decoding
from ....reader import variables
from ....reader.averaging import read_weights
from ....reader.bundle import open_bundle
from ....reader.read import Reading, gathering, read_text, recorded_decoding
from ....reader.run import Run
from ....reader.sides import Sides
from ....search.hypotheses import Hypotheses
from ....search.pieces import PIECE_TYPES, Paths, Piece, flattened, in_pieces, joined, no_piece
from ....search.request import Request
from ....search.rules import output_limits
from ....text.flags import TextFlags
from ....text.inference import text_side
from ....text.side import TextSide
from ....text.vocabularies import Text
from ...ops import Array
from ..build import Built, wire
from ..network_ops import GraphNetwork
from ..store import Store
from . import checks
from .capture import Captured, capture
from .command_line import fork_flags, hidden_arguments
from .creator import resolve
from .hparams import inference_hparams
from .splice import Splice

_OUR_SEARCH_ONLY = (
    *("sampling_temperature", "min_length", "ban_unk", "replace_unk"),
    *("no_repeat_ngram_size", "repetition_penalty"),
)


def build_fork(
    run: Run, model_creator: Any, flags: dict[str, Any], text_flags: TextFlags
) -> tuple[Reading, TextSide, Built, dict[str, Any]]:
    flags = {"replace_unk": False, **flags}  # or it would follow raw_text
    given = Decoding().updated(**flags)
    asked = [name for name in _OUR_SEARCH_ONLY if getattr(given, name) != getattr(Decoding, name)]
    if asked:
        raise OptionError(
            f"--model_creator runs the fork's own search, which has no --{asked[0]}. Leave it out."
        )
    if run.members:
        raise OptionError("--model_creator runs the fork's own search, which has no --ensemble.")
    with hidden_arguments():
        creator = resolve(model_creator)
    with open_bundle(run.prefix, renames=False) as bundle:
        sides = Sides(run, run.hparams(bundle.shapes))
        reading = read_text(sides, variables.vocabulary_sizes(sides.shared, bundle.shapes))
        decoding = recorded_decoding(reading.hparams, flags)
        hparams = inference_hparams(run, reading, decoding)
        with hidden_arguments(), fork_flags(run.flags.fork_flag):
            captured = capture(creator, hparams, reading.text, decoding)
        faults = checks.op_faults(captured) + checks.variable_faults(captured, bundle)
        with gathering(faults):
            weights = read_weights(run, bundle)
        if faults:
            raise ModelError.gathered(run.prefix, faults)
    name = getattr(creator, "__name__", type(creator).__name__)
    facts = {"architecture": f"the fork's class {name}", "attention": True, "model_creator": name}
    side = text_side(reading.text, reading.subwords, reading.languages, text_flags)
    values = checks.values_by_node(captured, weights)
    return reading, side, _wrap(captured, values, side, decoding), facts


def _wrap(
    captured: Captured, values: Mapping[str, np.ndarray], side: TextSide, decoding: Decoding
) -> Built:
    ops = GraphNetwork(Store())
    splice = Splice(ops, captured, values, needs_limit=not decoding.tgt_max_len_infer)
    search = functools.partial(_search, ops, splice, side.text)
    signatures = contract.signatures(has_attention=False, is_fork=True)
    return wire(ops.store, side, search, signatures, fixed=decoding)


def _search(ops: GraphNetwork, splice: Splice, text: Text, request: Request) -> Hypotheses:
    """One row at a time: only then are a fork's scores its tokens', and its rows independent."""
    lengths = request.source.lengths
    limits = output_limits(ops, text, lengths, request.options.tgt_max_len_infer)

    def work(rows: Array) -> Piece:
        row = request.source.take(ops, rows)
        positions: Array = ops.range(row.lengths[0])
        positions = row.lengths - 1 - positions if text.source_reverse else positions
        ids = row.at(ops, ops.constant(0), positions)[None]
        tokens, scores, log_probs = splice(ids, row.lengths, limits[rows[0]])
        paths = Paths(  # a fork's search gives no details
            scores=scores,
            log_probs=log_probs,
            unmet=ops.constant([False]),
            tokens=tokens,
            token_log_probs=ops.cast(0 * tokens, float),
            alignment_rows=0 * tokens,
            alignments=ops.constant([[0.0]]),
        )
        return flattened(ops, paths, rows, request.beams, text.target_id(text.eos), ops.constant(0))

    one_kind = 0 * lengths
    pieces = in_pieces(
        ops, lengths, one_kind, lambda _: 1, work, PIECE_TYPES, lambda: no_piece(ops, 0)
    )
    return joined(ops, Piece(*pieces), request.beams, unknown_phrase=one_kind > 0)

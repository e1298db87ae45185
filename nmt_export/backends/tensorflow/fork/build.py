"""Our text handling around a fork's own search."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from ....errors import ModelError, OptionError
from ....options import Decoding
from ....reader import variables
from ....reader.averaging import read_weights
from ....reader.bundle import open_bundle
from ....reader.read import Reading, gathering, read_text, recorded_decoding
from ....reader.run import Run
from ....reader.sides import Sides
from ....search.hypotheses import Hypotheses, empty_piece, flatten_piece
from .. import text_out
from ..build import output_limits, read_source
from ..compat import Tensor, building, tf
from ..endpoints import Built, translation_signatures
from ..loops import in_pieces
from ..segment import segmenter_for
from ..store import Store
from ..text_in import source_inputs
from . import checks
from .capture import Captured, capture
from .command_line import fork_flags, hidden_arguments
from .creator import resolve
from .hparams import inference_hparams
from .splice import Splice

_OUR_SEARCH_ONLY = ("sampling_temperature", "min_length", "ban_unk", "replace_unk")


def build_fork(
    run: Run, model_creator: Any, flags: dict[str, Any]
) -> tuple[Reading, Built, dict[str, Any]]:
    asked = [name for name in _OUR_SEARCH_ONLY if getattr(Decoding().updated(**flags), name)]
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
    return (
        reading,
        _wrap(captured, checks.values_by_node(captured, weights), reading, decoding),
        facts,
    )


def _wrap(
    captured: Captured, values: Mapping[str, np.ndarray], reading: Reading, decoding: Decoding
) -> Built:
    """One row at a time: only then are a fork's scores its tokens', and its rows independent."""
    graph, store, text = tf.Graph(), Store(), reading.text
    with building(graph):
        inputs = source_inputs()
        segmenter = segmenter_for(store, reading.subwords, text)
        source = read_source(
            store, text, inputs.sentences, segmenter, tf.constant(decoding.src_max_len_infer)
        )
        limits = output_limits(text, source.ids.lengths, tf.constant(decoding.tgt_max_len_infer))
        splice = Splice(captured, values, store, needs_limit=not decoding.tgt_max_len_infer)

        def work(rows: Tensor) -> list[Tensor]:
            row = source.ids.take(rows)
            ids = row.padded(row.longest(), 0)
            ids = tf.reverse(ids, [1]) if text.source_reverse else ids
            tokens, scores, log_probs = splice.stand_in(
                ids, row.lengths, tf.gather(limits, rows[0])
            )
            return flatten_piece(rows, scores, log_probs, tokens, text.target_id(text.eos))[0]

        pieces = in_pieces(source.ids.lengths, lambda _: 1, work, empty_piece(decoding.beam_width))
        found = Hypotheses.from_pieces(pieces, tf.size(limits))
        tokens = tf.gather(store.variable("target/tokens", text.target_vocabulary), found.ids)
        outputs = text_out.default_outputs(text, source, found, tokens)
        text_out.name_tensors(source, found, outputs)
        built = Built(graph, store, translation_signatures(inputs, outputs))
    return built.moved_to(splice.joined(graph))

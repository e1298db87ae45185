"""A fork's inference graph for one sentence, with the tensors that we need from it."""

from __future__ import annotations

import contextlib
import inspect
from dataclasses import dataclass
from typing import Any, Iterator
from unittest import mock

from ....errors import ModelError
from ....options import Decoding
from ....text.vocabularies import Text
from ..compat import Tensor, tf, without_warnings
from .creator import create
from .tables import modules_with


@dataclass(frozen=True)
class Captured:
    graph_def: Any  # only what the outputs need
    inputs: tuple[str, str]  # node names: ids [1, length] and length [1]
    # Node names: tokens [time, 1, beam], and scores and log-probabilities [1, beam].
    outputs: list[str]
    variables: list[Any]  # all that the fork made


def capture(creator: Any, hparams: Any, text: Text, decoding: Decoding) -> Captured:
    graph = tf.Graph()
    # The fork's own switches stay in force here: Keras variable names depend on them.
    with graph.as_default(), _recording_beam_searches() as searches:
        ids, length = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
        try:
            model = create(creator, hparams, text, ids, length)
            tokens = tf.cast(model.sample_id, tf.int32)
        except Exception as error:
            raise ModelError(
                f"building {getattr(creator, '__name__', creator)} for inference failed with "
                f"{type(error).__name__}: {error}. It must take the arguments of tensorflow/nmt's "
                "Model and set `sample_id`. Its own tf.flags are set with --fork_flag NAME=VALUE."
            ) from error
        # With one sentence, time-major and batch-major results differ only in an axis of size 1.
        tokens = tf.reshape(tokens, [-1, 1, decoding.beam_width])
        if decoding.infer_mode == "beam_search":
            scores, log_probs = _beam_scores(searches)
        else:
            scores = log_probs = _greedy_score(model, tokens)
        outputs = [tf.identity(tensor).op.name for tensor in (tokens, scores, log_probs)]
        variables = tf.global_variables()
    with without_warnings():
        graph_def = graph.as_graph_def()
        for node in all_nodes(graph_def):
            node.device = ""
            node.attr.pop("_class", None)
        graph_def = tf.graph_util.extract_sub_graph(graph_def, outputs)
    return Captured(graph_def, (ids.op.name, length.op.name), outputs, variables)


def all_nodes(graph_def: Any) -> list[Any]:
    functions = graph_def.library.function
    return [*graph_def.node, *(node for function in functions for node in function.node_def)]


@contextlib.contextmanager
def _recording_beam_searches() -> Iterator[list[Any]]:
    """The trainer's model drops the scores, so take them as its decoder finishes."""
    found = [vars(module)["BeamSearchDecoder"] for module in modules_with("BeamSearchDecoder")]
    classes: set[Any] = set(filter(inspect.isclass, found))
    searches: list[Any] = []

    def recording(finalize: Any) -> Any:
        def record(decoder: Any, outputs: Any, final_state: Any, *others: Any, **named: Any) -> Any:
            searches.append((outputs, final_state))
            return finalize(decoder, outputs, final_state, *others, **named)

        return record

    with contextlib.ExitStack() as patches:
        for decoder in classes:
            patches.enter_context(
                mock.patch.object(decoder, "finalize", recording(decoder.finalize))
            )
        yield searches


def _beam_scores(searches: list[Any]) -> tuple[Tensor, Tensor]:
    """The last step's scores belong to the tokens only because the batch is one sentence."""
    if not searches:
        raise ModelError(
            "the model class ran no BeamSearchDecoder, so its beams have no scores. "
            "Make it follow hparams.infer_mode and beam_width, or pass --beam_width=0."
        )
    outputs, final_state = searches[-1]
    return outputs.scores[-1], final_state.log_probs


def _greedy_score(model: Any, tokens: Tensor) -> Tensor:
    logits = getattr(model, "infer_logits", None)
    if not tf.is_tensor(logits):
        raise ModelError(
            "greedy scores come from the model's `infer_logits`, which it does not set. Pass "
            "--beam_width=1."
        )
    flat = tf.reshape(tokens, [-1])
    log_probs = tf.nn.log_softmax(tf.reshape(logits, [tf.size(flat), -1]))
    chosen = tf.gather_nd(log_probs, tf.stack([tf.range(tf.size(flat)), flat], 1))
    return tf.reshape(tf.reduce_sum(chosen), [1, 1])

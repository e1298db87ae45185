"""Call a fork's model class the way that the trainer does for inference."""

from __future__ import annotations

import collections
import copy
import importlib
import inspect
import os
import sys
from types import SimpleNamespace
from typing import Any, Mapping, Sequence

import numpy as np

from ....errors import OptionError
from ....options import Decoding
from ....reader.hparams import DEFAULTS, setting
from ....reader.read import Reading
from ....reader.run import Run
from ....reader.sides import Sides
from ....text.vocabularies import UNKNOWN_ID, Text
from ..compat import Tensor, tf

# hparams can only hold a number, so this one stands in the graph for each row's own output limit.
LIMIT_MARKER = 1_234_577

_BatchedInput = collections.namedtuple(
    "_BatchedInput",
    "initializer source target_input target_output source_sequence_length target_sequence_length",
)


def resolve(creator: Any) -> Any:
    """A class, or its name as package.module:Class."""
    if callable(creator):
        return creator
    module, _, name = str(creator).partition(":")
    sys.path.append(os.getcwd())  # as `python -m` has it
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:  # importing runs the fork's code
        raise OptionError(
            f"cannot import --model_creator={creator}: {error}. Write it as package.module:Class, "
            "and run in the fork's folder and environment."
        ) from error
    finally:
        sys.path.pop(len(sys.path) - 1 - sys.path[::-1].index(os.getcwd()))


class _Hparams(SimpleNamespace):
    """The part of tf.contrib's HParams that model classes use."""

    def values(self) -> dict[str, Any]:
        return dict(vars(self))

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key, default)

    def add_hparam(self, key: str, value: Any) -> None:
        setattr(self, key, value)

    set_hparam = add_hparam


def inference_hparams(run: Run, reading: Reading, decoding: Decoding) -> Any:
    """A copy of the fork's hparams, with our options and with the files where they are now."""
    values = reading.hparams
    is_object = run.live_object is not None and not isinstance(run.live_object, Mapping)
    hparams = copy.deepcopy(run.live_object if is_object else _Hparams(**values))
    missing = {
        **{key: value for key, value in DEFAULTS.items() if key != "num_layers"},
        **dict.fromkeys(
            ("num_encoder_layers", "num_decoder_layers"), setting(values, "num_layers")
        ),
    }
    changes = {key: value for key, value in missing.items() if key not in values}
    changes.update(
        infer_mode=decoding.infer_mode,
        beam_width=decoding.beam_width if decoding.infer_mode == "beam_search" else 0,
        length_penalty_weight=decoding.length_penalty_weight,
        coverage_penalty_weight=decoding.coverage_penalty_weight,
        sampling_temperature=0.0,
        tgt_max_len_infer=decoding.tgt_max_len_infer or LIMIT_MARKER,
    )
    for side, vocabulary in zip(("src", "tgt"), reading.vocabularies):
        changes[f"{side}_vocab_file"], changes[f"{side}_vocab_size"] = (
            str(vocabulary.path),
            len(vocabulary.words),
        )
        if values.get(f"{side}_embed_file"):
            changes[f"{side}_embed_file"] = str(_only_embedding_file(Sides(run, values), side))
    for key, value in changes.items():
        setattr(hparams, key, value)
    return hparams


def _only_embedding_file(sides: Sides, side: str) -> Any:
    files = sides.files("embed", side)
    if len(files) != 1:
        raise OptionError(
            f"found {len(files)} pretrained {side} embedding files. Name one with --embed_prefix."
        )
    return files[0]


class _Table:
    """Stands for a lookup table in either direction. Models only look up a few symbols."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self._size = len(tokens)
        self._tokens = tf.constant(np.array([token.encode() for token in tokens], dtype=object))

    def lookup(self, keys: Tensor, name: str | None = None) -> Tensor:
        keys = tf.convert_to_tensor(keys)
        if keys.dtype != tf.string:
            return tf.gather(self._tokens, tf.where_v2(keys < self._size, keys, UNKNOWN_ID))
        found = tf.cast(tf.equal(keys[..., None], self._tokens), tf.int64)
        first = tf.reduce_max(found * tf.range(self._size, 0, -1, tf.int64), -1)
        return (self._size - first) % self._size  # the unknown id, 0, if there is none

    def size(self, name: str | None = None) -> Tensor:
        return tf.constant(self._size, tf.int64)


def create(creator: Any, hparams: Any, text: Text, ids: Tensor, length: Tensor) -> Any:
    """The fork's model in the default graph, reading `ids` where it would read its iterator."""
    record = _iterator_class(creator)
    iterator = record(
        **{**dict.fromkeys(record._fields), "source": ids, "source_sequence_length": length}
    )
    target_table = _Table(text.target_vocabulary)
    return creator(
        hparams,
        iterator=iterator,
        mode="infer",
        source_vocab_table=_Table(text.source_vocabulary),
        target_vocab_table=target_table,
        reverse_target_vocab_table=target_table,
    )


def _iterator_class(creator: Any) -> Any:
    """The trainer's models insist on their own BatchedInput."""
    owners = inspect.getmro(creator) if inspect.isclass(creator) else (creator,)
    packages = {getattr(owner, "__module__", "").partition(".")[0] for owner in owners}
    for name, module in list(sys.modules.items()):
        in_fork = name.partition(".")[0] in packages or name.endswith("iterator_utils")
        if in_fork and "BatchedInput" in getattr(module, "__dict__", ()):
            return module.BatchedInput
    return _BatchedInput

"""Call a fork's model class the way that the trainer does for inference."""

from __future__ import annotations

import collections
import contextlib
import importlib
import inspect
import os
import sys
from typing import Any

from ....errors import OptionError
from ....text.vocabularies import Text
from ..compat import Tensor
from .tables import Table, modules_with, standing_in

_BatchedInput = collections.namedtuple(
    "_BatchedInput",
    "initializer source target_input target_output source_sequence_length target_sequence_length",
)


def resolve(creator: Any) -> Any:
    """A class or function, or its name as package.module:Class."""
    if callable(creator):
        return creator
    module, _, name = str(creator).partition(":")
    sys.path.append(os.getcwd())  # as `python -m` has it
    try:
        found = getattr(importlib.import_module(module), name)
        with contextlib.suppress(Exception):  # a fork defines its tf.flags in nmt.py, if it has one
            importlib.import_module(".nmt", module.rpartition(".")[0])
        return found
    except Exception as error:  # importing runs the fork's code
        raise OptionError(
            f"cannot import --model_creator={creator}: {error}. Write it as package.module:Class, "
            "and run in the fork's folder and environment."
        ) from error
    finally:
        sys.path.pop(len(sys.path) - 1 - sys.path[::-1].index(os.getcwd()))


def create(creator: Any, hparams: Any, text: Text, ids: Tensor, length: Tensor) -> Any:
    """The fork's model in the default graph, reading `ids` where it would read its iterator."""
    record = _iterator_class(creator)
    iterator = record(
        **{**dict.fromkeys(record._fields), "source": ids, "source_sequence_length": length}
    )
    target_table = Table(text.target_vocabulary)
    by_path = {
        hparams.src_vocab_file: text.source_vocabulary,
        hparams.tgt_vocab_file: text.target_vocabulary,
    }
    with standing_in(by_path):
        return creator(
            hparams,
            iterator=iterator,
            mode="infer",
            source_vocab_table=Table(text.source_vocabulary),
            target_vocab_table=target_table,
            reverse_target_vocab_table=target_table,
        )


def _iterator_class(creator: Any) -> Any:
    """The trainer's models insist on their own BatchedInput."""
    owners = inspect.getmro(creator) if inspect.isclass(creator) else (creator,)
    packages = {getattr(owner, "__module__", "").partition(".")[0] for owner in owners}
    modules = modules_with("BatchedInput")  # a function may build a class from another package
    in_fork = [module for module in modules if module.__name__.partition(".")[0] in packages]
    return (in_fork or modules)[0].BatchedInput if modules else _BatchedInput

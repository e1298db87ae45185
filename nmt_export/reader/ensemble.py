"""Several runs as the members of one model."""

from __future__ import annotations

import dataclasses
import itertools
import logging
from typing import Sequence

from ..errors import ModelError
from ..network.weights import Network
from ..text.vocabularies import UNKNOWN_ID, Text
from .architecture import Architecture
from .read import Reading, read_model
from .run import Run

log = logging.getLogger(__name__)

_MUST_AGREE = ("sos", "eos", "subword_option", "bpe_delimiter")
_LEAST_SHARED = 0.25  # of the smaller source vocabulary; two languages share names and numbers


def read_models(run: Run) -> tuple[Reading, list[Architecture], list[Network]]:
    """The run's network and its members', which all take and give the reading's ids."""
    models = [read_model(run), *(_read_member(member, run) for member in run.members)]
    readings, architectures, networks = (list(column) for column in zip(*models))
    first = readings[0]
    for member, reading in zip(run.members, readings[1:]):
        faults = _differences(first.text, reading.text)
        if faults:
            raise ModelError.gathered(f"{run.home} and {member.home} as an ensemble", faults)
    if not run.members:
        return first, architectures, networks

    sources = [r.text.source_vocabulary for r, net in zip(readings, networks) if net.encoder]
    union = _union(sources or [first.text.source_vocabulary])
    text = dataclasses.replace(
        first.text,
        source_vocabulary=union,
        tgt_max_len=max(reading.text.tgt_max_len for reading in readings),
    )
    networks = [_for_ids(union, r.text.source_vocabulary, n) for r, n in zip(readings, networks)]
    return dataclasses.replace(first, text=text), architectures, networks


def _read_member(member: Run, first: Run) -> tuple[Reading, Architecture, Network]:
    """Flags that locate the first run's files count only for a member that lacks its own."""
    try:
        return read_model(member)
    except ModelError:
        located = ("hparams_path", "vocab_prefix", "embed_prefix", "src", "tgt", "gnmt_layout")
        flags = dataclasses.replace(member.flags, **{n: getattr(first.flags, n) for n in located})
        if flags == member.flags:
            raise
        return read_model(dataclasses.replace(member, flags=flags))


def _differences(first: Text, other: Text) -> list[str]:
    faults = [
        f"{name} is {getattr(first, name)!r} in the first and {getattr(other, name)!r} in the "
        "second. Members must agree in it."
        for name in _MUST_AGREE
        if getattr(first, name) != getattr(other, name)
    ]
    entries = itertools.zip_longest(first.target_vocabulary, other.target_vocabulary)
    for number, pair in enumerate(entries, 1):
        if pair[0] != pair[1]:
            ours, theirs = ("missing" if entry is None else repr(entry) for entry in pair)
            faults.append(
                f"their target vocabularies differ: entry {number} is {ours} in the first and "
                f"{theirs} in the second. Members must be trained with the same one."
            )
            break
    return faults


def _union(vocabularies: Sequence[Sequence[str]]) -> tuple[str, ...]:
    first = set(vocabularies[0])
    for other in vocabularies[1:]:
        shared = len(first.intersection(other)) / min(len(first), len(other))
        if shared < _LEAST_SHARED:
            raise ModelError(
                f"the ensemble's source vocabularies share only {shared:.0%} of their entries, so "
                "its members cannot read the same input. Join runs with one source language and "
                "one segmentation."
            )
        if first != set(other):
            log.info("the members' source vocabularies differ; each knows only its own words.")
    return tuple(dict.fromkeys(itertools.chain(*vocabularies)))


def _for_ids(union: Sequence[str], own: Sequence[str], network: Network) -> Network:
    """A word that this member does not know gets its embedding of the unknown word."""
    if network.encoder is None or tuple(own) == tuple(union):
        return network
    own_ids = {word: index for index, word in enumerate(own)}
    rows = [own_ids.get(word, UNKNOWN_ID) for word in union]
    encoder = dataclasses.replace(network.encoder, embedding=network.encoder.embedding[rows])
    return dataclasses.replace(network, encoder=encoder)

"""From a located run to a `Prepared` export: read it, and have a back end build it."""

from __future__ import annotations

import dataclasses
import importlib.util
import itertools
from typing import Any, Sequence

from ..backends.tensorflow.build import build
from ..backends.tensorflow.compat import tf
from ..backends.tensorflow.draft import Draft as SavedDraft
from ..backends.tensorflow.verify import probe_sentences
from ..errors import OptionError
from ..network.weights import parameter_count
from ..reader.dev_files import dev_pair
from ..reader.ensemble import read_models
from ..reader.read import Reading
from ..reader.run import Run
from ..search.lexicon import learn_shortlist
from ..text.files import read_lines
from ..text.flags import TextFlags
from ..text.inference import text_side
from ..text.joining import join_subwords
from ..text.side import TextSide
from ..version import __version__
from .blueprint import Blueprint, Draft
from .dev_check import DevCheck
from .flags import NOT_QUANTIZED, ONNX, FormatFlags
from .manifest import ModelFacts, Origin
from .prepared import Prepared, Yardstick

YARDSTICK_LINES = 100  # of the dev set


def prepare(
    run: Run,
    model_creator: Any = None,
    decoding_flags: dict[str, Any] | None = None,
    form: FormatFlags | None = None,
    text_flags: TextFlags | None = None,
) -> Prepared:
    form, text_flags = form or FormatFlags(), text_flags or TextFlags()
    if model_creator is not None:
        return _prepare_fork(run, model_creator, decoding_flags or {}, form, text_flags)
    if form.format == ONNX and not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise OptionError(
            "--format=onnx needs the extra `onnx`, on Python 3.10 or later. In the project's "
            "folder: pip install '.[onnx]'"
        )
    reading, architectures, networks = read_models(run)
    side = text_side(reading.text, reading.subwords, reading.languages, text_flags)
    blueprint = Blueprint(networks, side)
    model = _facts(
        reading,
        side,
        architecture=" + ".join(map(str, architectures)),
        attention=blueprint.has_attention,
        model_creator=None,
        parameters=sum(map(parameter_count, networks)),
    )
    probes = probe_sentences(reading.text)
    whole, other = build(blueprint), _other_draft(blueprint, reading, form, probes)
    del networks, blueprint  # the session is about to take the weights over
    exact = SavedDraft(whole, probes)
    yardstick = _yardstick(exact, run, reading, form, probes) if other else None
    dev_check = DevCheck.of(run, reading)
    return Prepared(
        other or exact, reading.hparams, form, model, _origin(run), dev_check, yardstick
    )


def _other_draft(
    blueprint: Blueprint, reading: Reading, form: FormatFlags, probes: Sequence[str]
) -> Draft | None:
    """None if the whole model in TensorFlow is what was asked for."""
    if form.shortlist_prefix is not None:
        shortlist = learn_shortlist(
            form.shortlist_prefix, reading.languages, reading.text, reading.subwords
        )
        blueprint = dataclasses.replace(blueprint, shortlist=shortlist)
    if form.format == ONNX:
        from ..backends.onnx.draft import OnnxDraft

        return OnnxDraft(blueprint, is_int8=form.quantization != NOT_QUANTIZED)
    return SavedDraft(build(blueprint), probes) if blueprint.shortlist else None


def _yardstick(
    exact: SavedDraft, run: Run, reading: Reading, form: FormatFlags, probes: Sequence[str]
) -> Yardstick:
    """An approximate export is tried on real sentences, if the run or its shortlist has any."""
    files = dev_pair(run, reading.hparams) if form.approximate else None
    if files is None or run.flags.skip_dev_check:
        return Yardstick(exact, probes, "made-up sentences")
    lines = list(itertools.islice(filter(str.strip, read_lines(files.source)), YARDSTICK_LINES))
    if reading.subwords:  # the export will segment them again
        option, delimiter = reading.subwords.option, reading.text.bpe_delimiter
        lines = [join_subwords(line, option, delimiter) for line in lines]
    return Yardstick(exact, lines, f"lines of {files.source.name}")


def _prepare_fork(
    run: Run,
    model_creator: Any,
    decoding_flags: dict[str, Any],
    form: FormatFlags,
    text_flags: TextFlags,
) -> Prepared:
    from ..backends.tensorflow.fork.build import build_fork

    if form != FormatFlags():
        flag = "--format=onnx" if form.format == ONNX else "--shortlist_prefix"
        raise OptionError(
            f"--model_creator runs the fork's own TensorFlow graph, so it has no {flag}. "
            "Leave one of the two out."
        )
    reading, side, built, facts = build_fork(run, model_creator, decoding_flags, text_flags)
    draft, model = SavedDraft(built, probe_sentences(reading.text)), _facts(reading, side, **facts)
    return Prepared(
        draft, reading.hparams, form, model, _origin(run), DevCheck.of(run, reading), None
    )


def _facts(reading: Reading, side: TextSide, **of_network: Any) -> ModelFacts:
    text = side.text
    return ModelFacts(
        src=reading.languages[0],
        tgt=reading.languages[1],
        src_vocab_size=len(text.source_vocabulary),
        tgt_vocab_size=len(text.target_vocabulary),
        subword_option=text.subword_option,
        tgt_max_len=text.tgt_max_len,
        embedded_subwords=side.subwords.option if side.subwords else "",
        segments_targets=side.segments_targets,
        src_lang=side.recipe.src_lang,
        tgt_lang=side.recipe.tgt_lang,
        recipe=side.recipe.description,
        raw_text_fault=side.recipe.fault,
        **of_network,
    )


def _origin(run: Run) -> Origin:
    return Origin(
        run=run.home.name,
        checkpoint=run.checkpoint_name,
        nmt_export=__version__,
        tensorflow=tf.__version__,
        averaged=run.averaged_names,
        ensemble=run.member_names,
    )

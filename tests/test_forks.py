"""Exporting from inside a fork: its live hparams, and its own model classes."""

import copy
import importlib
import json
import logging
import os
import sys

import numpy as np
import pytest

import nmt_export
from nmt_export.backends.tensorflow.compat import tensorflow, tf
from nmt_export.backends.tensorflow.fork.capture import gather_tree

from support import (
    MODELS,
    ROOT,
    assert_matches,
    cli,
    edit_checkpoint,
    evaluate,
    expected,
    other_pythons,
    run_plainly,
    tokens_of,
)

SENTENCES = ["a b c", "i", "d d e f g h a", "b unknown c c"]
BEAMS = {"beam_width": 3, "length_penalty_weight": 0.8}


def live_hparams(folder):
    values = {**json.loads((folder / "hparams").read_text()), "out_dir": str(folder)}
    return (
        tensorflow.contrib.training.HParams(**values) if hasattr(tensorflow, "contrib") else values
    )


def switches():
    logger = logging.getLogger("tensorflow")
    return (
        *(tf.control_flow_v2_enabled(), tf.resource_variables_enabled(), tf.executing_eagerly()),
        *(logger.level, list(logger.filters), list(logging.root.handlers), dict(os.environ)),
    )


def test_export_in_the_middle_of_training(model_dir, tmp_path):
    hparams, answers = live_hparams(model_dir), expected(model_dir)
    values_before = copy.deepcopy(hparams if isinstance(hparams, dict) else hparams.values())
    with tf.Graph().as_default() as graph, tf.Session() as session:
        weight = tf.Variable(0.0)
        train = tf.train.GradientDescentOptimizer(1.0).minimize(weight)
        session.run(tf.global_variables_initializer())
        graph.finalize()
        before = switches()
        for _ in range(3):
            session.run(train)
            version_dir = nmt_export.export(
                hparams, tmp_path / "base", keep_versions=2, tgt_max_len_infer=30
            )
        assert (tf.get_default_graph(), tf.get_default_session(), switches()) == (
            graph,
            session,
            before,
        )
        assert session.run(weight) == -3.0
    assert (hparams if isinstance(hparams, dict) else hparams.values()) == values_before
    assert sorted(path.name for path in tmp_path.glob("base/[!.]*")) == ["2", "3"]
    assert_matches(
        nmt_export.load(version_dir).translate(answers["sources"]), answers["runs"][1]["results"]
    )


def test_gather_tree():
    # Final beam 0 comes from slot 1 of step 1, whose token is the end symbol, 9.
    tokens, parents = (
        [[[1, 2]], [[3, 9]], [[5, 6]], [[7, 8]]],
        [[[0, 0]], [[1, 0]], [[1, 0]], [[1, 1]]],
    )
    traced = evaluate(
        lambda: gather_tree(
            tf.constant(tokens), tf.constant(parents), tf.constant([3]), tf.constant(9)
        )
    )
    assert traced[:, 0].T.tolist() == [[1, 9, 9, 9], [2, 3, 6, 9]]


def test_options_of_our_search_are_refused(tmp_path):
    for flags in ({"ban_unk": True}, {"min_length": 2}, {"infer_mode": "sample"}):
        with pytest.raises(nmt_export.OptionError, match="fork's own search"):
            nmt_export.export(MODELS["luong"], tmp_path, model_creator=object, **flags)
    with pytest.raises(nmt_export.OptionError, match="package.module:Class"):
        nmt_export.export(MODELS["luong"], tmp_path, model_creator="no.such:Model")


@pytest.fixture(scope="module")
def fork():
    if hasattr(tensorflow, "contrib"):
        return importlib.import_module("forks.contrib_fork")
    pytest.importorskip("tensorflow_addons", reason="needs TensorFlow 1.15 or tensorflow-addons")
    return importlib.import_module("forks.addons_fork")


def own_beams(model_class, folder, **options):
    return importlib.import_module("forks.common").own_beams(
        model_class, folder, SENTENCES, **options
    )


@pytest.mark.parametrize("options", [BEAMS, {**BEAMS, "tgt_max_len_infer": 5}, {"beam_width": 0}])
def test_a_forks_own_beams_in_any_batch(fork, tmp_path, options):
    answers, before = own_beams(fork.Model, tmp_path, **options), switches()
    translator = nmt_export.load(
        nmt_export.export(live_hparams(tmp_path), model_creator=fork.Model, **options)
    )
    assert switches() == before
    *results, empty, too_long = translator.translate([*SENTENCES, "", "a " * 1025])
    assert_matches(results, answers)
    assert len({str(beams) for beams in tokens_of(results)}) > 2 and all(
        -99 < r[0].log_prob < 0 for r in results
    )
    assert [(row.text, row[0].score, row.status) for row in (empty, too_long)] == [
        ("", -1e9, "ok"),
        ("", -1e9, "too_long"),
    ]
    for call in ({"beam_width": 7}, {"detailed": True}):
        with pytest.raises(nmt_export.OptionError, match="fork's own search"):
            translator.translate(SENTENCES, **call)


def test_a_forks_export_runs_with_a_later_tensorflow_alone(fork, tmp_path):
    answers = own_beams(fork.Model, tmp_path, **BEAMS)
    flags = [f"--{name}={value}" for name, value in BEAMS.items()]
    cli(tmp_path, f"--model_creator={fork.__name__}:Model", *flags, cwd=ROOT / "tests")
    for python in other_pythons() or [sys.executable]:
        found = run_plainly(python, tmp_path / "export" / "1", SENTENCES)
        assert np.shape(found.pop("by_name"))[1:] == (len(SENTENCES), 3)
        for outputs in found.values():
            assert outputs["beams"] == [answer["tokens"] for answer in answers]
            np.testing.assert_allclose(
                outputs["scores"], [answer["scores"] for answer in answers], 0, 1e-3
            )


def test_restoring_is_strict_and_foreign_ops_are_named(fork, tmp_path):
    class WithPython(fork.Model):
        def extra_layer(self, memory):
            return tf.ensure_shape(tf.py_func(lambda x: x, [memory], tf.float32), memory.shape)

    own_beams(fork.Model, tmp_path, **BEAMS)
    edit_checkpoint(
        tmp_path,
        lambda arrays: arrays.update(other_gate=arrays.pop("gate"), target=arrays["target"][:, :4]),
    )
    with pytest.raises(nmt_export.ModelError) as raised:
        nmt_export.export(tmp_path, model_creator=WithPython)
    for part in (
        "the op PyFunc",
        "lacks gate",
        "does not build other_gate",
        "target (found [12, 4], expected [12, 8])",
    ):
        assert part in str(raised.value)

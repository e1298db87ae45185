"""Exporting from inside a fork: its live hparams, and its own model classes."""

import copy
import importlib
import json
import logging
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from absl import flags as absl_flags

import nmt_export
from nmt_export.backends.tensorflow.compat import tensorflow, tf
from nmt_export.backends.tensorflow.fork.gather_tree import gather_tree
from nmt_export.backends.tensorflow.fork.tables import standing_in

from support import (
    MODELS,
    ROOT,
    assert_matches,
    cli,
    copy_model,
    edit_checkpoint,
    evaluate,
    expected,
    graph_function,
    other_pythons,
    read_checkpoint,
    run_plainly,
    tokens_of,
    write_checkpoint,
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
    given = (tokens, parents, [3], 9)
    (traced,) = graph_function(lambda ops, _: [gather_tree(ops, *map(ops.constant, given))])([])
    assert traced[:, 0].T.tolist() == [[1, 9, 9, 9], [2, 3, 6, 9]]


def test_options_of_our_search_are_refused(tmp_path):
    for flags in ({"ban_unk": True}, {"min_length": 2}, {"infer_mode": "sample"}):
        with pytest.raises(nmt_export.OptionError, match="fork's own search"):
            nmt_export.export(MODELS["luong"], tmp_path, model_creator=object, **flags)
    with pytest.raises(nmt_export.OptionError, match="package.module:Class"):
        nmt_export.export(MODELS["luong"], tmp_path, model_creator="no.such:Model")


def test_a_fork_has_no_ensemble_and_a_stock_model_no_fork_flags(tmp_path):
    with pytest.raises(nmt_export.OptionError, match="no --ensemble"):
        nmt_export.export(MODELS["luong"], tmp_path, model_creator=object, ensemble=[MODELS["nas"]])
    with pytest.raises(nmt_export.OptionError, match="with --model_creator"):
        nmt_export.export(MODELS["luong"], tmp_path, fork_flag="K=8")


def what_a_creator_sees(look, folder, **flags):
    """`look` is called with the hparams, in the place of a model class."""
    seen = []

    def creator(hparams, **others):
        seen.append(look(hparams))
        return SimpleNamespace()

    with pytest.raises(nmt_export.ModelError, match="no attribute 'sample_id'"):
        nmt_export.export(folder, model_creator=creator, **flags)
    return seen[0]


def test_a_preset_gives_a_class_every_key_that_the_trainer_would(tmp_path):
    folder = copy_model("gnmt-v2", tmp_path / "model")
    saved = json.loads((folder / "hparams").read_text())
    (folder / "hparams").unlink()
    flags = {"hparams_path": "wmt16_gnmt_4_layer", "src": "en", "tgt": "de"}
    given = what_a_creator_sees(lambda hparams: hparams.values(), folder, **flags)
    assert {key for key in saved if "best_" not in key} <= given.keys()
    assert given["num_decoder_residual_layers"] == saved["num_decoder_residual_layers"] == 2


def test_a_forks_flags_are_set_and_never_see_our_command_line(model_dir, monkeypatch, request):
    absl_flags.DEFINE_integer("code_size", 16, "A fork's flag.")
    request.addfinalizer(lambda: delattr(absl_flags.FLAGS, "code_size"))
    monkeypatch.setattr(sys, "argv", ["nmt_export", "--export_path=base"])

    def look(_):
        return tf.flags.FLAGS.code_size

    assert what_a_creator_sees(look, model_dir, fork_flag=["code_size=8"]) == 8
    assert what_a_creator_sees(look, model_dir) == 16
    for setting, cause in (("size=8", "sets no flag"), ("code_size=many", "invalid literal")):
        with pytest.raises(nmt_export.OptionError, match=cause):
            what_a_creator_sees(look, model_dir, fork_flag=setting)


def test_tables_that_a_class_makes_from_files_become_constants(tmp_path):
    from tensorflow.python.ops import lookup_ops

    (tmp_path / "tags").write_text("noun\nverb\n")

    def build():
        with standing_in({"vocab.de": ["<unk>", "<s>", "</s>"]}):
            ids = lookup_ops.index_table_from_file("vocab.de", default_value=0)
            tags = lookup_ops.index_table_from_file(str(tmp_path / "tags"))
            words = lookup_ops.index_to_string_table_from_file("vocab.de")
        return ids.lookup(["</s>", "x"]), tags.lookup(["verb", "x"]), words.lookup([1, 7])

    found = [array.tolist() for array in evaluate(build)]
    assert found == [[2, 0], [1, -1], [b"<s>", b"UNK"]]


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


def test_a_function_as_creator_with_its_own_table_and_averaged_weights(fork, tmp_path):
    from tensorflow.python.ops import lookup_ops

    def creator(hparams, **given):
        table = lookup_ops.index_table_from_file(hparams.tgt_vocab_file, default_value=0)
        return fork.Model(hparams, **{**given, "target_vocab_table": table})

    answers = own_beams(fork.Model, tmp_path, **BEAMS)
    arrays = read_checkpoint(tmp_path / "translate.ckpt-1")
    for step, shift in ((2, 0.5), (3, -0.5)):
        shifted = {**arrays, "target": arrays["target"] + np.float32(shift)}
        write_checkpoint(tmp_path / f"translate.ckpt-{step}", shifted)
    version_dir = nmt_export.export(tmp_path, model_creator=creator, average_steps=[2, 3], **BEAMS)
    assert_matches(nmt_export.load(version_dir).translate(SENTENCES), answers)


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

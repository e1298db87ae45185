"""Versions, the model config file, and the files and advice for TF Serving."""

import functools
import gc
import shlex
import shutil
import weakref
from pathlib import Path

import pytest

from nmt_export import NmtExportError
from nmt_export.backends.tensorflow import server_files
from nmt_export.backends.tensorflow.compat import tf
from nmt_export.exports import serving_advice
from nmt_export.exports.opened import open_export

from servers import config_text
from support import ROOT

pytest.importorskip("tensorflow_serving", reason="needs the extra `serve`")

from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog  # noqa: E402

from nmt_export.serving import config_file, descriptions  # noqa: E402
from nmt_export.serving.models import Models  # noqa: E402
from nmt_export.serving.settings import Settings  # noqa: E402

ALL = "model_version_policy { all {} }"


def label(number):
    return f'version_labels {{ key: "stable" value: {number} }}'


@pytest.fixture(scope="module")
def opened(demo_export):
    return open_export(Path(demo_export))


@pytest.fixture
def base(demo_export, opened, tmp_path, monkeypatch):
    """With versions 1 and 2, which load at once since they share an opened export."""

    class Shared:
        manifest, call, close = opened.manifest, opened.call, lambda self: None

    monkeypatch.setattr("nmt_export.serving.version.open_export", lambda *_: Shared())
    for number in "12":
        shutil.copytree(demo_export, tmp_path / "base" / number)
    return tmp_path / "base"


def serve(path, text, **flags):
    path.write_text(text)
    return Models(functools.partial(config_file.read, str(path)), Settings(**flags))


def states(models):
    found = descriptions.status(models, "nmt", None)["model_version_status"]
    return {int(entry["version"]): entry["state"] for entry in found}


def test_a_broken_version_is_passed_over_and_a_moved_one_is_rolled_back(base, tmp_path):
    models = serve(tmp_path / "config", config_text(("nmt", base)))
    second = weakref.ref(models.find("nmt"))
    shutil.copytree(base / "2", base / "3", ignore=shutil.ignore_patterns("*.index"))
    models.refresh()
    assert states(models) == {3: "END", 2: "AVAILABLE"}

    shutil.copytree(base / "2", base / "3", dirs_exist_ok=True)
    models.refresh()
    gc.collect()
    assert states(models) == {3: "AVAILABLE", 2: "END"} and second() is None

    (base / "3").rename(base / "3.bad")
    models.refresh()
    assert states(models) == {3: "END", 2: "AVAILABLE"}
    shutil.rmtree(base)
    models.refresh()
    assert models.find("nmt").number == 2


def test_the_config_is_read_again_and_a_bad_one_changes_nothing(base, tmp_path, monkeypatch):
    path, notes = tmp_path / "config", []
    monkeypatch.setattr("nmt_export.serving.models.log.warning", lambda _, *why: notes.append(why))
    models = serve(path, config_text(("nmt", base)))
    second = models.find("nmt")

    def change(text):
        path.write_text(text)
        models.refresh()
        models.refresh()
        return {name: sorted(model.versions) for name, model in models.by_name.items()}

    assert change(config_text(("nmt", base, ALL, label(1)))) == {"nmt": [2]}
    assert change(config_text(("nmt", base, ALL, label(2)))) == {"nmt": [1, 2]}
    assert models.find("nmt", label="stable") is second
    assert change(config_text(("nmt", base, ALL, label(1)))) == {"nmt": [1, 2]}
    assert models.find("nmt", label="stable").number == 1
    assert change(config_text(("nmt", base, ALL, label(9)))) == {"nmt": [1, 2]}
    assert change("model_config_list {") == {"nmt": [1, 2]}

    later = config_text(("new", tmp_path / "later"))
    assert change(later) == {"nmt": [1, 2]}
    shutil.copytree(base, tmp_path / "later")
    assert change(later) == {"new": [2]}
    causes = ["not yet loaded", "then move the label", "not a model config", "no version of new"]
    assert len(notes) == 4 and all(cause in str(note) for cause, note in zip(causes, notes))


def test_a_config_that_tf_serving_refuses_is_refused(base, tmp_path):
    path, labelled = tmp_path / "config", config_text(("nmt", base, ALL, label(1)))
    faults = {
        config_text(("nmt", "base")): "absolute base_path",
        config_text(("nmt", base)).replace('model_platform: "tensorflow"', ""): "model_platform",
        config_text(("nmt", base), ("nmt", base)): "distinct names",
        config_text(("nmt", base, "logging_config {}")): "logging_config",
        labelled: "--allow_version_labels_for_unavailable_models",
    }
    for text, message in faults.items():
        with pytest.raises(NmtExportError, match=message):
            serve(path, text)
    models = serve(path, labelled, allow_version_labels_for_unavailable_models=True)
    assert models.find("nmt", label="stable").number == 1


def test_warm_up_runs_every_signature(demo_export, opened):
    records = tf.io.tf_record_iterator(str(Path(demo_export, server_files.WARMUP_FILE)))
    warmed = []
    for record in records:
        request = PredictionLog.FromString(record).predict_log.request
        inputs = {key: list(tensor.string_val) for key, tensor in request.inputs.items()}
        outputs = opened.call(request.model_spec.signature_name, inputs)
        assert "bad_options" not in list(outputs.get("status", []))
        assert (
            sorted(inputs) == opened.manifest.signatures[request.model_spec.signature_name].inputs
        )
        warmed.append(request.model_spec.signature_name)
    assert warmed == sorted(opened.manifest.signatures)


def test_the_docs_and_the_commands_give_the_same_flags(demo_export):
    page = (ROOT / "docs" / "serving.md").read_text("utf-8").replace("\\\n", "")
    flags = list(serving_advice.TF_SERVING_FLAGS)
    commands = [line for line in page.splitlines() if "--enable_batching " in line]
    commands.append(serving_advice.for_base(Path("a b"), "saved_model")["TF Serving"])
    commands.append(serving_advice.for_config(Path("/a"), "saved_model")["TF Serving"])
    assert len(commands) > 2
    assert all(shlex.split(command)[-len(flags) :] == flags for command in commands)
    assert "TF Serving" not in serving_advice.for_base(Path("a"), "onnx")
    assert "num_batch_threads" not in Path(demo_export, server_files.BATCHING_FILE).read_text()
    assert "$URL:" not in page  # zsh reads :c as a modifier

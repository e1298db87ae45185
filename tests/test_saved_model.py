"""The written files, used without nmt_export."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import nmt_export
from nmt_export.backends.tensorflow.compat import SavedModel, tensorflow, tf
from nmt_export.backends.tensorflow.servable import open_servable

from support import (
    DEMO,
    FORMATS,
    HELPERS,
    IS_CURRENT,
    MODELS,
    ROOT,
    assert_matches,
    copy_model,
    expected,
    other_pythons,
    run,
    run_plainly,
    snapshot,
)

ANSWERS = expected(DEMO)
SENTENCES, RESULTS = ANSWERS["raw_sources"][:3], ANSWERS["runs"][1]["results"][:3]
BEST = [result["beams"][0] for result in RESULTS]


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """An export whose training directory is gone, somewhere else than where it was written."""
    root = tmp_path_factory.mktemp("moved")
    folder = copy_model("demo", root / "training")
    Path(nmt_export.export(folder, spm_model=folder / "spm.model")).rename(root / "1")
    shutil.rmtree(folder)
    return root / "1"


def meta_graph(version_dir):
    (meta,) = SavedModel.FromString((version_dir / "saved_model.pb").read_bytes()).meta_graphs
    return meta


@pytest.mark.parametrize("python", [sys.executable, *other_pythons()])
def test_it_runs_with_tensorflow_alone(moved, python):
    """Also serving#775 and #1196, addons#1893 and tensorflow#17124."""
    answers = run_plainly(python, moved, SENTENCES, eager=True)
    by_name = np.transpose(answers.pop("by_name"), [1, 2, 0])  # from [time, batch, beam]
    assert [[" ".join(t for t in beam if t != "</s>") for beam in row] for row in by_name] == [
        r["tokens"] for r in RESULTS
    ]
    for outputs in answers.values():
        assert outputs["beams"] == [result["beams"] for result in RESULTS]
        assert (outputs["seq_output"], outputs["status"]) == (BEST, ["ok"] * 3)
        np.testing.assert_allclose(
            outputs["scores"], [result["scores"] for result in RESULTS], 0, 1e-3
        )


@pytest.mark.parametrize("python", other_pythons())
@pytest.mark.parametrize("name, file", [("gnmt-v2", "bpe.codes"), ("spm-bpe", "spm.model")])
def test_the_other_segmenters_run_on_other_versions(exported, python, name, file):
    flag = {"bpe_codes" if file == "bpe.codes" else "spm_model": MODELS[name] / file}
    answers = expected(MODELS[name])
    outputs = run_plainly(python, exported(name, **flag), answers["raw_sources"][:3])["session"]
    assert outputs["beams"] == [result["beams"] for result in answers["runs"][1]["results"][:3]]


def test_saved_model_cli(moved):
    command = [
        sys.executable,
        "-m",
        "tensorflow.python.tools.saved_model_cli",
        "run",
        "--dir",
        moved,
    ]
    flags = [
        "--tag_set",
        "serve",
        "--signature_def",
        "serving_default",
        "--input_exprs",
        f"seq_input={SENTENCES[:2]!r}",
    ]
    output, _ = run(*command, *flags)
    assert BEST[0] in output and BEST[1] in output


@pytest.mark.skipif(not IS_CURRENT, reason="needs the C++ library of a current TensorFlow")
def test_the_cpp_loader(moved):
    signature = meta_graph(moved).signature_def["serving_default"]
    nodes = [
        info.name[: -len(":0")]
        for info in (signature.inputs["seq_input"], signature.outputs["seq_output"])
    ]
    assert (
        run(sys.executable, HELPERS / "c_loader.py", moved, *nodes, *SENTENCES)[0].splitlines()
        == BEST
    )


@pytest.mark.skipif(not tensorflow.executing_eagerly(), reason="needs TensorFlow 2")
def test_eager_signatures_and_two_models_in_one_process(exported):
    paths = {name: exported(name) for name in ("luong", "batch-major-zero-state")}  # equal shapes
    models = {name: tensorflow.saved_model.load(path) for name, path in paths.items()}
    for name, model in models.items():
        answers = expected(MODELS[name])
        scores = model.signatures["detailed"](seq_input=tf.constant(answers["sources"][0]))[
            "scores"
        ]
        np.testing.assert_allclose(scores[0], answers["runs"][1]["results"][0]["scores"], 0, 1e-3)
    signatures, answers = models["luong"].signatures, expected(MODELS["luong"])
    source, wanted = tf.constant(answers["sources"][:1]), answers["runs"][1]["results"][0]
    scored = signatures["score"](seq_input=source, seq_target=tf.constant(wanted["tokens"][:1]))
    np.testing.assert_allclose(scored["log_probs"], wanted["log_probs"][:1], 0, 1e-3)
    guided = signatures["guided"](seq_input=source, options=tf.constant(["prefix=das Kind"]))
    assert guided["seq_output"].numpy()[0].startswith(b"das Kind ")


def test_core_ops_only_and_nothing_outside(moved):
    meta = meta_graph(moved)
    ops = {node.op for node in meta.graph_def.node}
    assert list(meta.meta_info_def.tags) == ["serve"] and not meta.graph_def.library.function
    assert all(hasattr(tf.raw_ops, op) for op in ops)
    assert not [
        op for op in ops for word in ("PyFunc", "Dataset", "Iterator", "Xla", "File") if word in op
    ]
    assert not any(node.device for node in meta.graph_def.node)
    for data in snapshot(moved).values():
        assert str(moved.parent).encode() not in data and str(ROOT).encode() not in data


def test_signatures(moved):
    def described(infos):
        return {
            key: (tf.as_dtype(info.dtype).name, [dim.size for dim in info.tensor_shape.dim])
            for key, info in infos.items()
        }

    signatures = meta_graph(moved).signature_def
    assert signatures["serving_default"].inputs["seq_input"].name == "src_placeholder:0"
    assert described(signatures["serving_default"].inputs) == {"seq_input": ("string", [-1])}
    assert described(signatures["serving_default"].outputs) == {
        "seq_output": ("string", [-1]),
        "beams": ("string", [-1, 5]),
        "scores": ("float32", [-1, 5]),
        "log_probs": ("float32", [-1, 5]),
        "tokens": ("string", [-1, 5, -1]),
        "lengths": ("int32", [-1, 5]),
        "status": ("string", [-1]),
    }
    assert described(signatures["best"].outputs) == {"seq_output": ("string", [-1])}
    assert described(signatures["classify"].inputs) == {"inputs": ("string", [-1])}
    assert described(signatures["classify"].outputs) == {
        "classes": ("string", [-1, 5]),
        "scores": ("float32", [-1, 5]),
    }
    for name, signature in signatures.items():
        assert signature.method_name == "tensorflow/serving/" + (
            "classify" if name == "classify" else "predict"
        )
        assert len({info.name for info in signature.outputs.values()}) == len(signature.outputs)
        assert all(shape[0] == -1 for _, shape in described(signature.outputs).values())


def test_classify(moved):
    examples = [tf.train.Example() for _ in SENTENCES]
    for example, sentence in zip(examples, SENTENCES):
        example.features.feature["seq_input"].bytes_list.value.append(sentence.encode())
    serialized = [example.SerializeToString() for example in [*examples, tf.train.Example()]]
    classes = open_servable(moved).call("classify", {"inputs": np.array(serialized, dtype=object)})[
        "classes"
    ]
    assert [text.decode() for text in classes[:, 0]] == [*BEST, ""]


def test_batching_parameters(moved):
    """tensorflow-serving-api lacks BatchingParameters, so its wrapped fields are declared here."""
    from google.protobuf import (
        descriptor_pb2,
        descriptor_pool,
        message_factory,
        text_format,
        wrappers_pb2,
    )

    if not hasattr(message_factory, "GetMessageClass"):
        pytest.skip("needs a current protobuf")
    names = ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"]
    fields = [
        {"name": name, "number": number, "type_name": ".google.protobuf.Int64Value"}
        for number, name in enumerate(names, 1)
    ]
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(
        descriptor_pb2.FileDescriptorProto(
            name="b.proto",
            dependency=[wrappers_pb2.DESCRIPTOR.name],
            message_type=[{"name": "Batching", "field": fields}],
        )
    )
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Batching"))()
    parameters = text_format.Parse((moved / "batching_params.pbtxt").read_text(), message)
    assert parameters.max_batch_size.value >= 64  # a call of our own client must fit


def test_an_export_of_format_1_still_opens():
    answers = expected(MODELS["plain-gru-1layer"])
    translator = nmt_export.load(ROOT / "tests" / "data" / "format_1")
    for run_ in answers["runs"]:
        assert_matches(translator.translate(answers["sources"], **run_["options"]), run_["results"])


@pytest.mark.parametrize("form", FORMATS)
def test_an_export_of_format_2_still_opens(form):
    answers = expected(MODELS["plain-gru-1layer"])
    translator = nmt_export.load(ROOT / "tests" / "data" / "format_2" / form)
    for run_ in answers["runs"]:
        assert_matches(translator.translate(answers["sources"], **run_["options"]), run_["results"])
    (steered,) = translator.translate(["A child sees the book."], raw_text=True, prefix="Das Kind")
    assert (
        all(beam.text.split()[:2] == ["Das", "Kind"] for beam in steered[:2])
        and steered.status == "ok"
    )


def test_an_export_of_format_1_refuses_newer_options():
    translator = nmt_export.load(ROOT / "tests" / "data" / "format_1")
    for options in ({"no_repeat_ngram_size": 2}, {"raw_text": True}, {"prefix": "ein"}):
        with pytest.raises(nmt_export.OptionError, match="[Ee]xport (it )?again"):
            translator.translate(["a dog"], **options)


def test_damaged_and_newer_exports_are_refused(moved, tmp_path):
    copy = Path(shutil.copytree(moved, tmp_path / "1"))
    (copy / "variables" / "variables.data-00000-of-00001").write_bytes(b"cut")
    with pytest.raises(nmt_export.LoadError, match="Copy it again"):
        nmt_export.load(copy)
    (copy / "assets.extra" / "nmt_export.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(nmt_export.LoadError, match="Upgrade nmt_export"):
        nmt_export.load(copy)

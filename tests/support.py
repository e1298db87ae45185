"""What many tests share."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nmt_export.backends.tensorflow.build import Built
from nmt_export.backends.tensorflow.compat import cpu_session, tf
from nmt_export.backends.tensorflow.draft import Draft
from nmt_export.backends.tensorflow.store import Store
from nmt_export.backends.tensorflow.text_ops import GraphText
from nmt_export.backends.tensorflow.writer import STRING

ROOT = Path(__file__).parent.parent
HELPERS = ROOT / "tests" / "helpers"
CORPUS = ROOT / "tests" / "data" / "corpus"
DEMO = ROOT / "examples" / "demo"
MODELS = {path.name: path for path in sorted([*(ROOT / "tests/data/models").iterdir(), DEMO])}
SHARED = ROOT.parent / "shared"
IS_CURRENT = tuple(map(int, tf.__version__.split(".")[:2])) > (2, 15)
HAS_ONNX = all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))
FORMATS = ["saved_model", "onnx"] if HAS_ONNX else ["saved_model"]
needs_onnx = pytest.mark.skipif(not HAS_ONNX, reason="needs the extra `onnx`")


def shared(path):
    """Material that may not be part of the project; tests that need it skip without it."""
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}")
    return SHARED / path


def other_pythons():
    """Interpreters with other TensorFlow versions, which .ci/run provides."""
    return list(filter(None, os.environ.get("NMT_EXPORT_OTHER_PYTHONS", "").split(os.pathsep)))


def expected(model_dir):
    return json.loads((model_dir / "expected.json").read_text("utf-8"))


def lines(path):
    return path.read_text("utf-8").splitlines()


def tokens_of(results):
    return [[" ".join(beam.tokens) for beam in result] for result in results]


def assert_matches(results, answers, tolerance=1e-3):
    """`answers` are a run's results in expected.json."""
    assert len(results) == len(answers)
    for result, answer in zip(results, answers):
        assert [beam.text for beam in result] == (answer.get("beams") or answer["tokens"])
        if "tokens" in answer:  # the old branches recorded text only
            assert tokens_of([result]) == [answer["tokens"]]
        if "scores" in answer:
            found = [[beam.score for beam in result], [beam.log_prob for beam in result]]
            np.testing.assert_allclose(found, [answer["scores"], answer["log_probs"]], 0, tolerance)


def copy_model(name, folder):
    shutil.copytree(MODELS[name], folder)
    return folder


def edit_hparams(folder, drop=(), **changes):
    hparams = {**json.loads((folder / "hparams").read_text()), **changes}
    (folder / "hparams").write_text(json.dumps({k: v for k, v in hparams.items() if k not in drop}))


def read_checkpoint(prefix):
    reader = tf.train.NewCheckpointReader(str(prefix))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def write_checkpoint(prefix, arrays):
    def save():
        values = [tf.constant(array) for array in arrays.values()]
        return tf.raw_ops.SaveV2(
            prefix=str(prefix),
            tensor_names=list(arrays),
            shape_and_slices=[""] * len(arrays),
            tensors=values,
        )

    evaluate(save)


def edit_checkpoint(folder, edit):
    """`edit` changes the dict of arrays in place."""
    (index,) = folder.glob("*.index")
    arrays = read_checkpoint(index.with_suffix(""))
    edit(arrays)
    write_checkpoint(index.with_suffix(""), arrays)


def evaluate(build):
    graph = tf.Graph()
    with graph.as_default():
        fetches = build()
    with cpu_session(graph) as session:
        return session.run(fetches)


def graph_function(build):
    """`build` takes text operations and flat strings, and gives arrays. The result takes rows."""
    ops = GraphText(Store())
    ops.stored("unused", np.zeros(1))  # a saver needs a variable
    fed = ops.writer.named("fed", "Placeholder", output=STRING, dtype=STRING)
    fetches = [ops.writer.named("out", "Identity", [part]).name + ":0" for part in build(ops, fed)]
    session = Draft(Built(ops.store, {}), probes=[]).servable.session
    return lambda rows: session.run(fetches, {"fed:0": np.array(rows, object)})


def run(*command, stdin=b"", status=0, **keywords):
    """Standard output and standard error of a process that must end with `status`."""
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, timeout=600, **keywords
    )
    output, errors = done.stdout.decode(), done.stderr.decode(errors="replace")
    assert done.returncode == status, output + errors
    return output, errors


def cli(*arguments, **keywords):
    output, errors = run(sys.executable, "-m", "nmt_export", *arguments, **keywords)
    assert "Traceback" not in errors
    return output, errors


def run_plainly(python, version_dir, inputs, signature="serving_default", eager=False):
    """Outputs in a process that imports only tensorflow, by way of loading. `eager` is slow."""
    inputs = inputs if isinstance(inputs, dict) else {"seq_input": inputs}
    output, _ = run(
        python,
        HELPERS / "plain_client.py",
        version_dir,
        signature,
        *["eager"] * eager,
        stdin=json.dumps(inputs).encode(),
    )
    return json.loads(output)


def snapshot(folder):
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }

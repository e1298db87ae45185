"""ONNX exports: the file by itself, int8, and their checks."""

import io
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from subword_nmt.apply_bpe import BPE

import nmt_export
from nmt_export.exports.opened import open_export
from nmt_export.text.segmenters import library_segmenter

from support import CORPUS, MODELS, ROOT, assert_matches, expected, lines, needs_onnx, run, snapshot

pytestmark = needs_onnx

INT8 = {"quantization": "int8"}
PLAIN_SESSION = """
import json, sys, numpy, onnxruntime
ids = numpy.array(json.load(sys.stdin))
feeds = {"source_ids": ids, "source_lengths": (ids > 0).sum(1)}
found = onnxruntime.InferenceSession(sys.argv[1]).run(["ids", "scores"], feeds)
json.dump([array.tolist() for array in found], sys.stdout)
"""
PRODUCTS_OF_ONES = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
ones = [numpy.ones((rows, int(sys.argv[2])), "f") for rows in (1, 7)]
print([row.tolist() for rows in ones for row in session.run(None, {"rows": rows})[0]])
"""


def test_the_docs_example_needs_onnxruntime_alone(demo_onnx):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/onnx.md").read_text("utf-8"), re.S)
    code = code.replace("exports/onnx/1", demo_onnx)
    checked = f"{code}\nimport sys; assert not {{'nmt_export', 'tensorflow'}} & set(sys.modules)"
    printed, _ = run(sys.executable, "-c", checked, env={"PYTHONUTF8": "1"})
    (wanted,) = nmt_export.load(demo_onnx).translate(["A child sees the book."])
    assert printed.splitlines() == [f"{b.score:.2f} {' '.join(b.tokens)}" for b in wanted]


def test_the_file_is_valid_and_the_formats_have_the_same_outputs(demo_onnx, demo_export):
    import onnx

    onnx.checker.check_model(Path(demo_onnx) / "model.onnx")
    exports = [open_export(Path(path)) for path in (demo_onnx, demo_export)]
    assert exports[0].manifest.signatures == exports[1].manifest.signatures
    rows = {
        "seq_input": ["A child sees the book.", "", "Zoë!"],
        "options": ["beam_width=2", "", "infer_mode=sample\nrandom_seed=3"],
        "seq_target": ["Ein Kind", "", "?"],
        "target_tokens": ["▁Kind", "", "x"],
        "inputs": [b"", b"", b"\n\x17\n\x15\n\tseq_input\x12\x08\n\x06\n\x04A do"],
    }
    for name, keys in exports[0].manifest.signatures.items():
        ours, theirs = (
            each.call(name, {key: rows[key] for key in keys.inputs}) for each in exports
        )
        for key in keys.outputs:
            assert (ours[key].dtype, ours[key].shape) == (theirs[key].dtype, theirs[key].shape)
            if ours[key].dtype.kind == "f":
                np.testing.assert_allclose(ours[key], theirs[key], 0, 1e-3)
            else:
                assert ours[key].tolist() == theirs[key].tolist()


def test_only_the_packed_file_has_weights_in_subgraphs(loaded_as):
    """onnxruntime-web cannot load those, and ONNX Runtime packs no others."""
    import onnx

    def products(graph):
        """For each product with a stored matrix, whether its own graph declares that."""
        declared = {tensor.name for tensor in graph.initializer}
        for node in graph.node:
            if node.input[1:] and "kernel" in node.input[1]:
                yield node.input[1] in declared
            for attribute in node.attribute:
                yield from products(attribute.g)

    for flags in ({}, INT8):
        folder = loaded_as("onnx", "nas", **flags).path
        plain, packed = (
            list(products(onnx.load(folder / name, load_external_data=False).graph))
            for name in ("model.onnx", "packed.onnx")
        )
        assert len(plain) == len(packed) > 8 and all(packed) and not any(plain)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_export_of_links_loads(demo_onnx, link, tmp_path):
    """Sweeps share weights by hard links, and model caches keep symbolic ones."""
    own = shutil.copytree(demo_onnx, tmp_path / "own")
    linked = shutil.copytree(own, tmp_path / "1", copy_function=link)
    (result,) = nmt_export.load(linked).translate(["A child sees the book."])
    assert result.text == "Ein Kind sieht das Buch."


@pytest.mark.parametrize("threads", [1, 3])
def test_any_number_of_threads(loaded_as, threads):
    int8, sources = loaded_as("onnx", "nas", **INT8), lines(CORPUS / "test.en")
    with nmt_export.load(int8.path, threads) as translator:
        assert translator.translate(sources) == int8.translate(sources)
    answers = expected(MODELS["iwslt15"])
    options, results = (answers["runs"][1][key] for key in ("options", "results"))
    with nmt_export.load(loaded_as("onnx", "iwslt15").path, threads) as translator:
        assert_matches(translator.translate(answers["sources"] * 9, **options), results * 9)


def test_a_base_does_not_mix_formats_and_a_fork_has_none(demo_export, tmp_path):
    shutil.copytree(demo_export, tmp_path / "1")
    before = snapshot(tmp_path)
    with pytest.raises(nmt_export.PublishError, match="onnx"):
        nmt_export.export(MODELS["luong"], tmp_path, format="onnx")
    with pytest.raises(nmt_export.OptionError, match="--model_creator .* no --format=onnx"):
        nmt_export.export(MODELS["luong"], tmp_path / "new", format="onnx", model_creator=object)
    with pytest.raises(nmt_export.OptionError, match="needs --format=onnx"):
        nmt_export.export(MODELS["luong"], tmp_path, **INT8)
    assert snapshot(tmp_path) == before


def flip_a_byte(name):
    def corrupt(folder):
        data = bytearray((folder / name).read_bytes())
        data[100] ^= 1
        (folder / name).write_bytes(data)

    return corrupt


def reorder_the_vocabulary(folder):
    file = folder / "assets" / "text.json"
    stored = json.loads(file.read_text("utf-8"))
    stored["source_vocabulary"][3:] = stored["source_vocabulary"][:2:-1]
    file.write_text(json.dumps(stored))


@pytest.mark.parametrize(
    "corrupt, cause",
    [
        (flip_a_byte("weights.bin"), "weights are not the checkpoint's"),
        (flip_a_byte("model.onnx"), "model.onnx is not as it was written"),
        (flip_a_byte("packed.onnx"), "packed.onnx is not as it was written"),
        (reorder_the_vocabulary, r"probe \d scores"),
        (lambda folder: shutil.rmtree(folder / "assets"), "does not run"),
    ],
)
def test_verification_catches_corruption(corrupt, cause, monkeypatch, tmp_path):
    from nmt_export.backends.onnx.draft import OnnxDraft

    write = OnnxDraft.write
    monkeypatch.setattr(
        OnnxDraft,
        "write",
        lambda self, folder, *rest: (write(self, folder, *rest), corrupt(folder)),
    )
    with pytest.raises(nmt_export.VerificationError, match=cause):
        nmt_export.export(MODELS["luong"], tmp_path, format="onnx")
    assert not list(tmp_path.glob("[0-9]*"))


def test_without_the_input_table(monkeypatch, tmp_path):
    from nmt_export.backends.onnx import network_ops

    monkeypatch.setattr(network_ops, "MAX_INPUT_TABLE_BYTES", 0)
    answers = expected(MODELS["gnmt-v2"])
    last = answers["runs"][-1]
    version_dir = nmt_export.export(MODELS["gnmt-v2"], tmp_path, format="onnx", **last["options"])
    assert_matches(nmt_export.load(version_dir).translate(answers["sources"]), last["results"])


@pytest.mark.parametrize("name", ["nas", "layer-norm", "gnmt-2layer-gru", "plain-bi-residual"])
def test_int8_keeps_bleu(loaded_as, name):
    def bleu(translator):
        found = [result.text for result in translator.translate(lines(CORPUS / "test.en"))]
        references = [lines(CORPUS / "test.de")]
        return sacrebleu.corpus_bleu(found, references, tokenize="none", force=True).score

    approximate = loaded_as("onnx", name, **INT8)
    assert bleu(approximate) == pytest.approx(bleu(loaded_as("onnx", name)), abs=1)
    assert approximate.manifest.approximate and approximate.manifest.origin.float32_agreement


WORDS = st.sampled_from(lines(MODELS["luong"] / "vocab.en"))


@pytest.mark.parametrize("name", ["nas", "layer-norm", "gnmt-2layer-gru"])
@given(batch=st.lists(st.lists(WORDS, max_size=40).map(" ".join), min_size=2, max_size=9))
def test_an_int8_row_is_the_same_alone_and_in_any_batch(loaded_as, name, batch):
    """Rounding would magnify the least difference between the two, so there must be none."""
    translator = loaded_as("onnx", name, **INT8)
    for row, together in zip(batch, translator.translate(batch)):
        assert together == translator.translate([row])[0]


def test_int8_on_a_cpu_without_vnni(loaded_as):
    if not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-x86_64")
    model = loaded_as("onnx", "nas", **INT8).path / "model.onnx"
    command = [sys.executable, "-c", PLAIN_SESSION, model]
    ids = json.dumps([[3, 9, 14, 5, 8, 4], [7, 30, 6, 0, 0, 0]]).encode()
    native, emulated = (
        json.loads(run(*prefix, *command, stdin=ids)[0])
        for prefix in ([], ["qemu-x86_64", "-cpu", "Haswell"])
    )
    assert emulated[0] == native[0]
    np.testing.assert_allclose(emulated[1], native[1], 0, 1e-4)


def test_int8_products_do_not_saturate_without_vnni(tmp_path):
    """The largest inputs, where the comparison above would need a CPU with VNNI to fail."""
    if not shutil.which("qemu-x86_64"):
        pytest.skip("needs qemu-x86_64")
    import onnx

    from nmt_export.backends.onnx.int8 import Int8Network, quantized_kernel
    from nmt_export.backends.onnx.writer import OnnxWriter, described

    writer, kernel = OnnxWriter(), np.random.RandomState(0).randn(1027, 40)
    rows = writer.fresh(np.float32, "rows")
    product = Int8Network(writer).linear("layer", kernel, bounded=True)(rows)
    graph = writer.graph([described(rows)], [described(product)])
    opsets = [onnx.helper.make_opsetid(*opset) for opset in (("", 18), ("com.microsoft", 1))]
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=opsets)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    writer.weights.write(tmp_path / "weights.bin")

    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", PRODUCTS_OF_ONES]
    found = json.loads(run(*command, tmp_path / "model.onnx", len(kernel))[0])
    integers, scales = quantized_kernel(kernel)
    np.testing.assert_allclose(found, [integers.sum(0) * scales] * 8, 0, 1e-4)


def test_long_words_are_cut_exactly_unless_the_row_is_too_long_anyway():
    codes = (MODELS["wmt16"] / "bpe.codes").read_bytes()
    segment, library = library_segmenter("bpe", codes, "@@"), BPE(io.StringIO(codes.decode()))
    word = "".join("".join(lines(CORPUS / "test.en")).split())
    assert segment(f"a {word[:1000]}") == library.segment(f"a {word[:1000]}")
    assert len(segment(word * 8).split()) > 2048

"""Our own models, renamed and laid out as forks save theirs."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import nmt_export
from nmt_export.cli.inspect import export_fields
from nmt_export.exports.manifest import Manifest
from nmt_export.reader import hparams, variables, vocabulary

from support import assert_matches, copy_model, edit_checkpoint, edit_hparams, expected

SYMBOLS = ["<unk>", "<s>", "</s>"]


def rename(folder, new_name, **added):
    def edit(arrays):
        renamed = {new_name(name): array for name, array in arrays.items()}
        arrays.clear()
        arrays.update(renamed, **added)

    edit_checkpoint(folder, edit)


def test_an_outer_scope_another_cell_name_and_counters_anywhere(model_dir):
    counters = {
        "train/beta1_power": np.float32(0.9),
        "dynamic_seq2seq/Variable": np.int32(7),
        "loss_scale": np.float32(128),
        "loss_scale_normal_steps": np.int32(3),
    }

    def new_name(name):
        return "model/v0/" + name.replace("basic_lstm_cell", "lstm_cell")

    rename(model_dir, new_name, **counters)
    answers = expected(model_dir)
    run = answers["runs"][-1]
    translator = nmt_export.load(nmt_export.export(model_dir, **run["options"]))
    assert_matches(translator.translate(answers["sources"]), run["results"])


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("dynamic_seq2seq/Variable", np.float32(0.5), r"unknown variables:\s+dynamic_seq2seq/Var"),
        ("dynamic_seq2seq/decoder/temperature", np.float32(2), "unknown variables"),
        ("loss_scale", np.ones(3, np.float32), "unknown variables"),
        ("v0/encoder/cudnn_lstm/opaque_kernel", np.ones(3, np.float32), "cuDNN cells"),
        ("_CHECKPOINTABLE_OBJECT_GRAPH", b"graph", "object-based checkpoint"),
    ],
)
def test_what_could_change_the_answer_is_refused(model_dir, name, value, cause):
    edit_checkpoint(model_dir, lambda arrays: arrays.update({name: value}))
    with pytest.raises(nmt_export.ModelError, match=cause):
        nmt_export.export(model_dir)


def test_two_cells_under_two_names_are_both_seen(model_dir):
    name = f"{variables.ENCODER}/rnn/multi_rnn_cell/cell_0/lstm_cell/bias"
    edit_checkpoint(model_dir, lambda arrays: arrays.update({name: np.zeros(64, np.float32)}))
    with pytest.raises(nmt_export.ModelError, match="cell_0/lstm_cell/bias"):
        nmt_export.export(model_dir)


def as_nvidia_names_it(name):
    cells = ["bidirectional_rnn/fw", "bidirectional_rnn/bw"]
    cells += [f"rnn/multi_rnn_cell/cell_{index}" for index in range(3)]
    for number, cell in enumerate(cells):
        fused = f"lstm_cell_{number}" if number else "lstm_cell"
        name = name.replace(f"encoder/{cell}/basic_lstm_cell", f"encoder/{fused}")
    name = re.sub(r"decoder/.*/(attention_[vgb])", r"decoder/\1", name)
    return "v0/" + name.replace("basic_lstm_cell", "lstm_cell") if "/" in name else name


def test_nvidias_layout_decodes_without_its_penalties(tmp_path, loaded_as, form):
    folder = copy_model("gnmt-v2", tmp_path / "results")
    rename(folder, as_nvidia_names_it)
    saved = json.loads((folder / "hparams").read_text())
    saved.update(use_fused_lstm=True, output_dir=saved.pop("out_dir"), beam_width=5, src_max_len=9)
    saved.update(length_penalty_weight=0.6, coverage_penalty_weight=0.1, tgt_max_len_infer=80)
    (folder / "train_hparams.txt").write_text("".join(f"{k}={v}\n" for k, v in saved.items()))
    (folder / "hparams").unlink()

    def pad_source_embedding(arrays):
        (name,) = [name for name in arrays if name.endswith("embedding_encoder")]
        arrays[name] = np.pad(arrays[name], [(0, -len(arrays[name]) % 8), (0, 0)])

    edit_checkpoint(folder, pad_source_embedding)
    sources = expected(folder)["sources"]
    options = {"beam_width": 5, "length_penalty_weight": 0, "coverage_penalty_weight": 0}
    stock = loaded_as("saved_model", "gnmt-v2").translate(
        sources, src_max_len_infer=9, tgt_max_len_infer=80, **options
    )
    found = nmt_export.load(nmt_export.export(folder, format=form)).translate(sources)
    assert [[beam.text for beam in row] for row in found] == [[b.text for b in r] for r in stock]


def test_nvidias_padding_and_text_values(tmp_path):
    (tmp_path / "vocab").write_text("a\nb\nc\n")
    padded = vocabulary.read(tmp_path / "vocab", SYMBOLS, 8, multiple=8)
    assert padded.entries[5:] == ("c", "<madeupword0>", "<madeupword1>")
    (tmp_path / "pairs").write_text("src=1\nattention=\nckpt=None\nresidual=True\neos=</s>\n")
    wanted = {"src": "1", "attention": "", "ckpt": None, "residual": True, "eos": "</s>"}
    assert hparams.read(tmp_path / "pairs") == wanted


def test_nmt_chatbots_owners_are_told_what_to_send(tmp_path):
    folder = copy_model("spm-bpe", tmp_path / "model")
    edit_hparams(folder, src="from", tgt="to")
    output = str(export_fields(Manifest.read(Path(nmt_export.export(folder)))))
    assert "apply_bpe(tokenize(question))" in output and "--spm_model" not in output

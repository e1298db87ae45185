"""Training directories as people have them. A bare number is an issue of tensorflow/nmt."""

import gzip
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt_export
from nmt_export import ModelError
from nmt_export.backends.tensorflow.compat import tf
from nmt_export.flags import pick
from nmt_export.reader import bundle, embeddings, gnmt_layout, hparams, variables, vocabulary
from nmt_export.reader.architecture import describe
from nmt_export.reader.read import read_model
from nmt_export.reader.run import ReadFlags, locate

from support import (
    MODELS,
    assert_matches,
    copy_model,
    edit_checkpoint,
    edit_hparams,
    expected,
    lines,
    read_checkpoint,
    snapshot,
    write_checkpoint,
)

CKPT = "translate.ckpt-400"
SYMBOLS = ["<unk>", "<s>", "</s>"]
VOCABULARIES = [lines(MODELS["luong"] / f"vocab.{language}") for language in ("en", "de")]


def read(folder, **flags):
    return read_model(locate(folder, pick(ReadFlags, flags)))


def vocabularies(folder, **flags):
    text = read(folder, **flags)[0].text
    return [list(text.source_vocabulary), list(text.target_vocabulary)]


def chosen(folder, ckpt=None):
    return locate(folder, ReadFlags(ckpt=ckpt)).checkpoint_name


def refusal(folder, **flags):
    with pytest.raises(ModelError) as raised:
        read(folder, **flags)
    return str(raised.value)


def assert_exports_rightly(folder, name="luong", **flags):
    answers = expected(MODELS[name])
    run = answers["runs"][-1]
    translator = nmt_export.load(nmt_export.export(folder, **flags, **run["options"]))
    assert_matches(translator.translate(answers["sources"]), run["results"])


def move_vocabularies(folder, place):
    place.mkdir(parents=True, exist_ok=True)
    for language in ("en", "de"):
        (folder / f"vocab.{language}").rename(place / f"vocab.{language}")


def write_lines(path, entries):
    path.write_text("\n".join(entries) + "\n", "utf-8")


@pytest.mark.parametrize("place", [".", "..", "../data"])
@pytest.mark.parametrize(
    "recorded",
    [
        "/home/me/nmt/data",
        "C:\\Users\\me\\data",
        "../tmp/data",
        "/content/drive/My Drive/data",
        "gs://bucket/data",
    ],
)
def test_moved_folder(model_dir, recorded, place):
    """nmt-chatbot#38"""
    join = "\\" if "\\" in recorded else "/"
    files = {
        f"{side}_vocab_file": f"{recorded}{join}vocab.{language}"
        for side, language in (("src", "en"), ("tgt", "de"))
    }
    edit_hparams(
        model_dir,
        out_dir=f"{recorded}{join}..{join}out",
        vocab_prefix=f"{recorded}{join}vocab",
        **files,
    )
    move_vocabularies(model_dir, model_dir / place)
    assert vocabularies(model_dir) == VOCABULARIES


def test_a_project_moved_whole(model_dir):
    edit_hparams(
        model_dir,
        drop=["src_vocab_file", "tgt_vocab_file"],
        out_dir="/old/model",
        vocab_prefix="/old/corpus/v2/vocab",
    )
    move_vocabularies(model_dir, model_dir.parent / "corpus" / "v2")
    assert vocabularies(model_dir) == VOCABULARIES


def test_the_original_without_symbols_is_the_same_as_the_trainers_copy(model_dir):
    write_lines(model_dir.parent / "vocab.en", VOCABULARIES[0][3:])
    assert vocabularies(model_dir) == VOCABULARIES
    (model_dir / "vocab.en").unlink()
    assert vocabularies(model_dir) == VOCABULARIES


def test_the_weights_choose_between_vocabularies(model_dir):
    move_vocabularies(model_dir, model_dir.parent / "data")
    write_lines(model_dir / "vocab.en", VOCABULARIES[0][:-1])
    assert vocabularies(model_dir) == VOCABULARIES
    write_lines(model_dir / "vocab.en", [*VOCABULARIES[0][:-1], "other"])
    assert "fit them equally" in refusal(model_dir)
    assert vocabularies(model_dir, vocab_prefix=model_dir.parent / "data" / "vocab") == VOCABULARIES


def test_files_as_editors_save_them(model_dir):
    for name, end in (
        ("hparams", b""),
        ("vocab.en", b""),
        ("vocab.de", b"\r\n\r\n"),
        ("checkpoint", b""),
    ):
        text = (model_dir / name).read_bytes().rstrip(b"\n").replace(b"\n", b"\r\n")
        (model_dir / name).write_bytes(b"\xef\xbb\xbf" + text + end)
    assert_exports_rightly(model_dir)


def test_spare_rows_for_line_breaks_that_only_python_sees(tmp_path):
    write_lines(tmp_path / "vocab", [*SYMBOLS, "a\u2028b", "c"])
    assert vocabulary.read(tmp_path / "vocab", SYMBOLS, 6).by_id() == [
        *SYMBOLS,
        "a\u2028b",
        "c",
        "<unk>",
    ]


def test_repeats_that_only_the_trainers_copy_would_have(tmp_path):
    write_lines(tmp_path / "vocab", ["a", "a ", "<s>"])
    with pytest.raises(ModelError, match="'a' on line 2 .*'<s>' on line 3"):
        vocabulary.read(tmp_path / "vocab", SYMBOLS, 6)


def test_paths_with_spaces_accents_and_brackets(tmp_path, caplog):
    folder = copy_model("luong", tmp_path / "my modèle [v2]*")
    before = snapshot(folder)
    assert_exports_rightly(folder)
    assert "misread" in caplog.text
    assert {
        path: data for path, data in snapshot(folder).items() if path.parts[0] != "export"
    } == before


@pytest.mark.parametrize(
    "state",
    [
        'model_checkpoint_path: "/home/me/model/translate.ckpt-300"',
        'model_checkpoint_path: "C:\\Models\\new\\translate.ckpt-300"\r\n',
        'model_checkpoint_path: "D:\\\\mod\\303\\250le\\\\translate.ckpt-300"\n',
        '#model_checkpoint_path: "translate.ckpt-400"\nmodel_checkpoint_path: '
        '"translate.ckpt-300" # "más"\n',
        'model_checkpoint_path: "gs://bucket/translate.ckpt-300"\nall_model_checkpoint_paths: '
        '"translate.ckpt-400"',
    ],
)
def test_state_files(tmp_path, state):
    folder = copy_model("crlf-vocab-averaged", tmp_path / "model")
    (folder / "checkpoint").write_bytes(state.encode())
    assert chosen(folder) == "translate.ckpt-300"


def test_missing_and_dangling_state_files(tmp_path):
    folder = copy_model("crlf-vocab-averaged", tmp_path / "model")
    (folder / "checkpoint").unlink()
    assert chosen(folder) == CKPT
    (folder / "checkpoint").write_text('model_checkpoint_path: "translate.ckpt-9000"')
    message = refusal(folder)
    assert "selects translate.ckpt-9000" in message and "--ckpt from: translate.ckpt-300" in message


@pytest.mark.parametrize(
    "ckpt, wanted",
    [
        ("300", "translate.ckpt-300"),
        ("translate.ckpt-300.index", "translate.ckpt-300"),
        ("{}/translate.ckpt-300.data-00000-of-00001", "translate.ckpt-300"),  # 379
        ("best_bleu", f"best_bleu/{CKPT}"),
        ("{}/avg_best_bleu/", f"avg_best_bleu/{CKPT}"),
        ("avg_checkpoints", "avg_checkpoints/translate.ckpt"),
    ],
)
def test_forms_of_ckpt(ckpt, wanted):
    folder = MODELS["crlf-vocab-averaged"]
    assert chosen(folder, ckpt.format(folder)) == wanted
    assert vocabularies(folder, ckpt=ckpt.format(folder)) == VOCABULARIES


def test_a_side_folder_as_the_directory():
    assert vocabularies(MODELS["crlf-vocab-averaged"] / "avg_checkpoints") == VOCABULARIES


def test_a_better_checkpoint_is_mentioned_unless_taken(tmp_path, caplog):
    nmt_export.export(MODELS["crlf-vocab-averaged"], tmp_path, ckpt="best_bleu")
    assert "best" not in caplog.text
    nmt_export.export(MODELS["crlf-vocab-averaged"], tmp_path)
    assert "--ckpt=best_bleu" in caplog.text


def test_per_side_depths_win_over_num_layers(model_dir):
    """264"""
    edit_hparams(model_dir, num_layers=4)
    assert read(model_dir)[1].num_decoder_layers == 2


def test_a_bare_checkpoint_with_partial_hparams(tmp_path):
    folder = copy_model("gnmt-v2", tmp_path / "download")
    for file in folder.glob(f"{CKPT}.*"):
        file.rename(folder / file.name.replace("-400", ""))
    for name in ("hparams", "checkpoint"):
        (folder / name).unlink()
    partial = {**hparams.read_named("wmt16_gnmt_4_layer"), "num_units": 16}
    (tmp_path / "small.json").write_text(json.dumps(partial))
    flags = {
        "ckpt": folder / "translate.ckpt",
        "hparams_path": tmp_path / "small.json",
        "vocab_prefix": folder / "vocab",
    }
    message = refusal(None, **flags)
    assert "--gnmt_layout=old" in message and "Pass --src" in message
    assert_exports_rightly(None, "gnmt-v2", src="en", tgt="de", gnmt_layout="new", **flags)


@pytest.mark.parametrize("preset", hparams.presets())
def test_missing_hparams_names_the_preset_that_fits(preset, model_dir):
    (model_dir / "hparams").unlink()
    assert "No preset" in refusal(model_dir)
    embedding_shapes = {
        "embeddings/encoder/embedding_encoder": (9,),
        "embeddings/decoder/embedding_decoder": (7,),
    }
    shapes = variables.expected_shapes(describe(hparams.read_named(preset)), embedding_shapes)
    with pytest.raises(ModelError, match=f"pass --hparams_path={preset}.$"):
        locate(model_dir, ReadFlags()).hparams(shapes)


def test_hparams_path_sets_options_but_not_a_saved_architecture(model_dir):
    """161"""
    reading, architecture, _ = read(model_dir, hparams_path="wmt16_gnmt_4_layer")
    assert (reading.hparams["beam_width"], architecture.num_units, architecture.attention) == (
        10,
        16,
        "luong",
    )


def test_damaged_hparams(model_dir):
    """mlcommons/inference#357"""
    edit_hparams(model_dir, num_units=32, attention="scaled_luong")
    message = refusal(model_dir)
    assert "found [32, 64], expected [64, 128]" in message and "attention_g" in message
    assert_exports_rightly(model_dir, hparams_path=MODELS["luong"] / "hparams")
    for damage, cause in (
        ("{", "not readable as JSON"),
        ("[]", "JSON object"),
        ('{"num_units": "many"}', "type int"),
    ):
        (model_dir / "hparams").write_text(damage)
        assert cause in refusal(model_dir)


def test_keys_of_both_gnmt_layouts_prove_nothing(tmp_path):
    """One possible cause of 341."""
    folder = copy_model("tf14-gnmt-bpe", tmp_path / "model")
    edit_hparams(folder, warmup_scheme="t2t")
    assert "--gnmt_layout" in refusal(folder)
    assert_exports_rightly(folder, "tf14-gnmt-bpe", gnmt_layout="old")


@pytest.mark.parametrize("position, old", [(1, True), (0, False)])
def test_the_meta_graph_settles_the_gnmt_layout(tmp_path, position, old):
    scope = "dynamic_seq2seq/decoder/decoder/while/BasicDecoderStep/decoder/multi_rnn_cell/cell_1"
    inputs = ["other", "other", "axis"]
    inputs[position] = f"{scope}/concat"
    meta = tf.MetaGraphDef(
        graph_def={"node": [{"name": "cell", "op": "ConcatV2", "input": inputs}]}
    )
    (tmp_path / "ckpt.meta").write_bytes(meta.SerializeToString())
    architecture = describe(hparams.read_named("wmt16_gnmt_4_layer"))
    assert (
        gnmt_layout.is_old(architecture, {"warmup_scheme": "t2t"}, tmp_path / "ckpt", None) == old
    )


def test_another_runs_hparams_do_not_date_the_gnmt_layout(tmp_path):
    folder = copy_model("tf14-gnmt-bpe", tmp_path / "model")
    other = MODELS["gnmt-v2"]
    assert read(folder, hparams_path=other / "hparams")[2].decoder.cells  # its own file tells
    (folder / "hparams").unlink()
    assert "--gnmt_layout" in refusal(folder, hparams_path=other / "hparams")
    assert "--gnmt_layout" in refusal(other, ckpt=folder)
    live = {**hparams.read(other / "hparams"), "out_dir": str(other)}
    assert "--gnmt_layout" in refusal(live, ckpt=folder)


def test_a_checkpoint_of_another_run_is_read_with_that_runs_files(model_dir):
    write_lines(model_dir / "vocab.en", VOCABULARIES[0][:3] + VOCABULARIES[0][:2:-1])
    assert vocabularies(model_dir, ckpt=MODELS["nas"]) == VOCABULARIES
    assert locate(model_dir, ReadFlags(ckpt=str(MODELS["nas"]))).home == MODELS["nas"]


def test_another_runs_hparams_do_not_reverse_the_source(model_dir):
    other = MODELS["tf12-reversed"] / "hparams"
    assert hparams.read(other)["source_reverse"]
    assert not read(model_dir, hparams_path=other)[0].hparams.get("source_reverse")


@pytest.mark.parametrize("first", [0, 3])
@pytest.mark.parametrize("blank", [" ", "\t"])
def test_spaces_that_were_added_to_a_vocabulary(model_dir, first, blank):
    words = VOCABULARIES[1]
    write_lines(model_dir / "vocab.de", words[:first] + [word + blank for word in words[first:]])
    assert vocabularies(model_dir) == VOCABULARIES


def test_a_vocabulary_with_counts_or_in_another_encoding(model_dir):
    write_lines(model_dir / "vocab.de", [f"{word} 12" for word in VOCABULARIES[1][3:]])
    assert "more than a token on its lines" in refusal(model_dir)
    (model_dir / "vocab.de").write_bytes(b"<unk>\nM\xe4dchen\n")
    assert "vocab.de, line 2 is not UTF-8" in refusal(model_dir)


def test_gzipped_vocabularies_and_embeddings(tmp_path):
    folder = copy_model("pretrained-embeddings", tmp_path / "model")
    for name in ("vocab.de", "embed.en"):
        (folder / f"{name}.gz").write_bytes(gzip.compress((folder / name).read_bytes()))
        (folder / name).unlink()
    assert_exports_rightly(folder, "pretrained-embeddings")


def test_partitions_that_the_trainers_average_saved_as_one(tmp_path):
    folder = copy_model("partitioned", tmp_path / "model")
    before = read(folder)[2]
    edit_checkpoint(folder, lambda arrays: None)
    after = read(folder)[2]
    assert np.array_equal(before.encoder.embedding, after.encoder.embedding)
    assert np.array_equal(before.decoder.embedding, after.decoder.embedding)


def test_subword_option_that_inference_blanked(tmp_path, caplog):
    folder = copy_model("wmt16", tmp_path / "model")
    edit_hparams(folder, subword_option="")
    assert read(folder)[0].text.subword_option == "bpe" and "made of bpe pieces" in caplog.text
    assert read(folder, subword_option="")[0].text.subword_option == ""


def test_partitions_are_read_from_the_checkpoint(tmp_path):
    folder = copy_model("partitioned", tmp_path / "model")
    edit_hparams(
        folder,
        drop=["num_embeddings_partitions", "num_enc_emb_partitions", "num_dec_emb_partitions"],
    )
    assert_exports_rightly(folder, "partitioned")


@given(size=st.integers(1, 40), partitions=st.integers(1, 8))
def test_partitioning_is_undone(size, partitions):
    stored = np.concatenate([np.arange(size)[first::partitions] for first in range(partitions)])
    assert embeddings.in_vocabulary_order(stored, partitions).tolist() == list(range(size))


def test_pretrained_embeddings_need_their_file(tmp_path):
    folder = copy_model("pretrained-embeddings", tmp_path / "model")
    for language in ("en", "de"):
        (folder / f"embed.{language}").rename(tmp_path / f"vectors.{language}")
    assert "--embed_prefix" in refusal(folder)
    assert_exports_rightly(folder, "pretrained-embeddings", embed_prefix=tmp_path / "vectors")
    write_lines(
        tmp_path / "vectors.en",
        [line for line in lines(tmp_path / "vectors.en") if not line.startswith("dog ")],
    )
    assert "numbers for dog" in refusal(folder, embed_prefix=tmp_path / "vectors")


def test_faults_are_reported_together(model_dir):
    """415, 232 and 364, with a fork's layer and a diverged weight."""

    def damage(arrays):
        arrays["dynamic_seq2seq/decoder/copy_gate/kernel"] = np.zeros((16, 1), np.float32)
        arrays[variables.OUTPUT_KERNEL][3, 3] = np.nan

    edit_checkpoint(model_dir, damage)
    write_lines(model_dir / "vocab.en", [*VOCABULARIES[0], "extra"])
    write_lines(
        model_dir / "vocab.de", [*VOCABULARIES[1][:9], "", *VOCABULARIES[1][10:-1], "<unk>"]
    )
    message = refusal(model_dir)
    for part in (
        "has 48 entries, but the weights have 47",
        "repeats '<unk>' on line 89 (first on line 1)",
        "blank on line 10",
        "copy_gate/kernel [16, 1]",
        "--model_creator",
        "NaN",
    ):
        assert part in message


def test_swapped_languages(model_dir):
    """58"""
    assert "Pass --src=en --tgt=de" in refusal(model_dir, src="de", tgt="en")


def test_a_source_that_is_not_text(model_dir):
    edit_checkpoint(
        model_dir,
        lambda arrays: [arrays.pop(name) for name in list(arrays) if "embedding_encoder" in name],
    )
    assert "lacks:\n    embeddings/encoder/embedding_encoder" in refusal(model_dir)


@pytest.mark.parametrize("suffix", ["data-00000-of-00001", "index"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data[:40] + bytes(60) + data[100:],
    ],
)
def test_damaged_checkpoint_files(model_dir, suffix, damage):
    weights = read_checkpoint(model_dir / CKPT)
    write_checkpoint(
        model_dir / CKPT,
        {name: array for name, array in weights.items() if "/" in name and "Adam" not in name},
    )
    file = model_dir / f"{CKPT}.{suffix}"
    file.write_bytes(damage(file.read_bytes()))
    assert "truncated or damaged" in refusal(model_dir)


def test_a_checkpoint_that_a_running_trainer_deletes(model_dir):
    with bundle.open_bundle(model_dir / CKPT) as opened:
        for file in model_dir.glob(f"{CKPT}.*"):
            file.unlink()
        with pytest.raises(ModelError, match="running trainer"):
            opened.read(variables.OUTPUT_KERNEL)


def test_what_is_not_a_training_directory(tmp_path):
    shutil.copy(MODELS["luong"] / "hparams", tmp_path)
    assert "holds no checkpoint" in refusal(tmp_path)
    assert "not a directory" in refusal(tmp_path / "hparams")
    assert "is remote" in refusal("gs://bucket/model")

"""Reading several checkpoints: their average, and the members of an ensemble."""

import tracemalloc

import numpy as np
import pytest

import nmt_export
from nmt_export import ModelError, OptionError
from nmt_export.cli.inspect import export_fields
from nmt_export.exports.manifest import Manifest
from nmt_export.flags import pick
from nmt_export.reader.averaging import read_weights
from nmt_export.reader.bundle import open_bundle
from nmt_export.reader.ensemble import read_models
from nmt_export.reader.flags import ReadFlags
from nmt_export.reader.run import locate

from support import MODELS, copy_model, lines, write_checkpoint

AVERAGED = MODELS["crlf-vocab-averaged"]  # trained with --avg_ckpts and --num_keep_ckpts=2
SOURCE_EMBEDDING = "embeddings/encoder/embedding_encoder"


def run_of(folder, **flags):
    return locate(folder, pick(ReadFlags, flags))


def weights(folder, **flags):
    run = run_of(folder, **flags)
    with open_bundle(run.prefix) as bundle:
        return read_weights(run, bundle)


@pytest.mark.parametrize(
    "flags", [{"average_last": 2}, {"average_steps": [400, 300]}, {"average_steps": "300, 400"}]
)
def test_an_average_is_the_trainers_own(flags):
    ours, theirs = weights(AVERAGED, **flags), weights(AVERAGED, ckpt="avg_checkpoints")
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)
    assert not np.array_equal(ours[SOURCE_EMBEDDING], weights(AVERAGED)[SOURCE_EMBEDDING])


def test_an_export_names_what_it_averaged_and_joined(tmp_path):
    nmt_export.export(AVERAGED, tmp_path, average_last=2, ensemble=[AVERAGED])
    output = str(export_fields(Manifest.read(tmp_path / "1")))
    assert "the mean of translate.ckpt-300, translate.ckpt-400" in output
    assert "translate.ckpt-300 + translate.ckpt-400 of crlf" in output
    origin = Manifest.read(tmp_path / "1").origin
    assert origin.averaged == ["translate.ckpt-300", "translate.ckpt-400"]


@pytest.mark.parametrize(
    "flags, cause",
    [
        ({"average_last": 3}, "needs 3 checkpoints, but .* has 2"),
        ({"average_last": 2, "ckpt": "300"}, "has 1 up to translate.ckpt-300"),
        ({"average_last": 0}, "whole number from 1"),
        ({"average_steps": "300,350"}, "no checkpoint of step 350"),
        ({"average_steps": "best"}, "pass steps"),
        ({"average_steps": "300,400", "average_last": 2}, "not both"),
        ({"average_steps": "300,400", "ckpt": "300"}, "only name the checkpoints' folder"),
    ],
)
def test_averages_that_cannot_be_made(flags, cause):
    with pytest.raises((ModelError, OptionError), match=cause):
        run_of(AVERAGED, **flags)


def test_checkpoints_of_two_models_are_not_averaged(model_dir):
    write_checkpoint(model_dir / "translate.ckpt-1", {SOURCE_EMBEDDING: np.zeros(2, np.float32)})
    with pytest.raises(ModelError, match="not of one model"):
        weights(model_dir, average_last=2)


def test_averaging_holds_little_besides_its_result(tmp_path):
    for step in range(8):
        arrays = {f"w{n}": np.full(50_000, step, np.float32) for n in range(20)}
        write_checkpoint(tmp_path / f"translate.ckpt-{step}", arrays)
    tracemalloc.start()
    mean = weights(tmp_path, average_last=8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mean["w3"][0] == 3.5 and peak < 1.5 * sum(array.nbytes for array in mean.values())


def test_choices_that_hold_for_every_member():
    def members(**flags):
        return run_of(AVERAGED, **flags).member_names

    run = f" of {AVERAGED.name}"
    assert members(ensemble=[AVERAGED], ckpt="best_bleu") == ["best_bleu/translate.ckpt-400" + run]
    assert members(ensemble=AVERAGED, ckpt="300") == ["translate.ckpt-400" + run]
    assert members(ensemble=AVERAGED / "translate.ckpt-300") == ["translate.ckpt-300" + run]
    both = "translate.ckpt-300 + translate.ckpt-400"
    assert members(ensemble=AVERAGED, average_last=2) == [both + run]
    with pytest.raises(ModelError, match="neither a run nor a checkpoint"):
        members(ensemble="no/such/run")


def test_members_must_write_the_same_language(model_dir):
    def refusal(member):
        with pytest.raises(ModelError) as raised:
            read_models(run_of(MODELS["nas"], ensemble=member))
        return str(raised.value)

    words = lines(model_dir / "vocab.de")
    (model_dir / "vocab.de").write_text("\n".join([*words[:9], "other", *words[10:]]), "utf-8")
    assert f"entry 10 is {words[9]!r} in the first and 'other' in the second" in refusal(model_dir)
    assert "eos is '</s>' in the first" in refusal(MODELS["custom-symbols"])
    assert "subword_option is '' in the first and 'bpe'" in refusal(MODELS["wmt16"])


def test_members_share_the_union_of_their_source_words(model_dir):
    words = lines(model_dir / "vocab.en")
    changed = [*words[:3], "novel", *words[:3:-1]]  # lacks words[3]
    (model_dir / "vocab.en").write_text("\n".join(changed), "utf-8")
    reading, _, networks = read_models(run_of(MODELS["nas"], ensemble=[model_dir]))
    union = reading.text.source_vocabulary
    assert list(union) == [*words, "novel"]
    for network, folder, own in zip(networks, (MODELS["nas"], model_dir), (words, changed)):
        stored = weights(folder)[SOURCE_EMBEDDING]
        wanted = [stored[own.index(word) if word in own else 0] for word in union]
        assert np.array_equal(network.encoder.embedding, wanted)


def test_members_must_read_the_same_language(model_dir):
    words = lines(model_dir / "vocab.en")
    (model_dir / "vocab.en").write_text("\n".join(words[:3] + [f"x{w}" for w in words[3:]]))
    with pytest.raises(ModelError, match="share only 6% of their entries"):
        read_models(run_of(MODELS["nas"], ensemble=model_dir))


def test_the_first_runs_flags_locate_only_what_a_member_lacks(tmp_path):
    member = copy_model("nas", tmp_path / "member")
    for language in ("en", "de"):
        (member / f"vocab.{language}").unlink()
    run = run_of(MODELS["luong"], ensemble=member, vocab_prefix=MODELS["luong"] / "vocab")
    assert [arch.unit_type for arch in read_models(run)[1]] == ["lstm", "nas"]

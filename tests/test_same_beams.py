"""The trainer's own answers, recorded in each model's expected.json."""

import pytest

import nmt_export
from nmt_export.backends.tensorflow import build, linear, network_ops
from nmt_export.exports import preparing
from nmt_export.network import decoder
from nmt_export.network.cells import CELLS
from nmt_export.reader import hparams
from nmt_export.reader.architecture import describe

from support import MODELS, assert_matches, expected, shared


@pytest.mark.parametrize("name", MODELS)
def test_every_beam_is_the_trainers(name, loaded):
    answers = expected(MODELS[name])
    for run in answers["runs"]:
        assert_matches(loaded(name).translate(answers["sources"], **run["options"]), run["results"])


@pytest.mark.parametrize("name", MODELS)
def test_the_best_beam_alone_is_the_trainers_best(name, loaded):
    answers = expected(MODELS[name])
    for run in answers["runs"]:
        results = loaded(name).translate(answers["sources"], best_only=True, **run["options"])
        assert_matches(results, [{key: row[key][:1] for key in row} for row in run["results"]])


@pytest.mark.parametrize("run", range(4))
def test_options_given_at_export(run, loaded):
    answers = expected(MODELS["iwslt15"])
    run = answers["runs"][run]
    assert_matches(
        loaded("iwslt15", **run["options"]).translate(answers["sources"]), run["results"]
    )


@pytest.mark.parametrize(
    "name", [name for name in MODELS if "raw_sources" in expected(MODELS[name])]
)
def test_raw_sources(name, loaded):
    answers, folder = expected(MODELS[name]), MODELS[name]
    flag, file = (
        ("spm_model", "spm.model")
        if (folder / "spm.model").exists()
        else ("bpe_codes", "bpe.codes")
    )
    for run in answers["runs"]:
        results = loaded(name, **{flag: folder / file}).translate(
            answers["raw_sources"], **run["options"]
        )
        assert_matches(results, run["results"])


@pytest.mark.parametrize("name", ["gnmt-v2", "nas"])
def test_the_paths_that_large_models_take(name, monkeypatch, tmp_path):
    monkeypatch.setattr(preparing, "build", build.build)  # not a cached graph
    monkeypatch.setattr(linear, "TILE_COLUMNS", 20)
    monkeypatch.setattr(linear, "_VECTOR_COLUMNS", 4)
    monkeypatch.setattr(network_ops, "MAX_INPUT_TABLE_BYTES", 0)
    answers = expected(MODELS[name])
    run = answers["runs"][-1]
    translator = nmt_export.load(nmt_export.export(MODELS[name], tmp_path, **run["options"]))
    assert_matches(translator.translate(answers["sources"] * 30), run["results"] * 30)


def test_every_cell_and_decoder_has_a_sample_model():
    architectures = [describe(hparams.read(folder / "hparams")) for folder in MODELS.values()]
    assert {arch.unit_type for arch in architectures} == set(CELLS)
    assert {arch.attention_architecture for arch in architectures} == set(decoder.DECODERS)


def test_a_real_model(form, tmp_path):
    folder = shared("models/multi30k-ende")
    answers = expected(folder)
    (run,) = answers["runs"]
    with nmt_export.load(
        nmt_export.export(folder, tmp_path, format=form, **run["options"])
    ) as translator:
        assert_matches(translator.translate(answers["sources"]), run["results"])

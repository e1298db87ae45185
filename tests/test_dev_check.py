"""An export is tested against the output that the trainer left."""

import random
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest

import nmt_export
from nmt_export.cli.inspect import export_fields
from nmt_export.exports import dev_check
from nmt_export.exports.dev_check import DevCheck
from nmt_export.exports.manifest import Manifest
from nmt_export.flags import pick
from nmt_export.reader.flags import ReadFlags
from nmt_export.reader.read import read_model
from nmt_export.reader.run import locate

from support import CORPUS, FORMATS, MODELS, copy_model, edit_hparams, expected, lines, shared


def write(path, entries):
    path.write_text("".join(f"{entry}\n" for entry in entries), "utf-8")


def with_output(model, folder):
    """A run whose dev set and output_dev are the sample's recorded sentences and answers."""
    answers = expected(model)
    shutil.copytree(model, folder)
    best = [(row.get("beams") or row["tokens"])[0] for row in answers["runs"][0]["results"]]
    write(folder / "dev.en", answers["sources"])
    write(folder / "output_dev", best)
    edit_hparams(folder, dev_prefix="dev")
    return folder


def reorder(vocabulary):
    entries = lines(vocabulary)
    write(vocabulary, entries[:3] + random.Random(0).sample(entries[3:], len(entries) - 3))


def check_of(folder, **flags):
    run = locate(folder, pick(ReadFlags, flags))
    return DevCheck.of(run, read_model(run)[0])


@pytest.fixture
def agreement(exported, tmp_path):
    """What the check says of a run's files, with an export of its newest checkpoint."""

    def apply(folder, check=None):
        version_dir = Path(tempfile.mkdtemp(dir=tmp_path), "1")
        shutil.copytree(exported("crlf-vocab-averaged"), version_dir)
        (check or check_of(folder)).apply(version_dir)
        return Manifest.read(version_dir).origin.dev_check

    return apply


@pytest.fixture
def trained(tmp_path):
    """With the output_dev that the trainer itself wrote."""
    folder = copy_model("crlf-vocab-averaged", tmp_path / "model")
    for language in ("en", "de"):
        shutil.copy(CORPUS / f"dev.{language}", folder)
    return folder


def test_agreement_is_counted_as_the_trainer_decoded(trained):
    """The trainer's last evaluation was of avg_best_bleu."""
    version_dir = nmt_export.export(trained, ckpt="avg_best_bleu", beam_width=7, min_length=9)
    shown = export_fields(Manifest.read(Path(version_dir)))
    assert shown["Reproduces"] == "20 of 20 lines of output_dev"


def test_output_of_another_checkpoint_passes(trained, agreement, caplog):
    assert 0 < int(agreement(trained).split()[0]) <= 10
    assert "unlikely" not in caplog.text


@pytest.mark.parametrize("with_reference", [True, False])
def test_output_from_the_start_of_training_passes(trained, agreement, with_reference):
    write(trained / "output_dev", ["der der der der ."] * 40)
    if not with_reference:
        (trained / "dev.de").unlink()
    assert agreement(trained) == "0 of 20 lines of output_dev"


def test_sampled_output_passes(trained, agreement, loaded_as, caplog):
    translator = loaded_as("saved_model", "crlf-vocab-averaged")
    drawn = translator.translate(lines(CORPUS / "dev.en"), infer_mode="sample", random_seed=5)
    write(trained / "output_dev", [result.text for result in drawn])
    (trained / "dev.de").unlink()
    assert agreement(trained) and "unlikely" not in caplog.text


def test_the_training_set_vouches_for_a_model_that_fails_on_dev(trained, agreement):
    for name in ("output_dev", "dev.de"):
        write(trained / name, [" ".join(line.split()[::-1]) for line in lines(CORPUS / "dev.de")])
    with pytest.raises(nmt_export.ModelError, match="unlikely"):
        agreement(trained)
    for language in ("en", "de"):
        shutil.copy(CORPUS / f"test.{language}", trained / f"train.{language}")
    assert agreement(trained) == "0 of 20 lines of output_dev"


@pytest.mark.parametrize("language, form", [("en", FORMATS[0]), ("de", FORMATS[-1])])
def test_a_reordered_vocabulary_is_refused(trained, language, form):
    reorder(trained / f"vocab.{language}")
    with pytest.raises(nmt_export.ModelError, match="in another order.*--skip_dev_check"):
        nmt_export.export(trained, format=form)
    assert not list(trained.glob("export/*"))


@pytest.mark.parametrize("name, wrong", [("gnmt-v2", "old"), ("tf14-gnmt-bpe", "new")])
def test_the_wrong_gnmt_layout_is_refused(name, wrong, tmp_path):
    folder = with_output(MODELS[name], tmp_path / "model")
    with pytest.raises(nmt_export.ModelError, match="wrong --gnmt_layout"):
        nmt_export.export(folder, gnmt_layout=wrong)


def test_a_run_is_checked_once_however_often_it_is_published(trained, agreement):
    check = check_of(trained)
    with mock.patch.object(dev_check, "open_export", wraps=dev_check.open_export) as opening:
        assert agreement(trained, check) == agreement(trained, check) != ""
    assert opening.call_count == 1


def test_the_flag_skips_it_and_other_runs_files_are_no_evidence(trained):
    assert check_of(trained) is not None
    assert check_of(trained, skip_dev_check=True) is None
    assert check_of(trained, ckpt=MODELS["luong"]) is None


def test_a_dev_set_of_another_length_is_only_mentioned(trained, caplog):
    caplog.set_level("INFO")
    write(trained / "dev.en", ["a girl"])
    assert check_of(trained) is None and "not checked against output_dev" in caplog.text


@pytest.mark.parametrize("language", ["en", "de"])
def test_a_real_model_with_a_sorted_vocabulary(language, tmp_path):
    folder = with_output(shared("models/multi30k-ende"), tmp_path / "model")
    entries = lines(folder / f"vocab.{language}")
    write(folder / f"vocab.{language}", entries[:3] + sorted(entries[3:]))
    with pytest.raises(nmt_export.ModelError, match="in another order"):
        nmt_export.export(folder)

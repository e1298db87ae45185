import contextlib
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from urllib.parse import quote

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import nmt_export
from nmt_export.cli.main import command_named
from nmt_export.sweeping import grid, timing
from nmt_export.sweeping.workers import Workers

from support import (
    CORPUS,
    MODELS,
    ROOT,
    assert_matches,
    copy_model,
    edit_hparams,
    expected,
    lines,
    needs_onnx,
    snapshot,
)

ODD_NAMES = {"luong": 'lr "0.1" it\'s', "iwslt15": "=1+2"}
FORMAT_1 = ROOT / "tests" / "data" / "sweep_format_1"
DEV = {"inference_input_file": CORPUS / "dev.en", "inference_ref_file": CORPUS / "dev.de"}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweep")
    for model, name in ODD_NAMES.items():
        copy_model(model, root / "runs" / name)
    (copy_model("nas", root / "runs" / "<b>broken") / "vocab.en").unlink()
    return nmt_export.sweep(
        root / "runs", root / 'out "é"', beam_width=[1, 5], tgt_max_len_infer=30, jobs=1, **DEV
    )


@pytest.fixture
def sweep(monkeypatch, tmp_path):
    """Sweeps tmp_path/runs into tmp_path/out in this process, where TensorFlow has started."""
    monkeypatch.setattr(Workers, "call", lambda _, notify, task, *arguments: task(*arguments))
    monkeypatch.setattr(timing, "ROUNDS", 2)
    monkeypatch.setattr(timing, "LEAST_SECONDS", 0)
    monkeypatch.setattr(timing, "_kept_open", {})

    def sweep(base=tmp_path / "out", **flags):
        return nmt_export.sweep(tmp_path / "runs", base, jobs=1, **flags)

    return sweep


def states(result):
    return {variant.name: variant.state for variant in result.variants}


def test_a_broken_run_does_not_stop_the_rest(swept):
    assert list(swept.failures) == ["<b>broken"] and "--vocab_prefix" in swept.failures["<b>broken"]
    assert len(swept.variants) == 4
    for model, name in ODD_NAMES.items():
        answers = expected(MODELS[model])
        variants = sorted(
            (v for v in swept.variants if v.run == name), key=lambda v: v.settings["beam_width"]
        )
        for variant, run in zip(variants, answers["runs"]):
            assert_matches(
                nmt_export.load(variant.version_dir).translate(answers["sources"]), run["results"]
            )


def test_variants_share_weights_and_can_be_copied_alone(swept, tmp_path):
    first, second = (v.version_dir for v in swept.variants if v.run == "=1+2")
    assert os.path.samefile(
        *(folder / "variables" / "variables.data-00000-of-00001" for folder in (first, second))
    )
    assert not any(path.is_symlink() for path in second.rglob("*"))
    assert (
        nmt_export.load(shutil.copytree(second, tmp_path / "1"))
        .translate(["a dog sees a cat ."])[0]
        .text
    )


def test_a_sweeps_base_is_not_one_export(swept):
    with pytest.raises(nmt_export.LoadError, match="--model_config_file"):
        nmt_export.load(swept.base)


def test_ranking_is_by_sacrebleu(swept):
    import sacrebleu

    assert [v.bleu for v in swept.variants] == sorted(
        (v.bleu for v in swept.variants), reverse=True
    )
    best = swept.variants[0]
    outputs = [
        result.text
        for result in nmt_export.load(best.version_dir).translate(lines(CORPUS / "dev.en"))
    ]
    assert best.bleu == pytest.approx(
        sacrebleu.corpus_bleu(outputs, [lines(CORPUS / "dev.de")], tokenize="none").score
    )
    assert best.tied_with_best and best.on_frontier and "tok:none" in swept.scoring.bleu_signature
    assert all(len(variant.speeds) == timing.ROUNDS for variant in swept.variants)
    assert nmt_export.sweep_results(swept.base) == swept
    differing = swept.differing_settings()
    assert {"beam_width", "attention", "encoder_type"} <= set(differing) and not {
        "num_units",
        "best_bleu",
    } & set(differing)


def test_names_stay_text_in_csv_and_json(swept):
    with (swept.base / "results.csv").open(encoding="utf-8", newline="") as file:
        assert {row["run"] for row in csv.DictReader(file)} == {
            ODD_NAMES["luong"],
            "'=1+2",
        }
    stored = json.loads((swept.base / "results.json").read_text())
    assert {variant["run"] for variant in stored["variants"]} == set(ODD_NAMES.values())
    assert (
        stored["format_version"] == 2
        and (swept.base / stored["variants"][0]["version_dir"]).is_dir()
    )


def test_tf_servings_proto_parses_the_config(swept):
    from google.protobuf import text_format

    protos = pytest.importorskip("tensorflow_serving.config.model_server_config_pb2")
    config = text_format.Parse(
        (swept.base / "models.config").read_text(), protos.ModelServerConfig()
    )
    found = [
        (model.name, model.base_path, model.model_platform)
        for model in config.model_config_list.config
    ]
    assert found == [(v.name, str(v.version_dir.parent), "tensorflow") for v in swept.variants]


@given(
    st.lists(
        st.text(min_size=1)
        | st.sampled_from(
            ["a b", "a-b", "a/b", "a--beam2", "a", "..", "results.csv", "ensemble-top2"]
        ),
        unique=True,
    )
)
def test_names_are_unique_and_safe_in_a_url(runs):
    names = [grid.export_name(grid.stem_of(run), label) for run in runs for label in ("", "beam2")]
    assert len(set(names)) == len(names) and not {"results.csv", "ensemble-top2"} & set(names)
    assert all(
        quote(name, safe="") == name and name[0].isalnum() and len(name) < 100 for name in names
    )


def test_running_again_redoes_only_what_changed(sweep, tmp_path):
    runs, base = tmp_path / "runs", tmp_path / "runs" / "exports"
    run = copy_model("crlf-vocab-averaged", runs / "best_one")

    def planned():
        return states(sweep(base, beam_width=[2, 3], dry_run=True))

    assert set(planned().values()) == {"to export"} and not base.exists()
    sweep(base, beam_width=2)
    before = snapshot(base / "best_one--beam2")
    kept, added = sweep(base, beam_width=[2, 3]).variants
    assert (kept.state, added.state) == ("up to date", "exported")
    assert snapshot(base / "best_one--beam2") == before
    assert (added.version_dir / "variables" / "variables.index").stat().st_nlink == 2

    edit_hparams(run, best_bleu=99.0, epoch_step=1)
    assert planned() == {"best_one--beam2": "up to date", "best_one--beam3": "up to date"}
    for name, change in {
        "checkpoint": lambda text: text.replace(b"ckpt-400", b"ckpt-300"),
        "hparams": lambda text: text.replace(b'"tgt_max_len": ', b'"tgt_max_len": 1'),
        "vocab.de": lambda text: text.upper(),
    }.items():
        original = (run / name).read_bytes()
        (run / name).write_bytes(change(original))
        assert set(planned().values()) == {"to export"}
        (run / name).write_bytes(original)


def test_a_sweep_file_over_checkpoints(tmp_path, monkeypatch):
    copy_model("crlf-vocab-averaged", tmp_path / "runs" / "a")
    copy_model("plain-gru-1layer", tmp_path / "runs" / "b")
    flags = [
        "--export_path",
        tmp_path / "out",
        "--sweep_file",
        ROOT / "hparams/sweeps/checkpoints.json",
        "--beam_width=2",
    ]
    monkeypatch.chdir(tmp_path / "runs" / "a")
    done = CliRunner().invoke(command_named("sweep"), ["..", "--dry_run", *map(str, flags)])
    assert [line.split()[0] for line in done.output.splitlines() if "to export" in line] == [
        "a--ckpt-latest-beam2",
        "a--ckpt-best_bleu-beam2",
        "b--ckpt-latest-beam2",
    ]
    assert done.exit_code == 1 and "b has no checkpoint best_bleu" in done.output


def test_a_killed_sweep_resumes(sweep, tmp_path):
    psutil = pytest.importorskip("psutil")
    copy_model("plain-gru-1layer", tmp_path / "runs" / "a")
    command = [sys.executable, "-m", "nmt_export", "sweep", "runs", "--export_path=out"]
    with subprocess.Popen([*command, "--beam_width=2,5"], cwd=tmp_path) as process:
        while process.poll() is None and not list(tmp_path.glob("out/a--beam5/.*staging-*")):
            time.sleep(0.005)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert workers
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.005)
    assert states(sweep(beam_width=[2, 5])) == {"a--beam2": "up to date", "a--beam5": "exported"}
    assert [path.name for path in tmp_path.glob("out/*/[0-9]*")] == ["1", "1"]
    assert not list(tmp_path.glob("out/*/.*staging-*"))


@pytest.mark.parametrize(
    "code, message",
    [
        ("import os; os.write(2, b'noise\\nlibm is missing'); os._exit(7)", "7: libm is missing$"),
        ("import os; os.kill(os.getpid(), 9)", "If memory ran out"),
        ("import no_such_engine", "^ModuleNotFoundError: No module named 'no_such_engine'$"),
    ],
)
def test_a_worker_that_fails_names_the_cause_and_costs_only_its_task(code, message):
    with contextlib.closing(Workers()) as workers:
        with pytest.raises(nmt_export.NmtExportError, match=message):
            workers.call(print, exec, code)
        assert workers.call(print, abs, -2) == 2


def test_the_record_is_of_the_hparams_that_were_exported(sweep, tmp_path):
    run = copy_model("luong", tmp_path / "runs" / "a")
    (variant,) = sweep(hparams_path="iwslt15").variants
    saved = json.loads((run / "hparams").read_text())
    assert all(variant.settings[key] == saved[key] for key in ("num_units", "attention"))
    assert variant.settings["beam_width"] == 10  # the preset's
    assert states(sweep(hparams_path="iwslt15", dry_run=True)) == {"a": "up to date"}
    edit_hparams(run, forget_bias=0.5)
    assert states(sweep(hparams_path="iwslt15", dry_run=True)) == {"a": "to export"}


def test_a_damaged_export_is_made_again_and_not_linked_to(sweep, tmp_path):
    copy_model("plain-gru-1layer", tmp_path / "runs" / "a")
    (first,) = sweep(beam_width=2).variants
    weights = first.version_dir / "variables" / "variables.data-00000-of-00001"
    size = weights.stat().st_size
    weights.write_bytes(weights.read_bytes()[:100])
    assert states(sweep(beam_width=2, dry_run=True)) == {"a--beam2": "to export"}
    weights.write_bytes(bytes(size))  # only loading can show this
    result = sweep(beam_width=[2, 3])
    assert set(states(result).values()) == {"exported"} and not result.failures
    assert weights.stat().st_nlink == 1 and "a--beam2" in result.notes[0]
    assert nmt_export.load(first.version_dir.parent).path.name == "2"


def test_a_sweep_in_which_all_fails_leaves_no_old_winner(sweep, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path / "out")
    (copy_model("luong", tmp_path / "runs" / "luong") / "hparams").write_text("{")
    assert list(sweep(**DEV).failures) == ["luong"]
    assert not any("--beam3" in path.read_text() for path in tmp_path.glob("out/*.[chj]*"))
    assert "not readable as JSON" in (tmp_path / "out" / "results.html").read_text()


def test_results_of_format_1_open_and_their_figures_are_redone(sweep, tmp_path):
    base = shutil.copytree(FORMAT_1, tmp_path / "out")
    old = nmt_export.sweep_results(base)
    assert (old.winner.name, round(old.winner.bleu, 2)) == ("luong--beam3-cp0.1", 17.08)
    assert len(old.failures) == 2 and old.differing_settings() == ["beam_width"]
    sources = lines(CORPUS / "dev.en")
    outputs = [each.text for each in nmt_export.load(old.winner.version_dir).translate(sources)]

    copy_model("luong", tmp_path / "runs" / "luong")
    new = sweep(beam_width=3, coverage_penalty_weight=0.1, **DEV)
    (stored,) = json.loads((base / old.winner.name / "evaluation.json").read_text()).values()
    assert stored["outputs"] == outputs and "tok:none" in stored["signature"]
    assert new.winner.name == old.winner.name and new.format_version == 2


def test_figures_are_kept_until_their_inputs_change_and_a_bad_dev_set_is_named(sweep, tmp_path):
    copy_model("plain-gru-1layer", tmp_path / "runs" / "a")
    (first,) = sweep(beam_width=2, **DEV).variants
    assert sweep(beam_width=2, **DEV).winner.speeds == first.speeds
    foreign = tmp_path / "out" / "a--beam3" / "evaluation.json"
    foreign.parent.mkdir()
    foreign.write_text('{"comet": 0.8}')
    both = sweep(beam_width=[2, 3], **DEV)
    assert first.speeds not in [variant.speeds for variant in both.variants]
    assert foreign.read_text() == '{"comet": 0.8}' and any("left" in note for note in both.notes)
    assert "tok:char" in sweep(beam_width=2, bleu_tokenizer="char", **DEV).scoring.bleu_signature

    (tmp_path / "source").write_text("a dog .\n" + "xyzzy " * 2000 + "\n" + "xyzzy " * 20)
    (tmp_path / "reference").write_text("ein hund .\nx\nx\n\n")
    dev = {
        "inference_input_file": tmp_path / "source",
        "inference_ref_file": tmp_path / "reference",
    }
    doubts = "\n".join(sweep(beam_width=2, **dev).doubts)
    assert "dev line 2: too long" in doubts and "unknown" in doubts and "--raw_text" in doubts


def test_a_run_is_never_its_own_export(sweep, tmp_path):
    before = snapshot(copy_model("luong", tmp_path / "runs"))
    assert "holds the run itself" in sweep(tmp_path).failures["runs"]
    assert snapshot(tmp_path / "runs") == before


def test_all_checkpoints_and_their_averages(sweep, tmp_path):
    copy_model("crlf-vocab-averaged", tmp_path / "runs" / "a")
    result = sweep(ckpt="all", average_last=[1, 2], dry_run=True)
    assert list(states(result)) == [
        "a--ckpt-300",
        "a--ckpt-400",
        "a--ckpt-400-avg2",
        "a--ckpt-avg_best_bleu",
        "a--ckpt-avg_checkpoints",
    ]
    assert "2 up to 300" in result.notes[0] and not result.failures
    assert "needs 3 checkpoints" in sweep(ckpt="all", average_last=3, dry_run=True).failures["a"]


@needs_onnx
def test_ordinary_text_is_named_and_then_scored_as_such(sweep, tmp_path):
    import sacrebleu

    copy_model("luong", tmp_path / "runs" / "a")
    source, reference = CORPUS / "raw.dev.en", CORPUS / "raw.dev.de"
    flags = {"inference_input_file": source, "inference_ref_file": reference, "format": "onnx"}
    assert any("Pass --raw_text" in doubt for doubt in sweep(**flags).doubts)

    result = sweep(raw_text=True, tgt_lang="fr", **flags)
    translator = nmt_export.load(result.winner.version_dir)
    outputs = [each.text for each in translator.translate(lines(source))]
    bleu = sacrebleu.corpus_bleu(outputs, [lines(reference)]).score
    assert result.winner.bleu == pytest.approx(bleu) and bleu > 5
    assert translator.manifest.model.tgt_lang == "fr" and "raw_text" not in "".join(result.doubts)


@needs_onnx
def test_the_best_runs_are_joined_each_with_its_best_average(sweep, tmp_path):
    for name in ("crlf-vocab-averaged", "luong"):
        copy_model(name, tmp_path / "runs" / name)
    result = sweep(ensemble_top=2, format="onnx", quantization="int8", average_last=[1, 2], **DEV)
    assert set(result.failures) == {"luong"}  # which has one checkpoint
    (ensemble,) = [variant for variant in result.variants if variant.members]
    best = {}
    for variant in result.variants:
        if variant is not ensemble:
            best.setdefault(variant.run, variant.settings["average_last"] > 1)
    found = [(member.split()[0], "mean of 2" in member) for member in ensemble.members]
    assert found == list(best.items()) and ensemble.name == "ensemble-top2--onnx-int8"
    manifest = nmt_export.load(ensemble.version_dir).manifest
    assert len(manifest.origin.ensemble) == 1 and manifest.quantization == "int8"
    assert ensemble.bleu > 0 and "format" not in result.differing_settings()


def test_formats_are_crossed_but_for_the_impossible_pair(sweep, tmp_path):
    copy_model("luong", tmp_path / "runs" / "a")
    result = sweep(
        format=["saved_model", "onnx"],
        quantization=["none", "int8"],
        shortlist_prefix=["none", CORPUS / "test"],
        dry_run=True,
    )
    kinds = ["a", "a--shortlist-test", "a--onnx", "a--onnx-shortlist-test", "a--onnx-int8"]
    assert list(states(result)) == [*kinds, "a--onnx-int8-shortlist-test"]
    assert result.notes == ["skipping saved_model with int8, since only onnx can be quantized."]


@pytest.mark.parametrize(
    "flags, message",
    [
        ({"beam_width": [2, -1]}, "from 0 to"),
        ({"beam_width": []}, "empty list"),
        ({"beam_width": range(40), "min_length": range(40)}, "1,600 combinations"),
        ({"quantization": ["none", "int8"]}, "needs --format=onnx"),
        ({"ensemble_top": 2}, "needs a dev set"),
        ({"bleu_tokenizer": "zh"}, "needs a dev set"),
        ({**DEV, "ensemble_top": 2}, "needs 2 runs"),
        ({"spm_model": "nowhere"}, "not a file"),
        ({"jobs": 0}, "from 1 on"),
        ({"inference_ref_file": "x"}, "needs both"),
        ({**DEV, "inference_ref_file": CORPUS / "test.de"}, "line for line"),
    ],
)
def test_bad_sweeps_are_refused_before_any_work(flags, message, tmp_path):
    with pytest.raises(nmt_export.OptionError, match=message):
        nmt_export.sweep(MODELS["luong"], tmp_path / "out", **flags)
    assert not (tmp_path / "out").exists()

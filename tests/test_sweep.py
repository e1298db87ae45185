import csv
import json
import os
import shutil
import subprocess
import sys
import time
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt_export
from nmt_export.sweeping import grid
from nmt_export.sweeping.results import Variant, rank
from nmt_export.sweeping.workers import Workers

from support import (
    CORPUS,
    MODELS,
    ROOT,
    assert_matches,
    cli,
    copy_model,
    edit_hparams,
    expected,
    lines,
    snapshot,
)

ODD_NAMES = {"luong": 'lr "0.1" it\'s', "plain-lstm": "<script>alert(1)<script>", "iwslt15": "=1+2"}
DEV = {"inference_input_file": CORPUS / "dev.en", "inference_ref_file": CORPUS / "dev.de"}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweep")
    for model, name in ODD_NAMES.items():
        copy_model(model, root / "runs" / name)
    (copy_model("nas", root / "runs" / "<b>broken") / "vocab.en").unlink()
    return nmt_export.sweep(
        root / "runs", root / 'out "é"', beam_width=[1, 5], tgt_max_len_infer=30, **DEV
    )


def states(result):
    return {variant.name: variant.state for variant in result.variants}


def test_a_broken_run_does_not_stop_the_rest(swept):
    assert list(swept.failures) == ["<b>broken"] and "--vocab_prefix" in swept.failures["<b>broken"]
    assert len(swept.variants) == 6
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
    assert best.tied_with_best and best.on_frontier
    differing = swept.differing_settings()
    assert {"beam_width", "attention", "encoder_type"} <= set(differing) and not {
        "num_units",
        "best_bleu",
    } & set(differing)


def test_the_bootstrap_and_the_frontier():
    def evaluation(bleu, speed, right_by_line):
        statistics = [[10, 10, *[right] * 4, *[10] * 4] for right in right_by_line]
        return {
            "bleu": bleu,
            "chrf": 0,
            "sentences_per_second": speed,
            "bleu_statistics": statistics,
        }

    evaluations = {
        "poor": evaluation(40, 900, [3, 5] * 50),
        "noise": evaluation(59.9, 100, [7, 5] * 49 + [6, 5]),
        "best": evaluation(60, 200, [5, 7] * 50),
        "twin": evaluation(60, 150, [5, 7] * 50),
    }
    ranked = rank([Variant(name, name, "exported", None, {}) for name in evaluations], evaluations)
    assert [(v.name, v.tied_with_best, v.on_frontier) for v in ranked] == [
        ("best", True, True),
        ("twin", True, False),
        ("noise", True, False),
        ("poor", False, True),
    ]


def test_names_stay_text_in_csv_and_json(swept):
    with (swept.base / "results.csv").open(encoding="utf-8", newline="") as file:
        assert {row["run"] for row in csv.DictReader(file)} == {
            ODD_NAMES["luong"],
            ODD_NAMES["plain-lstm"],
            "'=1+2",
        }
    stored = json.loads((swept.base / "results.json").read_text())
    assert {variant["run"] for variant in stored["variants"]} == set(ODD_NAMES.values())
    assert (
        stored["format_version"] == 1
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


def test_the_page(swept, browser):
    page, outside = browser.new_page(), []
    page.on("request", lambda request: outside.append(request.url))
    page.goto((swept.base / "results.html").as_uri())
    assert (
        len(outside) == 1 and page.locator("script").count() == 1 and page.locator("b").count() == 0
    )
    headers = page.locator("th").all_inner_texts()

    def column(name):
        return page.locator(f"td:nth-child({headers.index(name) + 1})").all_inner_texts()

    assert set(column("run")) == set(ODD_NAMES.values())
    assert page.locator("circle.frontier").count() == sum(v.on_frontier for v in swept.variants)
    page.get_by_role("button", name="sentences_per_second").click()
    speeds = list(map(float, column("sentences_per_second")))
    assert speeds == sorted(speeds)


@given(
    st.lists(
        st.text(min_size=1)
        | st.sampled_from(["a b", "a-b", "a/b", "a--beam2", "a", "..", "results.csv"]),
        unique=True,
    )
)
def test_names_are_unique_and_safe_in_a_url(runs):
    names = [grid.export_name(run, label) for run in runs for label in ("", "beam2")]
    assert len(set(names)) == len(names) and "results.csv" not in names
    assert all(
        quote(name, safe="") == name and name[0].isalnum() and len(name) < 100 for name in names
    )


def test_running_again_redoes_only_what_changed(tmp_path):
    runs, base = tmp_path / "runs", tmp_path / "runs" / "exports"
    copy_model("crlf-vocab-averaged", runs / "a")
    copy_model("plain-gru-1layer", runs / "best_one")
    assert states(nmt_export.sweep(runs, base, dry_run=True)) == {
        "a": "to export",
        "best_one": "to export",
    }
    assert not base.exists()
    nmt_export.sweep(runs, base, beam_width=2)
    before = snapshot(base / "a--beam2")
    edit_hparams(runs / "best_one", tgt_max_len=9)
    assert states(nmt_export.sweep(runs, base, beam_width=[2, 3])) == {
        "a--beam2": "up to date",
        **dict.fromkeys(["a--beam3", "best_one--beam2", "best_one--beam3"], "exported"),
    }
    assert snapshot(base / "a--beam2") == before and sorted(
        os.listdir(base / "best_one--beam2")
    ) == ["1", "2"]
    (runs / "a" / "checkpoint").write_text('model_checkpoint_path: "translate.ckpt-300"')
    assert (
        states(nmt_export.sweep(runs, base, beam_width=2, dry_run=True))["a--beam2"] == "to export"
    )


def test_a_sweep_file_over_checkpoints(tmp_path):
    copy_model("crlf-vocab-averaged", tmp_path / "runs" / "a")
    copy_model("plain-gru-1layer", tmp_path / "runs" / "b")
    flags = [
        "--export_path",
        tmp_path / "out",
        "--sweep_file",
        ROOT / "hparams/sweeps/checkpoints.json",
        "--beam_width=2",
    ]
    output, errors = cli("sweep", tmp_path / "runs", *flags, status=1, cwd=tmp_path / "runs" / "a")
    assert [line.split()[0] for line in output.splitlines()[2:5]] == [
        "a--ckpt-latest-beam2",
        "a--ckpt-best_bleu-beam2",
        "b--ckpt-latest-beam2",
    ]
    assert "b has no checkpoint best_bleu" in errors


def test_a_killed_sweep_resumes(tmp_path):
    for number in range(4):
        copy_model("plain-gru-1layer", tmp_path / "runs" / f"run{number}")
    arguments = [
        "sweep",
        tmp_path / "runs",
        "--export_path",
        tmp_path / "out",
        "--beam_width=2,5",
        "--jobs=1",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "nmt_export", *map(str, arguments)], stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("out/run1--beam2/.*staging-*")):
            time.sleep(0.005)
        process.kill()
        process.stderr.read()  # ends when the worker, which shares the pipe, has ended too
    output, _ = cli(*arguments)
    assert (
        2 <= output.count("up to date") < 8
        and output.count("up to date") + output.count("exported") == 8
    )
    assert [path.name for path in tmp_path.glob("out/*/*")] == ["1"] * 8


def test_a_crashed_worker_costs_only_its_task():
    workers = Workers()
    with pytest.raises(nmt_export.NmtExportError, match="status 7"):
        workers.call(os._exit, 7)
    assert workers.call(abs, -2) == (2, [])
    workers.close()


@pytest.mark.parametrize(
    "flags, message",
    [
        ({"beam_width": [2, -1]}, "from 0 to"),
        ({"beam_width": []}, "empty list"),
        ({"jobs": 0}, "from 1 on"),
        ({"inference_ref_file": "x"}, "needs both"),
        ({**DEV, "inference_ref_file": CORPUS / "test.de"}, "line for line"),
    ],
)
def test_bad_sweeps_are_refused_before_any_work(flags, message, tmp_path):
    with pytest.raises(nmt_export.OptionError, match=message):
        nmt_export.sweep(MODELS["luong"], tmp_path / "out", **flags)
    assert not (tmp_path / "out").exists()

"""Ranking and the result files, from made-up measurements."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt_export
from nmt_export.sweeping import comparisons, configs, ranking, reports, timing
from nmt_export.sweeping.dev_set import DevSet
from nmt_export.sweeping.evaluation import Evaluation
from nmt_export.sweeping.results import Scoring, SweepResult, Variant

DATA = Path(__file__).parent / "data"
GOOD, AS_GOOD, POOR = [5, 7] * 50, [7, 5] * 49 + [6, 5], [3, 5] * 50
SCRIPT = "</script><b>x"


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(ranking, "RESAMPLES", 100)


def ranked(**measured):
    """Each variant's BLEU, its right n-grams of 10 on each line, and its speed in each turn."""
    evaluations = {
        name: Evaluation(
            bleu, 0, "", [[10, 10, *[n] * 4, *[10] * 4] for n in right], [], [], speeds
        )
        for name, (bleu, right, speeds) in measured.items()
    }
    return ranking.rank(
        [Variant(name, name, "exported", None, {}) for name in measured], evaluations
    )


def test_the_bootstrap_and_the_frontier():
    variants = ranked(
        poor=(40, POOR, [900]),
        noise=(59.9, AS_GOOD, [100]),
        twin=(60, GOOD, [150]),
        best=(60, GOOD, [200]),
    )
    assert [(v.name, v.tied_with_best, v.on_frontier) for v in variants] == [
        ("best", True, True),
        ("twin", True, False),
        ("noise", True, False),
        ("poor", False, True),
    ]
    advice = ranking.advise(variants)
    assert (
        advice.name == "best" and "poor is 4.5 times as fast, for 20.00 BLEU less" in advice.reason
    )


@pytest.mark.parametrize(
    "other, winner",
    [
        ((59.9, AS_GOOD, [290, 300, 100]), "other"),
        ((59.9, AS_GOOD, [745, 100, 90]), "best"),  # one lucky turn
        ((59.9, AS_GOOD, [110] * 3), "best"),  # so near the margin that noise would decide
        ((59.0, AS_GOOD, [300] * 3), "best"),  # tied, but only for want of lines
        ((59.9, POOR, [300] * 3), "best"),
    ],
)
def test_speed_wins_only_if_it_is_clear_and_costs_nothing(other, winner):
    assert ranking.advise(ranked(best=(60, GOOD, [100, 95, 40]), other=other)).name == winner


@given(st.integers(0, 10_000), st.integers(2, 12))
def test_a_busy_spell_chooses_neither_winner_nor_frontier(seed, count):
    """Equally fast exports, on a machine that is up to 4 times slower up to 80% of the time."""
    random, turns = np.random.RandomState(seed), list(timing.turns(count))
    length = random.randint(len(turns) * 4 // 5)
    start = random.randint(len(turns) - length)
    speeds = [[] for _ in range(count)]
    for moment, index in enumerate(turns):
        is_busy = start <= moment < start + length
        speeds[index].append(random.uniform(745, 3254) if is_busy else random.uniform(3150, 3254))
    assert {len(each) for each in speeds} == {timing.ROUNDS}
    assert not any(timing.is_clearly_faster(*pair) for pair in itertools.permutations(speeds, 2))


def test_examples_are_the_lines_that_differ_most():
    outputs = {
        "a": ["x y", "p q r", "一只狗"],
        "twin": ["x y", "p q r", "一只狗"],
        "b": ["x y", "p s t", "一只猫"],
    }
    found = comparisons.examples(DevSet(["1", "2", "3"], ["4", "5", "6"]), outputs)
    assert [(each.line, list(each.outputs)) for each in found] == [(2, ["a", "b"]), (3, ["a", "b"])]
    assert comparisons.marked_words("一只狗", ["一只猫"]) == [
        ("一", False),
        ("只", False),
        ("狗", True),
    ]


def forty_variants(base):
    random, variants, evaluations = np.random.RandomState(0), [], {}
    kinds = [("saved_model", "none"), ("onnx", "int8")]
    for run, (form, quantization), beam in itertools.product(range(4), kinds, range(1, 6)):
        name, gain = f"run{run}--{form}-beam{beam}", 3 if form == "onnx" else 1
        settings = {"format": form, "quantization": quantization, "beam_width": beam}
        settings.update(num_units=2**run, num_intra_threads=run, train_prefix=f"/data{run}/train")
        variants.append(Variant(name, f"{SCRIPT}{run}", "exported", base / name / "1", settings))
        variants[-1].size_mb = 30 / gain
        bleu, speed = 20 + run + beam / 5 + random.rand() / 9, gain * 1000 / (beam + run)
        evaluations[name] = Evaluation(bleu, 50, "", [[9] * 10], [], [], [speed, speed * 0.9])
    result = SweepResult(base, ranking.rank(variants, evaluations), {SCRIPT: f"no {SCRIPT}"})
    result.advice, result.date = ranking.advise(result.variants), "2026-03-04T05:06:07+00:00"
    result.notes, result.doubts = [f"note {SCRIPT}", "a doubt"], ["a doubt"]
    result.scoring = Scoring("dev.en", "dev.de", 1, "tok:none")
    outputs = {variants[0].name: [SCRIPT], variants[1].name: ["other"]}
    result.examples = comparisons.examples(DevSet([SCRIPT], [SCRIPT]), outputs)
    return result


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    result = forty_variants(tmp_path_factory.mktemp("report"))
    reports.write_all(result)
    return result


def test_what_a_format_costs_and_gains(written):
    (trade,) = comparisons.trades(written.variants)
    assert (trade.kind, trade.baseline, trade.pairs) == ("ONNX, int8", "SavedModel", 20)
    assert (trade.speedup, trade.size_share) == pytest.approx((3, 1 / 3))


def test_tf_serving_is_given_only_what_it_can_run(written, tmp_path):
    commands = configs.serving_all(written)
    assert commands["Serve them all"].endswith("/models.config")
    assert "/saved_models.config" in commands["TF Serving"]
    assert (written.base / "models.config").read_text().count("base_path") == 40
    assert "onnx" not in (written.base / "saved_models.config").read_text()
    assert "TF Serving" not in configs.serving_the_winner(written)
    reports.write_all(SweepResult(shutil.copytree(written.base, tmp_path / "a"), date=written.date))
    assert not (tmp_path / "a" / "saved_models.config").exists()


def test_stored_results_of_format_2_open():
    result = nmt_export.sweep_results(DATA / "sweep_format_2")
    assert result.winner.speeds and result.examples[0].outputs and result.scoring.lines == 40


@pytest.mark.parametrize("name", ["results.csv", "results.json", "results.html", "models.config"])
@pytest.mark.parametrize("earlier", [None, 1, 2])
def test_a_file_that_no_sweep_wrote_is_left_alone(name, earlier, written, tmp_path):
    base = tmp_path / "out"
    if earlier:
        shutil.copytree(written.base if earlier == 2 else DATA / "sweep_format_1", base)
        assert name in reports.earlier_files(base)
    base.mkdir(exist_ok=True)
    edited = (base / name).read_bytes() if earlier and name != "results.html" else b""
    (base / name).write_bytes(edited + b"# mine\n")
    with pytest.raises(nmt_export.PublishError, match=f"would replace .*{name}"):
        nmt_export.sweep(DATA / "models" / "luong", base)
    assert (base / name).read_bytes().endswith(b"# mine\n") and not (base / "luong").exists()


@pytest.mark.parametrize("width", [1280, 375])
def test_the_page(written, browser, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, has_touch=width < 500)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((written.base / "results.html").as_uri())
    page.wait_for_selector(".annotation-text")
    assert len(requests) == 1 and page.locator("b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    opening, text = page.inner_text("header"), page.inner_text("body")
    assert opening.startswith(f"Ship {written.advice.name}")
    assert all(
        part in opening for part in ("nmt_export serve", "04 March 2026", "dev.en", "tok:none")
    )
    assert "a doubt" in opening and f"note {SCRIPT}" in text and f"no {SCRIPT}" in text
    assert "num_units" in text and "num_intra" not in text and "train_prefix" not in text

    labels = [label.bounding_box() for label in page.locator(".annotation-text").all()]
    assert len(labels) > 10 and min(box["height"] for box in labels) >= 12
    for a, b in itertools.combinations(labels, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]

    def lit():
        return page.eval_on_selector_all(".lit", "all => all.map(each => each.dataset.place)")

    point_at = page.mouse.move if width > 500 else page.touchscreen.tap
    for selector, place in ((".point", "40"), ("tr", "39")):
        element = page.locator(f"{selector}[data-place='{place}']")
        page.evaluate("scrollTo(0, document.getElementById('plot').offsetTop)")
        box = element.bounding_box()
        point_at(box["x"] + 4, box["y"] + 4)
        assert lit() == [place, place]  # the row can only be reached if its point revealed it
    for selector, key, place in ((".point", "ArrowUp", "38"), ("tr", "ArrowDown", "39")):
        page.locator(f"{selector}[tabindex='0']").focus()
        page.keyboard.press(key)
        assert lit() == [place, place]

    page.get_by_role("button", name="speed", exact=True).click()
    speeds = list(map(float, page.locator("#variants td:nth-child(3)").all_inner_texts()))
    assert speeds == sorted(speeds) and not errors
    page.evaluate("document.getElementById('variants').scrollLeft = 1000")
    assert page.locator("tr.lit th").bounding_box()["x"] > 0
    page.close()

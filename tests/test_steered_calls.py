"""Options for a call and for each sentence, phrases and glossaries, in Python and `translate`."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt_export
from nmt_export import OptionError
from nmt_export.runtime.steering import Steering

from commands import BEST, SOURCES, Translate
from support import DEMO

CAT = SOURCES[1]  # has four right translations


@pytest.fixture
def translate(demo_export, tmp_path, monkeypatch):
    return Translate(demo_export, tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def model(loaded):
    return loaded("demo", spm_model=DEMO / "spm.model")


@given(st.text("a\n\r\x0b\u2028 =", max_size=6), st.sampled_from(["prefix", "require", "ban"]))
def test_a_phrase_cannot_become_another_option(filler, name):
    (line,) = Steering.of({name: f"a{filler}beam_width=1"}).as_text().splitlines()
    assert line.startswith(f"{name}=a")


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"requires": "a"}, "Did you mean require"),
        ({"require": ["a", " "]}, "--require is ' '"),
        ({"ban": [1]}, "--ban is 1"),
        ({"prefix": "a" * 1025}, "over 1024 bytes"),
        ({"require": "é" * 65}, "over 128 bytes"),
        ({"ban": list(map(str, range(33)))}, "at most 32"),
        ({"require": "a", "ban": "a"}, "both required and banned"),
        ({"require": "a", "infer_mode": "sample"}, "--require needs a search"),
        ({"glossary": {"a": "b"}, "sampling_topk": 3}, "--glossary needs a search"),
        ({"options": {"prefix": "a"}}, "must be a list"),
        ({"options": [None, None]}, "1 sentences and options for 2"),
        ({"options": [{"min_length": -1}]}, r"options\[0\]: --min_length is -1"),
    ],
)
def test_mistakes_are_refused_before_any_call(model, options, cause):
    with pytest.raises(OptionError, match=cause):
        model.translate(["a"], **options)


@pytest.mark.parametrize(
    "options, name",
    [
        ({"prefix": "a"}, "--prefix"),
        ({"glossary": {"a": "b"}}, "--glossary"),
        ({"options": [{"min_length": 2}]}, "options for each sentence"),
    ],
)
def test_an_export_without_guided_refuses_by_name(translate, options, name):
    with pytest.raises(OptionError, match=f"older than {name}"):
        nmt_export.load(Path(__file__).parent / "data" / "format_1").translate(["a"], **options)


def test_each_sentence_gets_what_it_would_get_alone(model):
    own = [
        None,
        {"beam_width": 2, "ban": "liebt"},
        {"beam_width": 0},
        {"prefix": "Der rote Mann mag"},
    ]
    shared = {"beam_width": 7, "length_penalty_weight": 1e-5, "ban": ["oft"]}
    found = model.translate([CAT] * 4, options=own, **shared)
    assert [len(beams) for beams in found] == [7, 2, 1, 7]
    own[1]["ban"] = ["oft", "liebt"]
    for beams, options in zip(found, own):
        (alone,) = model.translate([CAT], **{**shared, **(options or {})})
        assert [beam.text for beam in beams] == [beam.text for beam in alone]
    assert found[1].text == found[3].text == "Der rote Mann mag häufig eine alte Katze."
    with pytest.raises(OptionError, match="--beam_width=6 for the whole call"):
        model.translate([CAT], options=[{"beam_width": 6}])


def test_a_glossary_term_is_required_in_its_own_sentence(model):
    paragraph = f"{SOURCES[0]} {CAT}"
    found = model.translate(
        [paragraph, SOURCES[0]], glossary={"often": "häufig"}, raw_text=True, detailed=True
    )
    assert found[0].text == f"{BEST[0]} {BEST[1].replace('oft', 'häufig')}"
    assert found[1].text == BEST[0] and all(found[1].source_known)


def test_flags_and_options_for_each_line(translate):
    wanted = [BEST[1].replace("oft", "häufig"), "Der rote Mann mag häufig eine alte Katze."]
    options = translate.saved("options", ["", '{"ban": "liebt"}'])
    assert translate([CAT] * 2, "--require=häufig", "--options_file", options)[0] == wanted

    lines = [json.dumps({"en": CAT, "how": how}) for how in (None, {"ban": ["liebt"]})]
    glossary = translate.saved("glossary", ["often\thäufig"])
    output, _ = translate(lines, "--column=en", "--options_column=how", "--glossary", glossary)
    assert [json.loads(line)["translation"] for line in output] == wanted


def test_lines_stay_aligned_when_one_has_fewer_beams(translate):
    options = translate.saved("options", ['{"beam_width": 1}', "{}"])
    output, _ = translate(SOURCES[:2], "--num_translations_per_input=2", "--options_file", options)
    assert output[:3] == [BEST[0], "", BEST[1]] and len(output) == 4


def test_a_lines_bad_options_are_found_first(translate):
    for text, cause in (
        ('{"bam": 1}', "options, line 2: there is no"),
        ('{"beam_width": 9}', "input, line 2: one sentence"),
    ):
        options = translate.saved("options", ["{}", text])
        assert cause in translate(SOURCES[:2], "--options_file", options, fails=True)[1]
    assert not translate.calls


def test_phrases_that_do_not_hold_are_reported(translate):
    own = [{"require": "猫"}, {"require": "alte Katze", "tgt_max_len_infer": 1}, {"require": "mag"}]
    options = translate.saved("options", map(json.dumps, own))
    _, message = translate(
        [CAT, CAT, f"{CAT} {CAT}"], "--raw_text", "--options_file", options, fails=True
    )
    assert "line 1: the model's vocabulary cannot spell" in message
    assert "line 2: no translation holds every phrase" in message
    assert "line 3: the export cannot honour the options" in message


def test_samples_with_a_seed_use_the_seeds_after_it(translate, model):
    flags = ["--sampling_temperature=3", "--random_seed=7", "--num_translations_per_input=4"]
    wanted = [
        model.translate([CAT], sampling_temperature=3, random_seed=seed)[0].text
        for seed in range(7, 11)
    ]
    assert translate([CAT], *flags)[0] == wanted and len(set(wanted)) > 1

"""Options for a call and for each sentence, phrases and glossaries, in Python and `translate`."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt_export
from nmt_export import OptionError
from nmt_export.runtime.steering import Steering

from commands import SOURCES, Translate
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

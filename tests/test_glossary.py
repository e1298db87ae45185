"""Where a glossary's terms are found, and how its file is read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_export import Glossary, OptionError

TERMS = Glossary(
    {
        "cat": "Katze",
        "cat flap": "Katzenklappe",
        "US": "USA",
        "t-shirt": "T-Shirt",
        "café": "Café",
        "猫": "neko",
        "कम": "less",
    }
)


@pytest.mark.parametrize(
    "text, wanted",
    [
        ("A Cat, a category, a bobcat.", [(2, "Katze")]),
        ("the cat  flap and the cat", [(4, "Katzenklappe"), (22, "Katze")]),
        ("Tell us of the US.", [(15, "USA")]),
        ("a t - shirt", [(2, "T-Shirt")]),
        ("é cafe\u0301", [(3, "Café")]),
        ("黑猫睡", [(3, "neko")]),
        ("कमी कम", [(10, "less")]),
        ("a c@@ at , a bob@@ cat", [(2, "Katze")]),
    ],
)
def test_whole_terms_are_found_at_their_bytes(text, wanted):
    assert TERMS.required_in(text) == wanted


@given(st.lists(st.sampled_from(["cat", "é", "猫", "cats", ",", "😀"])))
def test_every_occurrence_is_found(words):
    text = " ".join(words)
    found = Glossary({"cat": "Katze"}).required_in(text)
    assert [text.encode()[offset:][:3] for offset, _ in found] == [b"cat"] * words.count("cat")


@pytest.mark.parametrize(
    "saved",
    [
        "cat\tKatze\nred, old\trot\n",
        '\ufeffcat,Katze\r\n\r\n"red, old", rot\r\ncat,Katze',
        "English;German;Note\ncat;Katze;\nred, old;rot;a colour\n;;\n",
        'Our terms\nnote,Target,Source\n,Katze,cat\nx,rot,"red, old"\n',
    ],
)
def test_a_file_however_it_was_saved(saved, tmp_path):
    (tmp_path / "terms").write_bytes(saved.encode())
    assert list(Glossary.read(tmp_path / "terms")) == [("cat", "Katze"), ("red , old", "rot")]


@pytest.mark.parametrize(
    "saved, cause",
    [
        ("cat\ndog", "has no terms"),
        ("cat,Katze\ndog", "line 2 is not just a source and a target"),
        ("red, old,rot\ncat,Katze", "line 1 is not just"),
        ("cat,Katze\ncat,Kater", "line 2: 'cat' is to be both"),
        ("cat," + "a" * 129, "line 1: the target term .* over 128 bytes"),
    ],
)
def test_a_fault_names_its_line(saved, cause, tmp_path):
    (tmp_path / "terms").write_text(saved)
    with pytest.raises(OptionError, match=cause):
        Glossary.read(tmp_path / "terms")

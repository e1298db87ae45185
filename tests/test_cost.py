"""The bounds on a search's work and memory hold, and refuse only what cannot fit."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_export import OptionError
from nmt_export.exports import contract
from nmt_export.exports.cost import MAX_CALL_BYTES, Estimator, fitting_calls
from nmt_export.exports.manifest import Manifest
from nmt_export.exports.opened import open_export

LONG = "a " * 1024


@pytest.fixture(scope="module")
def manifest(demo_export):
    return Manifest.read(Path(demo_export))


@pytest.fixture(scope="module", params=["subwords", "words"])
def opened(request, demo_export, exported):
    return open_export(Path(demo_export if request.param == "subwords" else exported("luong")))


PARTS = [*"a1.!?,'- \n\tß²…ﷺ。€猫", "The man", " sees", ". A"]


@given(st.lists(st.sampled_from(PARTS), max_size=12), st.booleans(), st.sampled_from([0, 3]))
def test_no_row_is_longer_than_its_bound(opened, parts, raw_text, limit):
    inputs = {contract.INPUT: ["".join(parts)]}
    flags = {"raw_text": raw_text, "tgt_max_len_infer": limit, "min_length": limit}
    decoding = opened.manifest.decoding(flags)
    found = opened.call("detailed", inputs, decoding=decoding)
    (cost,) = Estimator(opened.manifest, "detailed", decoding).rows(inputs)
    assert found["source_lengths"][0] <= cost.row_source
    assert found["tokens"].shape[2] <= cost.row_steps


def test_a_search_that_cannot_fit_is_refused(manifest):
    decoding = manifest.decoding({"beam_width": 1000, "tgt_max_len_infer": 10_000})
    with pytest.raises(OptionError, match="1,000 beams of up to 10,000.*lower --beam_width"):
        fitting_calls(manifest, "serving_default", {contract.INPUT: ["a", LONG]}, decoding)


def test_ordinary_rows_make_one_call_and_the_longest_fit_apart(manifest):
    ordinary = ["The red man likes an old cat often."] * 1024
    assert fitting_calls(manifest, "best", {contract.INPUT: ordinary}) == [list(range(1024))]

    rows = [*ordinary, *[LONG] * 9]
    calls = fitting_calls(manifest, "detailed", {contract.INPUT: rows})
    assert sorted(row for call in calls for row in call) == list(range(len(rows)))
    assert all(len(call) * 5 * 2048 * 1024 * 4 < MAX_CALL_BYTES for call in calls if 1024 in call)


def test_a_row_pays_for_its_own_options_and_sentences(manifest):
    estimator = Estimator(manifest, "best")
    assert estimator.row("a", "beam_width=2\ntgt_max_len_infer=9000").row_steps == 9000
    assert estimator.row(LONG, "src_max_len_infer=7").row_source == 7
    assert estimator.row(LONG, "ban=src_max_len_infer=7").row_source == 1024
    assert estimator.row("a", " tgt_max_len_infer\t= 9000\r\n").row_steps == 9000
    lines = "A cat. A dog.\n" * 300
    assert estimator.row(lines).row_source == 1024
    split = estimator.row(lines, "raw_text=true\ntgt_max_len_infer=100")
    assert (split.sentences, split.row_steps, split.sentence_source) == (600, 60_000, 14)

"""Ordinary text and paragraphs through whole exports, in both formats."""

import importlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nmt_export
from nmt_export.backends.tensorflow.compat import tensorflow
from nmt_export.exports.opened import open_export
from nmt_export.options import NO_HYPOTHESIS

from support import CORPUS, DEMO, MODELS, lines

RAW, TOKENIZED = lines(CORPUS / "raw.dev.en")[:12], lines(CORPUS / "dev.en")[:12]
A, B, C = "The old man buys a letter.", "A child sees the bird today.", "A girl paints a horse."
BEAMS = {"beam_width": 3}


@pytest.fixture(scope="module")
def words(loaded):
    """Its source is lower-cased and its target truecased."""
    return loaded("luong")


@pytest.fixture(scope="module")
def pieces(loaded):
    return loaded("wmt16", bpe_codes=MODELS["wmt16"] / "bpe.codes")


def ordinary(tokenized):
    return tokenized[:1].upper() + tokenized[1:].replace(" .", ".").replace(" ,", ",")


def test_ordinary_text_gets_the_beams_of_its_tokens(words, pieces):
    for model in (words, pieces):
        raw = model.translate(RAW, raw_text=True, **BEAMS)
        for found, plain in zip(raw, model.translate(TOKENIZED, **BEAMS)):
            assert [beam.tokens for beam in found] == [beam.tokens for beam in plain]
            assert [beam.text for beam in found] == [ordinary(beam.text) for beam in plain]
            assert found.status == plain.status == "ok"


def test_scoring_takes_ordinary_text(words, pieces):
    raw, tokenized = lines(CORPUS / "raw.dev.de")[:12], lines(CORPUS / "dev.de")[:12]
    for model in (words, pieces):
        assert model.score(RAW, raw, raw_text=True) == model.score(TOKENIZED, tokenized)


def test_a_sentencepiece_model_only_splits(loaded):
    model = loaded("demo", spm_model=DEMO / "spm.model")
    alone = [result.text for result in model.translate([A, B])]
    assert model.translate([f"{A} {B}"], raw_text=True)[0].text == " ".join(alone)
    assert model.manifest.model.recipe == ""


def test_pieces_without_their_codes_are_refused(loaded):
    with pytest.raises(nmt_export.OptionError, match="--bpe_codes"):
        loaded("wmt16").translate([A], raw_text=True)


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ("The man sees a dog .", "untokenized"),
        ("the man sees a dog.", "untokenized"),
        ("the man sees a zebra .", "ok"),
        ("the man sees a Zebra .", "ok"),
        ("the dog. the man &apos;s &quot; a @-@ <unk> 'dog", "ok"),
        ("The " * 1025, "too_long"),
    ],
)
def test_untokenized_is_for_unknown_tokens_that_the_recipe_would_mend(words, row, status):
    assert words.translate(["a dog", row], tgt_max_len_infer=200)[1].status == status


def test_untokenized_comes_before_clipped_and_never_with_raw_text(words, pieces):
    assert words.translate([A], src_max_len_infer=3)[0].status == "untokenized"
    assert words.translate([A], src_max_len_infer=3, raw_text=True)[0].status == "clipped"
    assert words.translate([f"a dog .\n{A}"], split_sentences=True)[0].status == "untokenized"
    assert pieces.translate([A])[0].status == "untokenized"


def test_a_split_row_joins_its_sentences_beams(words):
    options = {"raw_text": True, "detailed": True, "length_penalty_weight": 0.5, **BEAMS}
    _, row, *alone = words.translate([f"{C}\n{B}", f"{A} {B}\n{C}", A, B, C], **options)
    assert row.source_tokens == [token for each in alone for token in each.source_tokens]
    assert row.source_known == [known for each in alone for known in each.source_known]
    for beam, *parts in zip(row, *alone):
        assert beam.text == "{} {}\n{}".format(*(part.text for part in parts))
        assert beam.tokens == [token for part in parts for token in part.tokens]
        assert beam.score == pytest.approx(sum(part.score for part in parts), abs=1e-4)
        assert beam.log_prob == pytest.approx(sum(part.log_prob for part in parts), abs=1e-4)
        assert sum(beam.token_log_probs) == pytest.approx(beam.log_prob, abs=1e-4)
        blocks, top, left = np.zeros([len(beam.tokens) + 1, len(row.source_tokens)]), 0, 0
        for part in parts:
            weights = np.array(part.attention)[: None if part is parts[-1] else -1]
            blocks[top : top + len(weights), left : left + weights.shape[1]] = weights
            top, left = top + len(weights), left + weights.shape[1]
        np.testing.assert_allclose(beam.attention, blocks, atol=1e-5)


@pytest.mark.parametrize(
    ("row", "layout"),
    [
        ("\n\n{}\r\n\r\n  {}\n", "\n\n{}\r\n\r\n  {}\n"),
        ("  {}  \t{} ", "{} {}"),
        ("{}\n\u200b\n{}", "{}\n\n{}"),
        (" \n\n", " \n\n"),
        ("  ", ""),
    ],
)
def test_line_breaks_and_blank_lines_are_kept(words, row, layout):
    found, *alone = words.translate([row.format(A, B), A, B], raw_text=True)
    assert found.text == layout.format(*(each.text for each in alone))
    assert found.status == "ok"


def test_the_token_limit_is_a_sentences(words):
    document, endless = " ".join([A] * 200), f"{A} A {'dog ' * 1024}"
    found, too_long, alone = words.translate([document, endless, A], raw_text=True, **BEAMS)
    assert (found.text, found.status) == (" ".join([alone.text] * 200), "ok")
    assert (too_long.text, too_long.status, too_long[0].score) == ("", "too_long", NO_HYPOTHESIS)
    assert words.translate([document], raw_text=True, split_sentences=False)[0].status == "too_long"
    clipped = words.translate([f"{A} {B}"], raw_text=True, src_max_len_infer=2, detailed=True)[0]
    assert (clipped.source_tokens, clipped.status) == (["the", "old", "a", "child"], "clipped")


def test_attention_keeps_the_token_limit_a_rows(words):
    export = open_export(words.path, 1)
    decoding = export.manifest.decoding({"raw_text": True})
    outputs = export.call("detailed", {"seq_input": [" ".join([A] * 200), A]}, None, decoding)
    export.close()
    assert list(outputs["status"]) == ["too_long", "ok"]
    assert outputs["attention"].shape[-1] == 7


def test_one_unfinished_sentence_leaves_its_row_unfinished(words):
    rows = [f"{A}\nA girl", "A girl"]
    row, short = words.translate(rows, raw_text=True, tgt_max_len_infer=4, detailed=True)
    assert (row.status, short.status) == ("unfinished", "ok")
    assert len(row[0].token_log_probs) == len(row[0].tokens) == 4 + len(short[0].tokens)


def test_the_best_beam_alone_is_ordinary_text_too(words):
    best, whole = (words.translate([f"{A} {B}"], raw_text=True, best_only=b) for b in (True, False))
    assert best[0].text == whole[0].text


@pytest.mark.skipif(not hasattr(tensorflow, "contrib"), reason="needs TensorFlow 1.15")
def test_a_forks_export_takes_ordinary_text(tmp_path):
    fork = importlib.import_module("forks.contrib_fork")
    answers = importlib.import_module("forks.common").own_beams(
        fork.Model, tmp_path, ["a b c", "d e"], length_penalty_weight=0.0, **BEAMS
    )
    first, second = (answer["tokens"][0] for answer in answers)
    version = nmt_export.export(tmp_path, model_creator=fork.Model, raw_text=True, **BEAMS)
    with nmt_export.load(version) as model:
        assert model.translate(["A b C\nD e"])[0].text == f"{ordinary(first)}\n{ordinary(second)}"
        plain, cased = model.translate(["a b c", "A b c"], raw_text=False)
    assert (plain.text, cased.status) == (first, "untokenized")


FRAGMENTS = [
    A,
    B,
    "Dr. Ünïcode İ",
    "。",
    "\n",
    "\r\n",
    " ",
    '"',
    "'",
    "...",
    "@@",
    "\0",
    "\x1e",
    "\x1f",
]
fragments = st.sampled_from(FRAGMENTS).map(str.encode) | st.binary(max_size=4)
any_rows = st.lists(st.lists(fragments, max_size=6).map(b"".join), min_size=1, max_size=4)


@pytest.mark.parametrize("option", ["raw_text", "split_sentences", "replace_unk"])
@settings(max_examples=15)
@given(rows=any_rows)
def test_no_bytes_raise_and_rows_stay_independent(words, pieces, option, rows):
    options = {option: True, "beam_width": 2, "tgt_max_len_infer": 12, "detailed": True}
    for model in (words, pieces):
        for row, among_others in zip(rows, model.translate(rows, **options)):
            (alone,) = model.translate([row], **options)
            assert (alone.status, alone.source_tokens) == (
                among_others.status,
                among_others.source_tokens,
            )
            assert [beam.text for beam in alone] == [beam.text for beam in among_others]
            assert alone[0].score == pytest.approx(among_others[0].score, abs=1e-3)

"""A row's answer is its own, and no row can fail a request."""

import functools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import nmt_export
from nmt_export.exports.opened import open_export

from support import CORPUS, DEMO, MODELS, copy_model, edit_hparams, expected, lines, tokens_of

words = st.sampled_from([*lines(MODELS["luong"] / "vocab.en"), "unheard-of"])
SENTENCE = "the red man likes an old cat often ."


@pytest.fixture(scope="module")
def servable(exported, form):
    return functools.lru_cache(maxsize=None)(
        lambda name, **flags: open_export(Path(exported(name, format=form, **flags)))
    )


@pytest.fixture(scope="module", params=["iwslt15", "gnmt-v2", "plain-gru-1layer", "tf12-reversed"])
def of_short_limits(request, form, tmp_path_factory):
    """Each row's output limit is twice its own length."""
    folder = copy_model(request.param, tmp_path_factory.mktemp("limits") / "run")
    edit_hparams(folder, tgt_max_len=1)
    return nmt_export.load(nmt_export.export(folder, format=form))


@given(data=st.data(), copies=st.sampled_from([1, 12]), shortest=st.sampled_from([0, 0, 60]))
def test_a_row_is_the_same_alone_and_in_any_batch(of_short_limits, form, data, copies, shortest):
    # TensorFlow rounds a product by its number of rows, which a model magnifies when it is forced
    # on for dozens of steps. ONNX Runtime does not, so the long forced runs are made there.
    most_words = 8 if shortest and form == "saved_model" else 30
    sentences = st.lists(words, max_size=most_words).map(" ".join)
    batch = data.draw(st.lists(sentences, min_size=1, max_size=6))
    options = {
        "length_penalty_weight": 0.7,
        "beam_width": 4,
        "min_length": shortest,
        "detailed": True,
    }
    alone = {row: of_short_limits.translate([row], **options)[0] for row in batch}
    rows = data.draw(st.permutations(batch * copies))
    for row, result in zip(rows, of_short_limits.translate(rows, **options)):
        scores = [beam.score for beam in alone[row]]
        assert [beam.score for beam in result] == pytest.approx(scores, abs=1e-4)
        if min(-np.diff(scores)) > 1e-4:  # near-ties may trade places
            assert tokens_of([result]) == tokens_of([alone[row]])
            assert result.status == alone[row].status
            for beam, own in zip(result, alone[row]):
                assert beam.token_log_probs == pytest.approx(own.token_log_probs, abs=1e-4)


@pytest.mark.parametrize(
    "name, flags",
    [
        ("luong", {}),
        ("demo", {"spm_model": DEMO / "spm.model"}),
        ("wmt16", {"bpe_codes": MODELS["wmt16"] / "bpe.codes"}),
    ],
)
@given(rows=st.lists(st.binary(max_size=40) | st.text(max_size=20).map(str.encode), max_size=4))
@example(rows=[])
@example(rows=[b"", b" \t", b"\0", b"\xff\xfe", b"</s>", b"\xe2\x80"])
def test_no_bytes_raise_and_outputs_are_valid(name, flags, servable, rows):
    model, fed = servable(name, **flags), np.array(rows, dtype=object)
    for signature in ("detailed", "score"):
        inputs = dict.fromkeys(model.manifest.signatures[signature].inputs, fed)
        for values in model.call(
            signature, inputs, decoding=model.manifest.decoding({"replace_unk": True})
        ).values():
            assert len(values) == len(rows)
            if values.dtype == object:
                assert all(text.encode("utf-8", "replace").decode() == text for text in values.flat)
            else:
                assert np.isfinite(values).all()


@given(width=st.integers(80, 300), limit=st.integers(1, 3), penalty=st.floats(-2, 2))
def test_scores_are_finite_and_ordered_with_a_beam_wider_than_the_vocabulary(
    loaded, width, limit, penalty
):
    options = {"beam_width": width, "tgt_max_len_infer": limit, "length_penalty_weight": penalty}
    (result,) = loaded("luong").translate([SENTENCE], coverage_penalty_weight=0.2, **options)
    scores = [beam.score for beam in result]
    assert np.isfinite(scores).all() and scores == sorted(scores, reverse=True)
    assert sum(score > -1e9 for score in scores) == (min(width, 89) if limit == 1 else width)


@pytest.mark.parametrize("name", ["iwslt15", "gnmt-v1", "plain-lstm", "tf12-reversed"])
def test_scoring_a_finished_beam_gives_its_log_probability(name, loaded):
    sources = lines(CORPUS / "dev.en")[:20]
    results = loaded(name).translate(sources, detailed=True, length_penalty_weight=1.0)
    pairs = [
        (s, beam)
        for s, result in zip(sources, results)
        for beam in result
        if len(beam.token_log_probs) > len(beam.tokens)
    ]
    assert len(pairs) > 80
    for score, (_, beam) in zip(
        loaded(name).score([s for s, _ in pairs], [beam.text for _, beam in pairs]), pairs
    ):
        assert score.log_prob == pytest.approx(beam.log_prob, abs=1e-4)
        assert score.token_log_probs == pytest.approx(beam.token_log_probs, abs=1e-4)


def test_scoring_raw_text_and_tokens(demo_export):
    translator, source = nmt_export.load(demo_export), "The red man likes an old cat often."
    (result,) = translator.translate([source])
    wanted = pytest.approx([beam.log_prob for beam in result[:4]], abs=1e-4)
    for targets in ([beam.text for beam in result[:4]], [beam.tokens for beam in result[:4]]):
        assert [score.log_prob for score in translator.score([source] * 4, targets)] == wanted


def test_attention_of_a_reversed_source_is_in_the_callers_order(loaded):
    (result,) = loaded("tf12-reversed").translate([SENTENCE, ""], detailed=True)[:1]
    weights = np.array(result[0].attention)
    assert result.source_tokens == SENTENCE.split() and weights.shape[1] == 9
    np.testing.assert_allclose(weights.sum(1), 1, atol=1e-5)


def test_limits_and_statuses(loaded):
    rows = ["", " \u3000\t", "a " * 1024, "a " * 1025, "a" * 65536, "a" * 65537, "é" * 32769]
    results = loaded("luong").translate(rows, tgt_max_len_infer=30)
    assert [result.status == "too_long" for result in results] == [
        False,
        False,
        False,
        True,
        False,
        True,
        True,
    ]
    for index in (0, 1, 3, 5, 6):
        assert [(beam.text, beam.score, beam.log_prob) for beam in results[index]] == [
            ("", -1e9, -1e9)
        ] * 5
    assert results[0].status == results[1].status == "ok"
    clipped = loaded("luong").translate(
        ["a b", "a b c", "a " * 2000, "a " * 40000], src_max_len_infer=2, tgt_max_len_infer=1
    )
    assert [result.status for result in clipped] == ["unfinished", "clipped", "clipped", "too_long"]
    scores = loaded("luong").score(["a", "a", "a"], ["b " * 2049, "b" * 70000, "b"])
    assert [score.status for score in scores] == ["too_long", "too_long", "ok"]


def test_all_white_space_splits(loaded):
    spaced = [
        SENTENCE.replace(" ", space) + space
        for space in ("  ", "\t", "\r", "\xa0", "\u3000", "\u2028")
    ]
    assert (
        tokens_of(loaded("luong").translate(spaced))
        == tokens_of(loaded("luong").translate([SENTENCE])) * 6
    )


def test_white_space_in_the_vocabulary_does_not_split(model_dir):
    vocabulary = model_dir / "vocab.en"
    vocabulary.write_text(
        vocabulary.read_text().replace("\nchild\n", "\nsmall\xa0child\n"), "utf-8"
    )
    answers = expected(model_dir)
    results = nmt_export.load(nmt_export.export(model_dir)).translate(
        ["a small\xa0child sees the book ."]
    )
    assert answers["sources"][0] == "a child sees the book ."
    assert tokens_of(results) == [answers["runs"][1]["results"][0]["tokens"]]


def test_a_scalar_is_a_sentence_and_a_matrix_row_is_tokens(servable):
    def best(fed):
        return servable("luong").call("best", {"seq_input": fed})["seq_output"].tolist()

    assert best(SENTENCE) == best([SENTENCE])
    assert best([SENTENCE.split(), ["a", "dog"] + [""] * 7]) == best([SENTENCE, "a dog"])


@pytest.mark.parametrize(
    "sentences, message",
    [("a dog", "must be a list"), ([["a", "dog"]], "one string"), ([None], r"sentences\[0\]")],
)
def test_python_refuses_what_is_not_a_list_of_sentences(loaded, sentences, message):
    with pytest.raises(nmt_export.OptionError, match=message):
        loaded("luong").translate(sentences)

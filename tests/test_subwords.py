"""The graph's pieces against those of the sentencepiece and subword-nmt libraries."""

import io
import os
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from subword_nmt.apply_bpe import BPE

import nmt_export
from nmt_export.backends.tensorflow.compat import tf
from nmt_export.reader.subword_files import read_bpe_codes, read_sentencepiece
from nmt_export.text.joining import joining_rules

from segmenting import generated_text, graph_segmenter, learn, library_pieces, train
from support import CORPUS, DEMO, MODELS, evaluate, lines, shared

TRAINING = (
    lines(CORPUS / "raw.test.de") + lines(CORPUS / "raw.test.en") + generated_text(400, seed=1)
)
SAMPLES = lines(CORPUS / "raw.dev.de") + generated_text(1000, seed=2)
PUBLISHED = list(filter(None, os.environ.get("NMT_EXPORT_SPM_MODELS", "").split(os.pathsep)))
SYMBOLS = ["<sep>", "<sep>x", "ＡＢ", "the", "😀"]
VARIANTS = {
    "default": {},
    "symbols": {"user_defined_symbols": SYMBOLS, "normalization_rule_name": "nmt_nfkc_cf"},
    "raw": {
        "normalization_rule_name": "identity",
        "add_dummy_prefix": False,
        "remove_extra_whitespaces": False,
    },
    "across-words": {"split_by_whitespace": False, "character_coverage": 0.98},
}


def assert_same_pieces(path, rows):
    assert graph_segmenter(read_sentencepiece(path))(rows) == library_pieces(path, rows)


def assert_same_merges(path, rows):
    library, rows = (
        BPE(io.StringIO(path.read_text("utf-8"))),
        [" ".join(row.split()) for row in rows],
    )
    assert graph_segmenter(read_bpe_codes(path))(rows) == [
        library.segment(row).split() for row in rows
    ]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_sentencepiece(algorithm, variant, tmp_path):
    assert_same_pieces(
        train(tmp_path / "model", TRAINING, model_type=algorithm, **VARIANTS[variant]), SAMPLES
    )


@pytest.mark.parametrize("version", ["0.1", "0.2"])
def test_subword_nmt(version, tmp_path):
    assert_same_merges(learn(tmp_path / "codes", TRAINING, 500, version), SAMPLES)


@pytest.mark.parametrize("algorithm", ["unigram", "bpe", "0.1", "0.2"])
def test_real_text(algorithm, tmp_path):
    folder = shared("corpora/multi30k")
    rows = lines(folder / "raw.dev.en") + lines(folder / "raw.dev.de")
    unbroken = ["".join("".join(rows[start : start + 40]).split()) for start in range(0, 400, 40)]
    if algorithm[0] == "0":
        assert_same_merges(learn(tmp_path / "codes", rows[::2], 2000, algorithm), rows + unbroken)
    else:
        assert_same_pieces(
            train(tmp_path / "model", rows[::2], model_type=algorithm, vocab_size=2000),
            rows + unbroken,
        )


@pytest.mark.skipif(not PUBLISHED, reason="needs .model files in NMT_EXPORT_SPM_MODELS")
def test_published_models():
    folder = shared("corpora/multi30k")
    rows = (
        lines(folder / "raw.dev.en") + lines(folder / "raw.dev.de") + generated_text(5000, seed=3)
    )
    for path in PUBLISHED:
        assert_same_pieces(Path(path), rows)


@pytest.fixture(scope="module", params=["unigram", "bpe"])
def repetitive(request, tmp_path_factory):
    """A model of two letters is all ties, runs and overlapping merges."""
    rng = random.Random(3)
    corpus = ["".join(rng.choices("aaab ", k=60)) for _ in range(300)]
    path = train(
        tmp_path_factory.mktemp("ab") / "model", corpus, model_type=request.param, vocab_size=60
    )
    return path, graph_segmenter(read_sentencepiece(path))


@given(
    rows=st.lists(
        st.lists(st.sampled_from(["a", "b", "a" * 17, "ab" * 9, " ", "c"]), max_size=60).map(
            "".join
        ),
        max_size=5,
    )
)
def test_runs_and_ties(repetitive, rows):
    path, segment = repetitive
    assert segment(rows) == library_pieces(path, rows)


@pytest.mark.parametrize(
    "flags", [{"byte_fallback": True}, {"model_type": "word"}, {"treat_whitespace_as_suffix": True}]
)
def test_models_that_need_more_are_refused(flags, tmp_path):
    with pytest.raises(nmt_export.ModelError, match=f"needs {next(iter(flags))}"):
        read_sentencepiece(train(tmp_path / "model", TRAINING, **flags))


@pytest.mark.parametrize(
    "name, flags, message",
    [
        ("luong", {"spm_model": DEMO / "spm.model"}, "can produce only"),
        ("demo", {"bpe_codes": MODELS["wmt16"] / "bpe.codes"}, "can produce only"),
        ("demo", {"spm_model": DEMO / "vocab.en"}, "not a SentencePiece model"),
        ("wmt16", {"bpe_codes": DEMO / "vocab.en"}, "line 1 .* not a pair"),
        ("demo", {"spm_model": DEMO / "absent"}, "No such file"),
    ],
)
def test_the_wrong_subword_model_is_refused(name, flags, message, tmp_path):
    with pytest.raises(nmt_export.ModelError, match=message):
        nmt_export.export(MODELS[name], tmp_path, **flags)


def test_codes_as_editors_save_them(tmp_path):
    clean = MODELS["wmt16"] / "bpe.codes"
    (tmp_path / "codes").write_bytes(
        b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n") + b"\r\n"
    )
    assert read_bpe_codes(tmp_path / "codes") == read_bpe_codes(clean)


@pytest.mark.parametrize(
    "option, spaced, joined",
    [
        (
            "bpe",
            ["a@@ b c", "a b@@ c@@", "@@@ x", "@@ a", "a@@b", "x@@", ""],
            ["ab c", "a", "@x", "a", "a@@b", "", ""],
        ),
        ("spm", ["▁a b ▁c", "▁ ▁a ▁ ▁b ▁", "a\xa0b ▁", ""], ["ab c", "a  b", "ab", ""]),
    ],
)
def test_joining_output(option, spaced, joined):
    def in_graph():
        rows = tf.constant(spaced)
        for rule in joining_rules(option, "@@"):
            rows = tf.strings.regex_replace(rows, *rule)
        return rows

    assert [row.decode() for row in evaluate(in_graph)] == joined

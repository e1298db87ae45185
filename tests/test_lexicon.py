import gzip
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_export import OptionError
from nmt_export.reader.subword_files import read_bpe_codes, read_sentencepiece
from nmt_export.search import lexicon
from nmt_export.text.segmenters import library_segmenter
from nmt_export.text.vocabularies import Text

from support import CORPUS, MODELS, lines

SYMBOLS = ["<unk>", "<s>", "</s>"]
WORDS = 60
SOURCE = [*SYMBOLS, *(f"s{n}" for n in range(WORDS)), "berlin"]
TARGET = [*SYMBOLS, *(f"t{n}" for n in reversed(range(WORDS))), "berlin"]


def corpus(seed=0):
    """Word n is translated as word n, in any order, and t0 is in every translation."""
    random = np.random.RandomState(seed)
    sentences = [random.randint(1, WORDS, random.randint(1, 9)) for _ in range(400)]
    sources = [" ".join(f"s{n}" for n in words) for words in sentences]
    targets = [" ".join(f"t{n}" for n in random.permutation([*words, 0])) for words in sentences]
    return sources, targets


def learned(folder, sources=None, targets=None, source_vocabulary=SOURCE):
    for name, side in (("train.a", sources), ("train.b", targets)):
        if side is not None:
            (folder / name).write_text("".join(line + "\n" for line in side))
    text = Text(source_vocabulary, TARGET, "<s>", "</s>", "", "@@", False, 50)
    return lexicon.learn_shortlist(str(folder / "train"), ("a", "b"), text, None)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.sampled_from([2000, 10**6]), st.sampled_from([150, 10**6]))
def test_each_word_gets_its_translation_first(tmp_path_factory, seed, block, entries):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lexicon, "FREQUENT_WORDS", 1)
        patch.setattr(lexicon, "BLOCK_WORD_PAIRS", block)
        patch.setattr(lexicon, "MAX_LEXICON_ENTRIES", entries)
        shortlist = learned(tmp_path_factory.mktemp("corpus"), *corpus(seed))
    assert [TARGET[index] for index in shortlist.frequent] == [*SYMBOLS, "t0"]
    firsts = [TARGET[index] for index in shortlist.by_source[4:, 0]]
    assert firsts == [*(f"t{n}" for n in range(1, WORDS)), "berlin"]
    listed = shortlist.by_source[shortlist.by_source > 0]
    assert len(listed) <= entries + 1 and not np.isin(listed, shortlist.frequent).any()
    assert shortlist.frequent.dtype == shortlist.by_source.dtype == np.int32


def test_files_as_people_save_them_give_the_same_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(lexicon, "FREQUENT_WORDS", 1)
    sources, targets = corpus()
    clean = learned(tmp_path, sources, targets)
    (tmp_path / "train.b").unlink()
    (tmp_path / "train.b.gz").write_bytes(gzip.compress("\r\n".join(targets).encode("utf-8-sig")))
    assert (learned(tmp_path, [*sources, "", ""]).by_source == clean.by_source).all()


SOURCES, TARGETS = corpus()


def test_a_corpus_is_read_again_only_if_it_has_changed(tmp_path, monkeypatch):
    first = learned(tmp_path, SOURCES, TARGETS)
    monkeypatch.setattr(lexicon, "read_blocks", lambda *_: [])
    assert (learned(tmp_path).frequent == first.frequent).all()
    with pytest.raises(OptionError, match="no pair"):
        learned(tmp_path, SOURCES[1:], TARGETS[1:])


@pytest.mark.parametrize(
    "sources, targets, message",
    [
        (SOURCES, None, "no .*train.b or .*train.b.gz"),
        (SOURCES, TARGETS[1:], "400 lines .* 399"),
        (TARGETS, SOURCES, "not in its language"),
        ([line.capitalize() for line in SOURCES], TARGETS, "not tokenized or cased"),
        ([line.replace("s", "s@@ ") for line in SOURCES], TARGETS, "not segmented as"),
        ([], [], "no pair of sentences"),
        ([" ".join(SOURCES)], [" ".join(TARGETS)], "a sentence a line"),
    ],
)
def test_a_wrong_corpus_is_refused(tmp_path, sources, targets, message):
    with pytest.raises(OptionError, match=message):
        learned(tmp_path, sources, targets)


@pytest.mark.parametrize("name, read", [("demo", read_sentencepiece), ("wmt16", read_bpe_codes)])
def test_an_embedded_subword_model_segments_the_corpus(name, read, tmp_path, monkeypatch):
    monkeypatch.setattr(lexicon, "FREQUENT_WORDS", 1)
    subwords = read(MODELS[name] / ("spm.model" if name == "demo" else "bpe.codes"))
    segment = library_segmenter(subwords.option, subwords.file_content(), "@@")
    plain = CORPUS / ("raw.test" if name == "demo" else "test")
    for language in ("en", "de"):
        pieces = map(segment, lines(Path(f"{plain}.{language}")))
        (tmp_path / f"pieces.{language}").write_text("\n".join(pieces), "utf-8")
    vocabularies = [lines(MODELS[name] / f"vocab.{language}") for language in ("en", "de")]
    text = Text(*vocabularies, "<s>", "</s>", subwords.option, "@@", False, 50)
    found, wanted = (
        lexicon.learn_shortlist(str(prefix), ("en", "de"), text, subwords).by_source
        for prefix in (plain, tmp_path / "pieces")
    )
    assert wanted.any() and (found == wanted).all()


def test_whole_words_are_refused_for_a_subword_model(tmp_path):
    pieces = [*SOURCE, *(f"{letter}@@" for letter in "abcdefghij")]
    with pytest.raises(OptionError, match="made of subwords"):
        learned(tmp_path, SOURCES, TARGETS, pieces)

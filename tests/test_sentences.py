"""Splitting rows and copying words, in the graph and in NumPy, with no model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt_export.backends.onnx.text_ops import EagerText, as_strings
from nmt_export.network.ragged import owners
from nmt_export.options import Decoding
from nmt_export.search.hypotheses import Hypotheses
from nmt_export.search.request import RowOptions
from nmt_export.text.flags import TextFlags
from nmt_export.text.inference import text_side
from nmt_export.text.sentences import Splitter
from nmt_export.text.source import SourceReader
from nmt_export.text.subwords import BpeCodes
from nmt_export.text.target import TargetReader, TargetWriter
from nmt_export.text.vocabularies import Text

from support import graph_function, lines, shared

VOCABULARY = ["<unk>", "<s>", "</s>", "the", "dog", "rock", "&apos;s", "&quot;", ".", ","]


def side_for(languages=("en", "en"), option="", codes=None, **flags):
    text = Text(VOCABULARY, VOCABULARY, "<s>", "</s>", option, "@@", False, 50)
    return text_side(text, codes, languages, TextFlags(**flags))


def eagerly(build):
    return lambda rows: [part.tolist() for part in build(EagerText(), as_strings(rows))]


def in_a_graph(build):
    function = graph_function(build)

    def run(rows):
        parts = function([row.encode() for row in rows])
        return [[v.decode() if isinstance(v, bytes) else v for v in p.tolist()] for p in parts]

    return run


@pytest.fixture(scope="module", params=[eagerly, in_a_graph])
def engine(request):
    return request.param


def splitter(engine, languages=("en", "en")):
    """Rows that begin with = are not split."""
    splitting = side_for(languages).recipe.splitting
    return engine(lambda ops, rows: Splitter(ops, splitting)(rows, ~ops.matches(rows, "=[^\0]*")))


@pytest.fixture(scope="module")
def split(engine):
    return splitter(engine)


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Smith paid $3.50 at 5 p.m. on Monday.",
        'It is No. 5.| "Why?" he asked.| "No."| (J. K. Rowling left the U.S. Army.)| Oh...| Yes!',
        "Really?!| See www.example.com, e.g. Chapter 2.| 3 are left, approx. two are not.",
        "1. Go.|\n2. Stop|\r\n\r\nx|\u2028y",
        "你好。|他说：“走吧！”|好吗？| 好。",
        "「はい。」と言った。|「次。」|終わり。",
        "यह है।| वह है।",
        "a dog runs.| dr. who is here at 5 p.m. today.| ok",
        "a dog runs .| &quot; hi . &quot;| the cat ( sits . )| ok ! !| fine",
        "Ein Hund läuft .| ein Kind lacht .",
        "=Not split. At all.\nNo.",
    ],
)
def test_where_sentences_end(split, marked):
    texts, *_ = split([marked.replace("|", "")])
    assert texts == [sentence.strip() for sentence in marked.split("|")]


def test_each_language_has_its_abbreviations_and_quotes():
    german = "Am 3. Mai kam z.B. Dr. Maier.| »Hallo.«| „Ja.“| Gut."
    french = "Il dit : « Non. »| M. Roy part !| Oui ?"
    for language, marked in (("de", german), ("fr", french)):
        texts, *_ = splitter(eagerly, (language, "en"))([marked.replace("|", "")])
        assert texts == marked.split("| ")


def test_the_target_language_decides_on_a_space_between_sentences():
    for languages, row, space in ((("zh", "en"), "好。好。", " "), (("en", "zh"), "Go. Go.", "")):
        *_, before, _ = splitter(eagerly, languages)([row])
        assert before == ["", space]


@settings(max_examples=100)
@given(st.lists(st.text("aA.?。\"' \n\r\t»)é\x1e\x1f", max_size=16), max_size=4))
def test_sentences_lie_at_their_offsets_and_only_spaces_between(split, rows):
    left = [bytearray(row.replace("\x1e", " ").replace("\x1f", " ").encode()) for row in rows]
    breaks = [""] * len(rows)
    for text, row, offset, before, after in zip(*split(rows)):
        place = slice(offset, offset + len(text.encode()))
        assert left[row][place] == text.encode()
        left[row][place] = b" " * len(text.encode())
        breaks[row] += before + after
    assert not b"".join(left).strip()
    assert [row.count("\n") for row in rows] == [kept.count("\n") for kept in breaks]


def copier(engine, side, segmenter=None):
    """A "model" that writes <unk> for each token in turn, or its translation if it knows one."""

    def build(ops, rows):
        reader, count = SourceReader(ops, side, segmenter and segmenter(ops)), ops.length(rows)
        scalars = Decoding(raw_text=True, replace_unk=True).inputs()
        options = RowOptions.same_for_all(ops, scalars, count)
        source = reader(rows, ops.fill([count], False), options)
        ids = source.sentences.ids
        slots = owners(ops, ids.lengths)
        times = ops.range(ops.length(slots)) - ops.gather(ids.starts, slots)
        scores = ops.fill([count, 1], 0.0)
        found = Hypotheses(scores, scores, None, None, slots, times, ids.values, None, times, None)
        _, beams = TargetWriter(ops, side)(
            found, options, ops.constant(True), lambda: reader.to_copy(source)
        )
        return [beams[:, 0]]

    return engine(build)


def test_unknown_words_are_copied_as_written_and_known_ones_recased(engine, tmp_path):
    (tmp_path / "cased").write_text("a Rock, a Zebra")
    copy = copier(engine, side_for(option="bpe", recase_from=tmp_path / "cased"))
    rows = ['THE McDonald\'s "ЖУК" & rock, zebra.', "iPhone DOG", "İzmir Zebra", "élan <b>", ""]
    assert copy(rows) == [
        ['The McDonald\'s "ЖУК" & Rock, zebra.', "iPhone dog", "İzmir Zebra", "Élan < b >", ""]
    ]


def test_unknown_pieces_are_copied_as_written():
    def two_pieces(ops):
        return lambda _, rows: ops.replace(rows, "жук", "жу@@ к")

    copy = copier(eagerly, side_for(option="bpe", codes=BpeCodes([], False)), two_pieces)
    assert copy(["The ЖуК"]) == [["The Жу К"]]


def test_no_tokenized_line_of_a_real_corpus_is_untokenized_and_nearly_every_raw_one():
    vocabulary = lines(shared("models/multi30k-ende/vocab.en"))
    text = Text(vocabulary, VOCABULARY, "<s>", "</s>", "", "@@", False, 50)

    def build(ops, rows):
        reader = SourceReader(ops, text_side(text, None, ("en", "de"), TextFlags()), None)
        options = RowOptions.same_for_all(ops, Decoding().inputs(), len(rows))
        sentences = reader(rows, ops.fill([len(rows)], False), options).sentences
        return [reader.untokenized(rows, sentences, options.raw_text)]

    assert not np.any(eagerly(build)(lines(shared("corpora/multi30k/dev.en"))))
    assert np.mean(eagerly(build)(lines(shared("corpora/multi30k/raw.dev.en")))) > 0.99


def test_target_text_takes_the_models_form_only_where_it_is_ordinary(engine):
    def build(ops, rows):
        return [TargetReader(ops, side_for(), None).words(rows, ~ops.matches(rows, "=.*"))]

    assert engine(build)([" The Dog’s, rock.", "= The\tDog. ", ""]) == [
        ["the dog &apos;s , rock .", "= The Dog.", ""]
    ]

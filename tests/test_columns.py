"""--column, on tables as spreadsheets and programs save them."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_export.runtime.corpus.columns import ColumnNames, column_source

from commands import BEST, SOURCES, Translate

CELLS = st.text('aé ,;\t"\n=', max_size=5)


@pytest.fixture
def translate(demo_export, tmp_path, monkeypatch):
    return Translate(demo_export, tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    """A file's text with a new column, which holds `answer` of the column `en`."""
    path = tmp_path_factory.mktemp("table") / "table"

    def extend(text, answer=str.upper):
        path.write_bytes(text.encode())
        source = column_source(str(path), "table", ColumnNames("en", "de", None))
        return "".join(
            source.written(line, None if line.source is None else answer(line.source))
            for line in source
        )

    return extend


@given(
    rows=st.lists(st.tuples(CELLS, CELLS), max_size=4),
    delimiter=st.sampled_from("\t,;"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_every_cell_stays_and_the_new_one_comes_last(extended, rows, delimiter, quoting, end):
    rows = [["1", "a" + text, other] for text, other in rows]
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=delimiter, quoting=quoting, lineterminator=end)
    writer.writerows([["id", "en", "note"], *rows])
    found = csv.reader(io.StringIO(extended(saved.getvalue()), newline=""), delimiter=delimiter)
    assert list(found) == [["id", "en", "note", "de"], *([*row, row[1].upper()] for row in rows)]


@pytest.mark.parametrize(
    "saved, wanted",
    [
        ('\ufeffen;id\r\n"a";007\r\n;\r\n\r\nb', '\ufeffen;id;de\r\n"a";007;A\r\n;\r\n\r\nb;;B'),
        ("sep=;\nTitle\n\nid; EN\n1;a, b;\n", "sep=;\nTitle\n\nid; EN;de\n1;a, b;A, B\n"),
        ('id\ten\n1\t"a\n2\t"b," c\n', 'id\ten\tde\n1\t"a\t"A\n2\t"b," c\t"B," C\n'),
        ("id,en\r1,a\r", "id,en,de\r1,a,A\r"),
        ("en\na, b\n", "en\tde\na, b\tA, B\n"),
        (
            '{"n":1.10, "en":"a"} \n\n{"en":null}',
            '{"n":1.10, "en":"a", "de": "A"}\n\n{"en":null, "de": null}\n',
        ),
    ],
)
def test_the_rest_of_the_file_is_copied_as_it_stands(extended, saved, wanted):
    assert extended(saved) == wanted


@pytest.mark.parametrize("answer", ["=1+1", "+1", "-1", "@a", " =1", '"=1"', "\t=1"])
@pytest.mark.parametrize("delimiter", "\t,")
def test_what_is_added_is_no_formula(extended, answer, delimiter):
    text = extended(f"id{delimiter}en\n=2{delimiter}a\n", lambda _: answer)
    assert list(csv.reader(io.StringIO(text), delimiter=delimiter))[1] == ["=2", "a", "'" + answer]


def test_the_command_translates_the_column_alone(translate):
    table = ["id\ten", f"1\t{SOURCES[0]}", "", f"2\t{SOURCES[1]}"]
    reference = translate.saved("reference", BEST[:2])
    output, message = translate(table, "--column=en", "--inference_ref_file", reference)
    assert output == ["id\ten\ttranslation", f"{table[1]}\t{BEST[0]}", "", f"{table[3]}\t{BEST[1]}"]
    assert "identical lines 2/2" in message
    (line,), _ = translate([json.dumps({"en": SOURCES[0]})], "--column=en", "--jsonl")
    assert json.loads(line)["translation"]["beams"][0]["text"] == BEST[0]


def test_a_table_is_not_taken_for_sentences(translate):
    translate.input = translate.folder / "input.tsv"
    output, message = translate(["id\ten", f"1\t{SOURCES[0]}"], fails=True)
    assert "--column" in message and not output


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"id,text\n1,a", "has no column 'en'. It begins 'id,text'"),
        (b"en,en\na,b", "two columns"),
        (b"en,translation\na,b", "--output_column"),
        (b"id,en\n1,a\n2,a, b", "input, line 3 has 3 cells"),
        (b'id,en\n1,"a\n2,b', "input, line 2 cannot be read as CSV"),
        (b"id,en\n1,a\ncaf\xe9,b", "input, line 3 is not UTF-8"),
        (b'{"en": "a"}\n{"text": "b"}', "input, line 2 has no 'en'"),
        (b'{"en": "a"}\n{"en": 1}', "line 2: 'en' is 1"),
        (b'{"en": "a"}\n{"en"', "input, line 2 is not JSON"),
    ],
)
def test_a_fault_is_found_before_anything_is_translated(translate, content, cause):
    output, message = translate(content, "--column=en", fails=True)
    assert cause in message and not output and not translate.calls

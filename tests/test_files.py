"""Text files as people save them, and outputs that lose nothing."""

import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt_export import OptionError
from nmt_export.text.files import read_lines, read_rows, refuse_overwriting, replacing
from nmt_export.text.limits import MAX_ROW_BYTES

READERS = pytest.mark.parametrize("read", [read_lines, read_rows])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(data, name="file"):
        (folder / name).write_bytes(data)
        return folder / name

    return save


@READERS
@given(
    lines=st.lists(st.text("aé \u2028\x0c\x85", max_size=4), max_size=5),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    last_end=st.sampled_from(["", "\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_lines_are_the_same_however_they_were_saved(read, saved, lines, end, last_end, encoding):
    data = (end.join([*lines, "last"]) + last_end).encode(encoding)
    assert list(read(saved(data))) == [*lines, "last"]
    assert list(read(saved(gzip.compress(data), "file.gz"))) == [*lines, "last"]


@READERS
def test_a_long_file_may_end_its_lines_with_cr(read, saved):
    lines = [f"line {number}" for number in range(20_000)]
    assert list(read(saved("\r".join(lines).encode() + b"\n"))) == lines


@READERS
def test_a_stray_cr_shifts_nothing(read, saved):
    assert list(read(saved(b"a\rb\nc\rd\n"))) == ["a\rb", "c\rd"]
    first, second = read(saved(b"a\r" * MAX_ROW_BYTES + b"b\nc\n"))
    assert len(first) > MAX_ROW_BYTES and second == "c"


@READERS
@pytest.mark.parametrize(
    "data",
    [
        "中文\n".encode("utf-16"),
        "a\n".encode("utf-16-be"),
        "a\n".encode("utf-32"),
        pytest.param(gzip.compress(b"a"), id="gzip"),  # its bytes hold the time
    ],
)
def test_a_file_that_is_not_text_is_refused_whole(read, saved, data):
    with pytest.raises(OptionError, match="file is not UTF-8 text: it looks like UTF-16"):
        next(read(saved(data)))


@pytest.mark.parametrize(
    "data", [b"plain text", gzip.compress(b"a\n" * 100)[:-12]], ids=["plain", "cut"]
)
def test_a_damaged_gzip_file_is_named(saved, data):
    with pytest.raises(OptionError, match="file.gz is not a whole gzip file"):
        list(read_lines(saved(data, "file.gz")))


def test_a_bad_line_is_named(saved):
    with pytest.raises(OptionError, match="file, line 2 is not UTF-8"):
        list(read_lines(saved(b"a\ncaf\xe9\n")))


def test_a_descriptor_is_written_to_and_not_replaced(tmp_path):
    with open(tmp_path / "all", "w") as held:
        print("before", file=held, flush=True)
        (tmp_path / "link").symlink_to(f"/dev/fd/{held.fileno()}")
        with replacing(tmp_path / "link") as file:
            file.write("ours\n")
        print("after", file=held)
    assert (tmp_path / "all").read_text() == "before\nours\nafter\n"


def test_a_file_is_replaced_whole_and_stays_private(tmp_path):
    path = tmp_path / "out.gz"
    path.touch(0o600)
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write("half")
        assert {each.stat().st_mode & 0o777 for each in tmp_path.iterdir()} == {0o600}
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b""
    with replacing(path) as file:
        file.write("whole")
    assert gzip.decompress(path.read_bytes()) == b"whole" and path.stat().st_mode & 0o777 == 0o600


def test_an_input_is_no_output_under_another_name(tmp_path):
    (tmp_path / "a").touch()
    os.link(tmp_path / "a", tmp_path / "b")
    with pytest.raises(OptionError, match="would overwrite"):
        refuse_overwriting(tmp_path / "b", [tmp_path / "a"])
    refuse_overwriting(os.devnull, [os.devnull])

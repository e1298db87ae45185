"""A job with an output file keeps its finished lines, and goes on from them."""

import os

import pytest

from nmt_export.runtime.corpus import chunks
from nmt_export.runtime.corpus.draft import Draft

from commands import BEST, SOURCES, Translate

LINES, WANTED = SOURCES * 2, BEST * 2


@pytest.fixture
def translate(demo_export, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_LINES", 2)
    return Translate(demo_export, tmp_path, monkeypatch)


def interrupt(translate, *flags):
    """Ctrl-C, after four of the six lines."""

    def before_call():
        if len(translate.calls) == 2:
            raise KeyboardInterrupt

    translate.before_call = before_call
    output, message = translate(LINES, *flags, fails=True)
    translate.before_call, translate.calls = (lambda: None), []
    return output, message


def test_a_stopped_job_goes_on_and_leaves_nothing_behind(translate, tmp_path):
    flags = ["--inference_ref_file", translate.saved("reference", WANTED)]
    translate.output.write_text("earlier\n")
    translate.output.chmod(0o600)
    output, message = interrupt(translate, *flags)
    assert output == ["earlier"] and "4 finished lines are kept" in message
    draft = tmp_path / ".output.unfinished"
    assert (draft / "lines").read_text("utf-8").splitlines() == WANTED[:4]
    assert draft.stat().st_mode & 0o777 == 0o700

    output, message = translate(LINES, *flags)
    assert output == WANTED and len(translate.calls) == 1
    assert "going on after 4 lines" in message and "identical lines 6/6" in message
    assert sorted(os.listdir(tmp_path)) == ["input", "output", "reference"]
    assert translate.output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["lines", "log"])
@pytest.mark.parametrize(
    "damage, calls", [(lambda data: data[:-3], 2), (lambda data: data + b'["half', 1)]
)
def test_a_kill_may_come_in_the_middle_of_a_write(translate, tmp_path, name, damage, calls):
    interrupt(translate)
    path = tmp_path / ".output.unfinished" / name
    path.write_bytes(damage(path.read_bytes()))
    assert translate(LINES)[0] == WANTED and len(translate.calls) == calls


def test_changed_lines_are_done_again(translate):
    interrupt(translate)
    output, message = translate([*LINES[:2], SOURCES[0]])
    assert output == [*WANTED[:2], BEST[0]] and "from 3 on are redone" in message


def test_other_options_or_another_export_begin_again(translate, exported):
    for flags, export in ((["--beam_width=4"], None), ([], exported("luong"))):
        translate.calls.clear()
        interrupt(translate)
        assert "from 1 on are redone" in translate(LINES, *flags, export=export)[1]
        assert len(translate.calls) == 3


def test_a_run_with_bad_lines_waits_for_the_earlier_output_to_be_moved(translate):
    translate.output.write_text("earlier\n")
    content = [*SOURCES, "a " * 2000]
    output, message = translate(content, fails=True)
    assert output == ["earlier"] and "is left as it was" in message
    translate.output.unlink()
    translate.calls.clear()
    output, message = translate(content, fails=True)
    assert output == [*BEST, ""] and "line 4: over 1,024" in message and not translate.calls


def test_two_jobs_cannot_write_one_file(translate, tmp_path):
    with Draft(translate.output, "another job"):
        assert "another job is writing" in translate(LINES, fails=True)[1]
    assert os.listdir(tmp_path) == ["input"]

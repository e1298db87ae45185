"""`connect` and `translate URL`, against a server on loopback that misbehaves on cue."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import nmt_export
from nmt_export.runtime import connection
from nmt_export.runtime.corpus import chunks
from nmt_export.runtime.remote import RemoteTranslator

from commands import BEST, SOURCES, Translate, opened_once
from support import DEMO

HANG_UP = 0


class Handler(BaseHTTPRequestHandler):
    """The server has `exports` by version, and a `script` of statuses or actions for its POSTs."""

    def do_GET(self):
        version = max(self.server.exports)
        signatures = dict.fromkeys(self.export(version).manifest.signatures)
        metadata = {"signature_def": {"signature_def": signatures}}
        self.reply(200, {"model_spec": {"version": str(version)}, "metadata": metadata})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(self.path)
        cue = self.server.script.pop(0) if self.server.script else None
        if callable(cue):
            cue = cue()
        if cue is None:
            self.predict(body)
        elif cue != HANG_UP:
            self.reply(cue, {"error": "on cue"})

    def predict(self, body):
        named = re.search(r"/versions/(\d+)", self.path)
        version = int(named[1]) if named else max(self.server.exports)
        if version not in self.server.exports:
            self.reply(404, {"error": "Servable not found"})
        elif body["signature_name"] not in self.export(version).manifest.signatures:
            self.reply(400, {"error": "Serving signature name not found"})
        else:
            outputs = self.export(version).call(body["signature_name"], body["inputs"])
            self.reply(200, {"outputs": {key: array.tolist() for key, array in outputs.items()}})

    def export(self, version):
        return opened_once(Path(self.server.exports[version]))

    def reply(self, status, content):
        self.send_response(status)
        self.send_header("Location", "/v1/models/moved:predict")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(demo_export, monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(chunks, "CHUNK_LINES", 1)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.exports, server.script, server.posts = {1: demo_export}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1/models/nmt"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def translate(server, tmp_path, monkeypatch):
    return Translate(server.url, tmp_path, monkeypatch)


def best(server, sources=SOURCES, **options):
    with nmt_export.connect(server.url) as remote:
        return [found.text for found in remote.translate(sources, **options)]


def test_a_busy_or_broken_off_request_is_sent_again(server):
    server.script = [HANG_UP, 503, 429, 502]
    assert best(server) == BEST and len(server.posts) == 5


@pytest.mark.parametrize("status, posts", [(400, 1), (500, 1), (504, 1), (503, 6)])
def test_retries_end_and_other_failures_get_none(server, status, posts):
    server.script = [status] * 10
    with pytest.raises(nmt_export.ServerError, match=f"answered {status}: on cue"):
        best(server)
    assert len(server.posts) == posts


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirected_post_stays_one(server, status):
    server.script = [status]
    assert best(server) == BEST and server.posts[-1] == "/v1/models/moved:predict"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_this_machine_is_not_reached_through_a_proxy(server, monkeypatch, host):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
    nmt_export.connect(f"http://{host}:{server.server_port}").translate(["a"])
    assert server.posts == ["/v1/models/nmt:predict"]  # a proxy would be sent the whole URL


def test_a_file_keeps_to_the_version_that_it_began_with(server, translate, exported):
    server.script = [None, lambda: server.exports.update({2: exported("luong")})]
    assert translate(SOURCES)[0] == BEST


def test_work_begins_again_if_its_version_is_dropped(server, translate, exported, monkeypatch):
    def change_version():
        server.exports = {2: translate_with}

    translate_with = server.exports[1]
    server.exports, server.script = {1: exported("luong")}, [None, change_version]
    output, message = translate(SOURCES)
    assert output == BEST and "changed version" in message

    monkeypatch.setattr(RemoteTranslator, "call_rows", 1)
    server.exports, server.script = {1: exported("luong")}, [None, change_version]
    assert best(server) == BEST


def test_lines_that_have_gone_out_are_not_followed_by_another_versions(server, translate, exported):
    server.script = [None, lambda: setattr(server, "exports", {2: exported("luong")})]
    with open(translate.folder / "stream", "w") as held:
        translate.output = Path(f"/dev/fd/{held.fileno()}")
        output, message = translate(SOURCES, fails=True)
    assert output == BEST[:1] and "dropped version 1" in message


def test_finished_lines_outlive_a_lost_server(server, translate):
    server.script = [None, None, *[HANG_UP] * 6]
    assert "2 finished lines are kept" in translate(SOURCES, fails=True)[1]
    output, message = translate(SOURCES)
    assert output == BEST and "going on after 2 lines" in message


def test_a_server_that_lacks_guided_refuses_options_by_name(server):
    server.exports = {1: Path(__file__).parent / "data" / "format_1" / "1"}
    with pytest.raises(nmt_export.OptionError, match="no signature 'guided'"):
        best(server, beam_width=2)


def test_scoring_by_url_takes_no_options(server):
    with pytest.raises(nmt_export.OptionError, match="To change src_max_len_infer"):
        nmt_export.connect(server.url).score(["a"], ["b"], src_max_len_infer=3)


@pytest.mark.parametrize(
    "text, note",
    [
        ("The red man likes an old cat.", "line 1: ordinary text, where the model takes tokens"),
        ("ein roter mann", "3 of 3 .* are unknown to the model"),
    ],
)
def test_text_that_the_model_cannot_read_is_reported_either_way(
    server, translate, exported, text, note
):
    server.exports = {1: exported("luong")}
    for export in (server.url, exported("luong")):
        _, message = translate([text], export=export)
        assert re.search(note, message) and "--raw_text" in message
        assert translate(["the red man likes an old cat ."], export=export)[1] == ""


@pytest.mark.parametrize(
    "options",
    [
        {"beam_width": 2, "length_penalty_weight": 1, "ban": "oft"},
        {"infer_mode": "greedy", "prefix": "Der", "detailed": True},
        {"sampling_temperature": 3, "random_seed": 1},
        {"raw_text": True, "glossary": {"often": "häufig"}, "best_only": True},
        {"beam_width": 3, "options": [None, {"sampling_topk": 1}, {"require": "Katze"}]},
    ],
)
def test_connect_takes_what_load_takes(server, loaded_as, options):
    local = loaded_as("saved_model", "demo", spm_model=DEMO / "spm.model")
    found = nmt_export.connect(server.url).translate(SOURCES, **options)
    for beams, wanted in zip(found, local.translate(SOURCES, **options)):
        assert (beams.status, beams.source_tokens) == ("ok", wanted.source_tokens)
        assert [beam.text for beam in beams] == [beam.text for beam in wanted]
        assert [b.score for b in beams] == pytest.approx([b.score for b in wanted], abs=1e-4)


def test_what_only_the_server_can_refuse_is_an_error_too(server, exported):
    with pytest.raises(nmt_export.OptionError, match="at most its export's 5"):
        best(server, beam_width=6)
    server.exports = {1: exported("plain-lstm")}
    with pytest.raises(nmt_export.OptionError, match="cannot decode with replace_unk=true"):
        best(server, replace_unk=True)

"""Run `translate` in this process, without loading an export again each time."""

import functools
from types import SimpleNamespace

from click.testing import CliRunner

from nmt_export.cli.main import main
from nmt_export.exports.opened import open_export

from support import DEMO, expected

ANSWERS = expected(DEMO)
SOURCES, RESULTS = ANSWERS["raw_sources"][:3], ANSWERS["runs"][1]["results"][:3]
BEST = [result["beams"][0] for result in RESULTS]

opened_once = functools.lru_cache(maxsize=None)(open_export)


class Translate:
    """Call it with an input's lines or bytes; it gives the output's lines and the messages."""

    def __init__(self, export, folder, monkeypatch):
        self.export, self.folder = export, folder
        self.input, self.output = folder / "input", folder / "output"
        self.calls = []  # the inputs of each
        self.before_call = lambda: None
        monkeypatch.setattr("nmt_export.runtime.local.open_export", self._open)

    def _open(self, version_dir, threads):
        export = opened_once(version_dir)

        def call(signature, inputs, *arguments):
            self.before_call()
            self.calls.append(inputs)
            return export.call(signature, inputs, *arguments)

        return SimpleNamespace(manifest=export.manifest, call=call, close=lambda: None)

    def saved(self, name, content):
        data = content if isinstance(content, bytes) else "\n".join(content).encode()
        (self.folder / name).write_bytes(data)
        return self.folder / name

    def __call__(self, content, *flags, fails=False, export=None):
        self.saved(self.input.name, content)
        files = ["--inference_input_file", self.input, "--inference_output_file", self.output]
        arguments = ["translate", export or self.export, *files, *flags]
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == fails, result.output
        written = self.output.read_bytes() if self.output.exists() else b""
        return written.decode(errors="replace").splitlines(), result.output

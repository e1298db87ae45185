"""The docs' examples and links hold."""

import re
import shlex

import pytest
from click.testing import CliRunner

from nmt_export.cli.main import main

from support import ROOT

PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
EXAMPLES = re.findall(r"^\$ t (.*)\n((?:[^$`].*\n)+)", PAGES[ROOT / "docs" / "decoding.md"], re.M)


@pytest.mark.parametrize("arguments, shown", [pair for pair in EXAMPLES if "sample" not in pair[0]])
def test_decoding_examples(arguments, shown, demo_export):
    result = CliRunner().invoke(main, ["translate", demo_export, *shlex.split(arguments)])
    assert result.output == shown


def test_links_lead_somewhere_and_every_flag_is_documented():
    for path, text in PAGES.items():
        for link in re.findall(r"[^\"]\]\((?!http)([^)#]+)", text):
            assert (path.parent / link).exists(), f"{path.name}: {link}"
    flags = {flag for command in main.commands.values() for p in command.params for flag in p.opts}
    everything = "".join(PAGES.values())
    assert [flag for flag in flags if flag.startswith("--") and flag not in everything] == []
    assert len(EXAMPLES) > 8

"""The docs' examples and links hold."""

import re
import shlex

import pytest
from click.testing import CliRunner

from nmt_export.cli.main import COMMANDS, command_named, main

from support import ROOT

PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
EXAMPLES = re.findall(r"^\$ t (.*)\n((?:[^$`].*\n)+)", PAGES[ROOT / "docs" / "decoding.md"], re.M)


@pytest.mark.parametrize("arguments, shown", [pair for pair in EXAMPLES if "sample" not in pair[0]])
def test_decoding_examples(arguments, shown, demo_export):
    result = CliRunner().invoke(main, ["translate", demo_export, *shlex.split(arguments)])
    assert result.output == shown


def anchors(path):
    headings = re.findall(r"^#+ (.*)", PAGES[path.resolve()], re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    assert len(EXAMPLES) > 8
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"[^\"]\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = path.parent / file if file else path
            assert target.exists(), f"{path.name}: {file}"
            assert not anchor or anchor in anchors(target), f"{path.name}: {file}#{anchor}"


def undocumented(flags, text):
    return sorted(set(flags) - set(re.findall(r"--\w+", text)))


def test_a_longer_flag_does_not_document_a_shorter_one():
    assert undocumented(["--ban", "--ban_unk"], "Pass `--ban_unk`.") == ["--ban"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_documented(command):
    flags = [flag for param in command_named(command).params for flag in param.opts]
    manual = "".join(text for path, text in PAGES.items() if path.name != "CHANGELOG.md")
    assert undocumented([flag for flag in flags if flag.startswith("--")], manual) == []

import os
import shutil
import sys

import pytest

from nmt_export.reader import hparams

from support import MODELS, ROOT, run


def test_a_wheel_works_outside_the_checkout(tmp_path):
    pytest.importorskip("build", reason="needs the extra `dev`")
    clutter = shutil.ignore_patterns(".*", "tests", "build", "exports", "*.egg-info")
    shutil.copytree(ROOT, tmp_path / "source", ignore=clutter)
    run(sys.executable, "-m", "build", "--outdir", tmp_path, tmp_path / "source")  # via an sdist
    shutil.rmtree(tmp_path / "source")
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        site,
        *tmp_path.glob("*.whl"),
    )
    assert {path.stem for path in site.glob("nmt_export/presets/*.json")} == set(hparams.presets())
    assert {path.name for path in site.rglob("*.html")} == {"page.html", "results.html"}

    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    location, _ = run(
        sys.executable, "-c", "import nmt_export; print(nmt_export.__file__)", **outside
    )
    assert location.startswith(str(site))
    flags = ["--hparams_path=iwslt15", "--export_path=base"]
    assert (
        "beam_width=10" in run(site / "bin" / "nmt-export", MODELS["iwslt15"], *flags, **outside)[0]
    )

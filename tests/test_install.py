"""What is installed, and what is said where it cannot work."""

import email
import os
import shutil
import sys
import zipfile

import pytest

from nmt_export.reader import hparams

from support import MODELS, ROOT, cli, run


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """Both distributions, each built by way of its sdist from a copy that is then deleted."""
    pytest.importorskip("build", reason="needs the extra `dev`")
    folder = tmp_path_factory.mktemp("wheels")
    clutter = shutil.ignore_patterns(".*", "tests", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=clutter)
    for project in (folder / "source", folder / "source" / "runtime"):
        run(sys.executable, "-m", "build", "--outdir", folder, project)
    shutil.rmtree(folder / "source")
    return {wheel.name.partition("-")[0]: wheel for wheel in folder.glob("*.whl")}


def requirements(wheel, python, extra=""):
    from packaging.requirements import Requirement

    with zipfile.ZipFile(wheel) as archive:
        (name,) = [name for name in archive.namelist() if name.endswith("/METADATA")]
        listed = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist")
    setting = {"python_version": python, "extra": extra}
    return [r for r in map(Requirement, listed) if not r.marker or r.marker.evaluate(setting)]


def test_both_wheels_hold_every_file_of_the_package(wheels):
    files = [path for path in (ROOT / "nmt_export").rglob("*") if path.is_file()]
    wanted = {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
    for name in ("nmt_export", "nmt_export_runtime"):
        with zipfile.ZipFile(wheels[name]) as archive:
            assert wanted <= set(archive.namelist())


def test_only_the_full_project_brings_tensorflow_and_a_numpy_that_suits_it(wheels):
    runtime = {r.name for r in requirements(wheels["nmt_export_runtime"], "3.14")}
    assert "onnxruntime" in runtime and not any("tensorflow" in name for name in runtime)
    full = requirements(wheels["nmt_export"], "3.14")
    assert "tensorflow" in {r.name for r in full}
    assert not all(r.specifier.contains("2.6.0") for r in full if r.name == "numpy")


@pytest.mark.parametrize(
    "extra, python, advice",
    [
        ("serve", "3.8", "3.9.or.later"),
        ("onnx", "3.9", "3.10.or.later"),
        ("addons", "3.8", "3.9.to.3.11"),
        ("addons", "3.12", "3.9.to.3.11"),
    ],
)
def test_an_extra_names_the_pythons_that_it_needs(wheels, extra, python, advice):
    def asked(version):
        return " ".join(
            str(r.specifier) for r in requirements(wheels["nmt_export"], version, extra)
        )

    assert f"needs.python.{advice}" in asked(python) and "needs" not in asked("3.11")


def test_a_wheel_works_outside_the_checkout(wheels, tmp_path):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheels["nmt_export"])
    assert {path.stem for path in site.glob("nmt_export/presets/*.json")} == set(hparams.presets())

    outside = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    location, _ = run(
        sys.executable, "-c", "import nmt_export; print(nmt_export.__file__)", **outside
    )
    assert location.startswith(str(site))
    flags = ["--hparams_path=iwslt15", "--export_path=base"]
    assert (
        "beam_width=10" in run(site / "bin" / "nmt-export", MODELS["iwslt15"], *flags, **outside)[0]
    )


def with_tensorflow(source, folder):
    (folder / "tensorflow.py").write_text(source)
    return {"env": {**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}}


BROKEN = """
try:
    raise AttributeError("numpy has no such thing")
except AttributeError:
    raise ImportError("Traceback (most recent call last): a page of advice")
"""


@pytest.mark.parametrize("command", ["export", "sweep", "translate"])
def test_a_tensorflow_that_cannot_be_imported_gives_one_message(command, demo_export, tmp_path):
    arguments = [MODELS["luong"], "--export_path", tmp_path / "base"]
    if command == "translate":
        arguments = [demo_export, "a sentence"]
    output, errors = cli(command, *arguments, status=1, **with_tensorflow(BROKEN, tmp_path))
    assert (output + errors).count("cannot be imported (AttributeError: numpy has no such") == 1
    assert "memory" not in errors


def test_inspecting_an_export_needs_no_tensorflow(demo_export, tmp_path):
    output, _ = cli("inspect", demo_export, **with_tensorflow(BROKEN, tmp_path))
    assert "saved_model" in output and "tensorflow_model_server" in output

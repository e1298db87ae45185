import functools
import gc
import logging
import os
import shutil

import hypothesis
import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
pytest.register_assert_rewrite("servers", "support")

import nmt_export  # noqa: E402

import servers  # noqa: E402
from support import DEMO, FORMATS, MODELS, ROOT, copy_model  # noqa: E402

os.environ.pop("TF2_BEHAVIOR", None)  # TensorFlow 2 sets it, and 1.15 in a child would obey

gc.freeze()  # or every collection would walk through all of TensorFlow

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_logging():
    """A command that a test runs in this process takes over the package's logger."""
    log = logging.getLogger("nmt_export")
    yield
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The version directory for a sample model's name and flags. Do not change it."""

    @functools.lru_cache(maxsize=None)
    def export(name, **flags):
        return nmt_export.export(MODELS[name], tmp_path_factory.mktemp(name), **flags)

    return export


@pytest.fixture(scope="session", params=FORMATS)
def form(request):
    """A test that asks for this runs once for each format that this environment can export."""
    return request.param


@pytest.fixture(scope="session")
def loaded_as(exported):
    @functools.lru_cache(maxsize=None)
    def load(form, name, **flags):
        own = {} if form == "saved_model" else {"format": form}  # shares `exported`'s cache
        return nmt_export.load(exported(name, **own, **flags))

    return load


@pytest.fixture(scope="session")
def loaded(loaded_as, form):
    """A sample model's translator, in each format."""
    return functools.partial(loaded_as, form)


@pytest.fixture(scope="session")
def demo_export(exported):
    return exported("demo", spm_model=DEMO / "spm.model")


@pytest.fixture
def model_dir(tmp_path):
    """A training directory to change, in a project folder of its own."""
    return copy_model("luong", tmp_path / "project" / "model")


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def demo_onnx(exported):
    if "onnx" not in FORMATS:
        pytest.skip("needs the extra `onnx`")
    return exported("demo", format="onnx", spm_model=DEMO / "spm.model")


@pytest.fixture(scope="session")
def server(demo_export, demo_onnx, tmp_path_factory):
    """`serve`, with the demo as `nmt` and `onnx`, and an export of format 1 as `old`."""
    pytest.importorskip("tensorflow_serving", reason="needs the extra `serve`")
    config = tmp_path_factory.mktemp("server") / "models.config"
    bases = [os.path.dirname(demo_export), os.path.dirname(demo_onnx), ROOT / "tests/data/format_1"]
    config.write_text(servers.config_text(*zip(["nmt", "onnx", "old"], bases)))
    allowed = ["--allow_host=allowed.example", "--allow_origin=https://app.example"]
    with servers.serving(
        f"--model_config_file={config}", "--max_body_bytes=300000", *allowed
    ) as running:
        yield running

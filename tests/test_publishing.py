"""A version appears whole and right, or not at all."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import nmt_export
from nmt_export import PublishError, VerificationError
from nmt_export.backends.tensorflow.compat import SavedModel
from nmt_export.backends.tensorflow.draft import Draft
from nmt_export.backends.tensorflow.verify import difference
from nmt_export.exports import manifest, repository
from nmt_export.exports.versions import Destination

from support import (
    HELPERS,
    MODELS,
    ROOT,
    assert_matches,
    cli,
    edit_checkpoint,
    expected,
    needs_onnx,
    run,
    snapshot,
)

MODEL = MODELS["plain-gru-1layer"]


def export(base, **flags):
    return Path(nmt_export.export(MODEL, base, **flags)).name


def children(base):
    return sorted(name for name in os.listdir(base) if "-highest-" not in name)


def assert_translates(version_dir):
    answers = expected(MODEL)
    with nmt_export.load(version_dir) as translator:
        assert_matches(
            translator.translate(answers["sources"], tgt_max_len_infer=30),
            answers["runs"][1]["results"],
        )


@pytest.fixture
def base(exported, tmp_path):
    shutil.copytree(exported(MODEL.name), tmp_path / "base" / "1")
    return tmp_path / "base"


def test_numbers_follow_the_servers_reading_of_names(base):
    (base / "007").write_text("even a file counts")
    (base / "v9").mkdir()
    assert export(base) == "8"
    assert nmt_export.load(base).path == base / "8"


def test_conflicts(base):
    before = snapshot(base)
    with pytest.raises(PublishError, match="--on_conflict"):
        export(base, version_number=1)
    assert snapshot(base) == before
    assert export(base, version_number=1, on_conflict="bump") == "2"
    assert export(base, version_number=1, on_conflict="replace", beam_width=2) == "1"
    assert len(nmt_export.load(base / "1").translate(["a"])[0]) == 2
    assert children(base) == ["1", "2"]


def publish(base, source, **flags):
    """Publishes a copy of a version, which is quicker than exporting."""
    destination = Destination(base, **flags)
    with destination.staging() as folder:
        shutil.copytree(source, folder)
        return destination.commit(folder).name


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-1])


def test_only_our_export_is_replaced(base):
    (base / "1" / manifest.FILE).unlink()
    with pytest.raises(PublishError, match="did not write"):
        export(base, version_number=1, on_conflict="replace")


def test_a_number_is_not_given_again_after_a_roll_back(base, tmp_path):
    assert publish(base, base / "1") == "2"
    (base / "2").rename(tmp_path / "withdrawn")
    assert [publish(base, base / "1") for _ in range(2)] == ["3", "4"]
    assert len(os.listdir(base)) == 4


def test_folders_that_only_look_like_our_leftovers_stay(base):
    for name in (".staging-notes", ".nmt_export-staging-notes"):
        (base / name).mkdir()
        (base / name / "draft.txt").write_text("mine")
    before = snapshot(base)
    publish(base, base / "1")
    assert before.items() <= snapshot(base).items() and not list(base.glob("*/lock"))


DAMAGES = [
    lambda version: shutil.rmtree(version / "variables"),
    lambda version: cut_short(version / "variables" / "variables.data-00000-of-00001"),
    lambda version: cut_short(version / "saved_model.pb"),
]


@pytest.mark.parametrize("damage", DAMAGES)
def test_keep_versions_counts_whole_versions_and_names_what_it_deletes(base, damage, caplog):
    caplog.set_level("INFO")
    assert [publish(base, base / "1") for _ in range(2)] == ["2", "3"]
    damage(base / "3")
    publish(base, base / "1", keep_versions=2)
    assert children(base) == ["2", "3", "4"] and f"deleted {base / '1'}" in caplog.text
    publish(base, base / "2", keep_versions=2)
    assert children(base) == ["4", "5"]


@pytest.mark.parametrize("damage", [*DAMAGES, lambda v: (shutil.rmtree(v), v.mkdir())])
def test_a_base_opens_its_newest_whole_version(base, damage, caplog):
    damage(base / publish(base, base / "1"))
    assert repository.find_version(base) == base / "1" and f"not {base / '2'}" in caplog.text


def test_a_version_directory_is_no_base(base):
    with pytest.raises(PublishError, match="Pass its parent"):
        export(base / "1")


def test_keep_versions_spares_what_others_wrote(base):
    (base / "0").mkdir()
    (base / "0" / "saved_model.pb").write_text("someone else's")
    assert [export(base, keep_versions=2) for _ in range(2)] == ["2", "3"]
    assert children(base) == ["0", "2", "3"]


def test_a_failed_replace_puts_the_old_version_back(base, monkeypatch):
    before, rename = snapshot(base), Path.rename

    def failing(source, target):
        if source.name == "model":
            raise OSError(5, "Input/output error")
        rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(PublishError, match="Input/output error"):
        export(base, version_number=1, on_conflict="replace")
    assert snapshot(base) == before


def test_a_replace_killed_between_its_renames_loses_neither_copy(base):
    before = snapshot(base / "1")
    script = (
        "import os, pathlib, sys, nmt_export; rename = pathlib.Path.rename\n"
        "pathlib.Path.rename = lambda a, b: os._exit(9) if a.name == 'model' else rename(a, b)\n"
        "nmt_export.export(*sys.argv[1:], version_number=1, on_conflict='replace')"
    )
    run(sys.executable, "-c", script, MODEL, base, status=9)
    assert len(list(base.rglob("saved_model.pb"))) == 2
    assert export(base) == "2"
    assert snapshot(base / "1") == before and children(base) == ["1", "2"]


def reinitialise_weights(folder):
    def redraw(arrays):
        name = "decoder/embedding"
        arrays[name][-1] = np.random.RandomState(0).uniform(size=arrays[name].shape[1])

    edit_checkpoint(folder / "variables", redraw)


def edit_graph(edit):
    def corrupt(folder):
        saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
        edit(saved.meta_graphs[0])
        (folder / "saved_model.pb").write_bytes(saved.SerializeToString())

    return corrupt


def drop_table_initialisers(meta):
    (main,) = [node for node in meta.graph_def.node if node.name == "main_op"]
    main.input[:] = [name for name in main.input if "LookupTableImport" not in name]


def swap_an_activation(meta):
    next(node for node in meta.graph_def.node if node.op == "Tanh").op = "Sigmoid"


def change_an_option(meta):
    nodes = {node.name: node for node in meta.graph_def.node}
    nodes[nodes["options/min_length"].input[0]].attr["value"].tensor.int_val[:] = [3]


def test_verification_names_the_element_that_changed():
    before = np.array([[-1.0, -2.0], [-3.0, -4.0]])
    assert difference(before, before + 1e-6) is None
    assert difference(before, before * [[1, 1], [2, 1]]) == "changed at [1, 0] from -3.0 to -6.0"
    assert difference(before, before[:1]) == "changed in shape from [2, 2] to [1, 2]"
    words = np.array(["a", "b"], object)
    assert difference(words, words[[0, 0]]) == "changed at [1] from 'b' to 'a'"


@pytest.mark.parametrize(
    "corrupt, cause",
    [
        (reinitialise_weights, "not the checkpoint's: decoder/embedding"),
        (edit_graph(drop_table_initialisers), "Table not initialized"),
        (edit_graph(lambda meta: meta.collection_def.clear()), "does not run"),
        (edit_graph(swap_an_activation), "the probes'"),
        (edit_graph(change_an_option), "min_length is 3, not 0"),
        (lambda folder: (folder / "variables" / "variables.index").unlink(), "index is missing"),
    ],
)
def test_verification_catches_corruption(base, monkeypatch, corrupt, cause):
    write = Draft.write
    monkeypatch.setattr(
        Draft, "write", lambda draft, folder, *rest: (write(draft, folder, *rest), corrupt(folder))
    )
    before = snapshot(base)
    with pytest.raises(VerificationError, match=cause):
        export(base, version_number=1, on_conflict="replace")
    assert snapshot(base) == before and children(base) == ["1"]


@pytest.mark.parametrize("room", [1_000, 100_000])
def test_a_disk_that_fills_up(base, room):
    resource = pytest.importorskip("resource")
    before = snapshot(base)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    _, errors = cli(MODEL, "--export_path", base, status=1, **limit)
    assert "cannot write to" in errors and "File too large" in errors
    assert snapshot(base) == before and children(base) == ["1"]


def test_the_docs_way_of_freezing(exported):
    page = (ROOT / "docs" / "exporting.md").read_text("utf-8").partition("## Freezing")[2]
    found = {"version_dir": exported("luong")}
    exec(page.split("```")[1][len("python") :], found)
    assert not any(node.op == "VariableV2" for node in found["frozen"].node)
    best = [token.decode() for token in found["beams"][:, 0, 0]]
    assert best[:2] == nmt_export.load(exported("luong")).translate(["a girl"])[0][0].tokens


@needs_onnx
def test_an_onnx_version_is_whole_only_with_all_its_weights(exported, tmp_path):
    version = tmp_path / publish(tmp_path, exported(MODEL.name, format="onnx"))
    assert (repository.format_of(version), repository.damage(version)) == ("onnx", None)
    with pytest.raises(PublishError, match="does not mix formats"):
        export(tmp_path)
    cut_short(version / "weights.bin")
    assert repository.damage(version) == "weights.bin is missing or cut short"


def test_exports_at_once_get_different_numbers(base):
    run(sys.executable, HELPERS / "forked_exports.py", "race", MODEL, base, 4)
    assert children(base) == ["1", "2", "3", "4", "5"]
    for name in children(base):
        assert_translates(base / name)


def test_fifty_kills(base):
    before = snapshot(base / "1")
    most_leftovers, _ = run(sys.executable, HELPERS / "forked_exports.py", "kill", MODEL, base, 50)
    assert int(most_leftovers) == 1
    export(base)
    assert all(name.isdigit() for name in children(base)) and snapshot(base / "1") == before
    for name in children(base):
        assert_translates(base / name)

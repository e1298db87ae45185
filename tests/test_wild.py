"""Other people's model directories."""

import json
import shutil

import numpy as np
import pytest

import nmt_export
from nmt_export.reader import hparams, names, variables
from nmt_export.reader.architecture import describe

from support import lines, shared, write_checkpoint

REFUSED = {
    "custom-joint-attention": "attention_architecture='joint'.*--model_creator",
    "gnmt-v2-layer-mismatch": "hparams has 4 decoder layers, the weights 2",
}


def shapes_of(folder):
    return {
        name: tuple(shape)
        for name, shape in json.loads((folder / "variables.json").read_text()).items()
    }


@pytest.mark.parametrize("name", ["full-tf12-noattn", "full-tf12-luong-bias"])
def test_owners_outputs_are_reproduced(name, tmp_path):
    folder = tmp_path / "model"
    shutil.copytree(shared(f"models/wild/{name}"), folder)
    shutil.copy(folder / "dev_input.txt", folder / "dev.src")
    translator = nmt_export.load(nmt_export.export(folder, beam_width=0))
    assert translator.manifest.origin.dev_check == "20 of 20 lines of output_dev"
    assert [
        result.text for result in translator.translate(lines(folder / "dev_input.txt"))
    ] == lines(folder / "output_dev")


def test_vocabulary_drift_is_refused(tmp_path):
    with pytest.raises(nmt_export.ModelError, match="has 34 entries, but the weights have 33"):
        nmt_export.export(shared("models/wild/full-vocab-drift"), tmp_path)


@pytest.mark.parametrize("name", REFUSED)
def test_foreign_architectures_are_refused(name, tmp_path):
    folder = shared(f"models/wild/{name}")
    (tmp_path / "hparams").write_bytes((folder / "hparams").read_bytes())
    # The names and depths decide; full-size zeros would only be slow.
    small = {
        key: np.zeros([min(size, 4) for size in shape], np.float32)
        for key, shape in shapes_of(folder).items()
    }
    write_checkpoint(tmp_path / "translate.ckpt-1", small)
    with pytest.raises(nmt_export.ModelError, match=REFUSED[name]):
        nmt_export.export(tmp_path)


def test_all_other_architectures_equal_their_variables():
    folders = [
        file.parent
        for file in shared("models/wild").glob("*/variables.json")
        if file.parent.name not in REFUSED
    ]
    assert len(folders) == 15
    for folder in folders:
        shapes = shapes_of(folder)
        weights = {
            name: shape
            for name, shape in shapes.items()
            if not names.is_training_state(name, shapes)
        }
        assert (
            variables.expected_shapes(describe(hparams.read(folder / "hparams")), shapes) == weights
        )

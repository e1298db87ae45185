import pytest

import nmt_export
from nmt_export.options import Decoding
from nmt_export.reader.read import recorded_decoding

from support import MODELS

RECORDED = {
    "attention": "luong",
    "beam_width": 20,
    "infer_mode": "greedy",
    "length_penalty_weight": 1.0,
    "sampling_temperature": 0.7,
    "tgt_max_len_infer": 40,
}


@pytest.mark.parametrize(
    "hparams, flags, wanted",
    [
        ({"beam_width": 0, "infer_mode": "sample"}, {}, Decoding()),
        (RECORDED, {}, Decoding(beam_width=20, length_penalty_weight=1.0, tgt_max_len_infer=40)),
        (
            RECORDED,
            {"beam_width": 2, "length_penalty_weight": 0, "tgt_max_len_infer": 0},
            Decoding(beam_width=2),
        ),
        (RECORDED, {"beam_width": 0}, Decoding("greedy", 1, tgt_max_len_infer=40)),
        (
            RECORDED,
            {"infer_mode": "greedy", "beam_width": 4},
            Decoding("greedy", 1, tgt_max_len_infer=40),
        ),
        (
            RECORDED,
            {"infer_mode": "sample"},
            Decoding("sample", 1, sampling_temperature=0.7, tgt_max_len_infer=40),
        ),
        ({}, {"sampling_temperature": 2}, Decoding("sample", 1, sampling_temperature=2.0)),
        ({"attention": "", "coverage_penalty_weight": 0.2}, {}, Decoding()),
    ],
)
def test_flags_then_hparams_then_defaults(hparams, flags, wanted):
    """Also tensorflow/nmt#477 and nmt-chatbot#161: a width means beams, in any infer_mode."""
    assert recorded_decoding(hparams, flags) == wanted


@pytest.mark.parametrize(
    "flags, message",
    [
        ({"beam_width": -1}, "from 0 to 1000"),
        ({"beam_width": 2.5}, "whole number"),
        ({"beam_size": 2}, "Did you mean beam_width"),
        ({"length_penalty_weight": float("nan")}, "length_penalty_weight is nan"),
        ({"infer_mode": "beam_search", "beam_width": 0}, "1 or more"),
        ({"infer_mode": "sample", "sampling_temperature": 0}, "above 0"),
        ({"min_length": 9, "tgt_max_len_infer": 5}, "is above"),
        ({"coverage_penalty_weight": 0.2}, "needs a model with attention"),
        ({"replace_unk": True}, "needs a model with attention"),
        ({"num_translations_per_input": 9}, "--beam_width=9"),
        ({"version_number": -1}, "from 0 on"),
        ({"on_conflict": "merge"}, "fail, bump, replace"),
    ],
)
def test_bad_options_are_refused(flags, message, tmp_path):
    with pytest.raises(nmt_export.OptionError, match=message):
        nmt_export.export(MODELS["plain-gru-1layer"], tmp_path / "base", **flags)
    assert not (tmp_path / "base").exists()

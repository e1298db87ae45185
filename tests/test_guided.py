"""The signature `guided`: each row's own options."""

import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import nmt_export
from nmt_export.backends.onnx.text_ops import EagerText, as_strings
from nmt_export.exports.opened import open_export
from nmt_export.options import Decoding
from nmt_export.text.guiding import Abilities, OptionReader
from nmt_export.text.lexicon import Fed

from support import CORPUS, DEMO, lines, other_pythons, run_plainly

SENTENCE = "The red man likes an old cat often."
BEST = "Der rote Mann liebt oft eine alte Katze."
MIXED = {
    "": "ok",
    "beam_width=2\nlength_penalty_weight=1.0": "ok",
    "beam_width=0": "ok",
    "prefix=Die rote Frau": "ok",
    "require=häufig\nrequire=mag": "ok",
    "ban=liebt\r\n\r\n ban = oft \r\n": "ok",
    "no_repeat_ngram_size=1\nrepetition_penalty=1.5": "ok",
    "sampling_temperature=2\nsampling_topk=5\nrandom_seed=2147483647": "ok",
    "raw_text=true\nban_unk=1\nmin_length=14": "ok",
    "src_max_len_infer=3": "clipped",
    "tgt_max_len_infer=3": "unfinished",
    "require=Жук": "unknown_phrase",
    "require=eine alte Katze\ntgt_max_len_infer=2": "unmet",
    "prefix=Der\nban=Der": "unmet",
    "beam_width=6": "bad_options",
    "beam_size=2": "bad_options",
    "beam_width=two": "bad_options",
    "beam_width=2\nbeam_width=2": "bad_options",
    "random_seed=2147483648\ninfer_mode=sample": "bad_options",
    "length_penalty_weight=1e99": "bad_options",
    "length_penalty_weight=0." + "0" * 40: "bad_options",
    "require": "bad_options",
    "require=mag\ninfer_mode=sample": "bad_options",
    "require_at=mag": "bad_options",
    "ban=" + "a" * 129: "bad_options",
    "ban=a\n" * 33: "bad_options",
    "\n" * 70_000: "bad_options",
}


@pytest.fixture(scope="module")
def demo(loaded):
    translator = loaded("demo", spm_model=DEMO / "spm.model")
    export = open_export(translator.path)

    def guided(sentences, options, signature="guided"):
        return export.call(signature, {"seq_input": sentences, "options": options})

    return guided


def test_each_row_gets_what_it_gets_alone(demo):
    sources = lines(CORPUS / "raw.dev.en")[: len(MIXED)]
    for sentences in ([SENTENCE] * len(MIXED), sources):
        together = demo(sentences, list(MIXED))
        for row, pair in enumerate(zip(sentences, MIXED)):
            alone = demo(*([each] for each in pair))
            for key in ("beams", "status", "lengths"):
                assert np.array_equal(together[key][row], alone[key][0]), pair
            np.testing.assert_allclose(together["scores"][row], alone["scores"][0], 1e-6, 1e-4)


def test_statuses_and_the_width_of_the_reply(demo):
    found = demo([SENTENCE] * len(MIXED), list(MIXED))
    assert dict(zip(MIXED, found["status"])) == MIXED
    assert found["beams"].shape == (len(MIXED), 5) and found["seq_output"][0] == BEST
    assert (found["scores"] > -1e9).sum(1)[:3].tolist() == [5, 2, 1]
    refused = found["status"] == "bad_options"
    assert set(found["beams"][refused].flat) == {""} and (found["scores"][refused] == -1e9).all()
    assert found["seq_output"][list(MIXED).index("require=Жук")] == BEST


@pytest.mark.parametrize("python", [sys.executable, *other_pythons()])
def test_with_tensorflow_alone(demo_export, loaded_as, python):
    options = [text for text in MIXED if len(text) < 1000]
    inputs = {"seq_input": [SENTENCE] * len(options), "options": options}
    wanted = open_export(loaded_as("saved_model", "demo", spm_model=DEMO / "spm.model").path)
    outputs = run_plainly(python, demo_export, inputs, "guided")["session"]
    assert outputs["beams"] == wanted.call("guided", inputs)["beams"].tolist()
    assert outputs["status"] == [MIXED[text] for text in options]


def test_options_need_a_row_for_each_sentence(demo):
    with pytest.raises(nmt_export.OptionError, match="one string for each sentence"):
        demo([SENTENCE] * 2, ["beam_width=1"])


def test_phrases_of_a_row_of_several_sentences(demo):
    row = f"{SENTENCE} {SENTENCE}\n{SENTENCE}"
    options = ["prefix=Die", "ban=liebt", f"require_at={len(SENTENCE) + 5}:mag", "require=mag"]
    found = demo([row] * 4, [f"split_sentences=true\n{text}" for text in options])
    begun, banned, placed, refused = found["seq_output"]
    assert begun.startswith("Die ") and begun.endswith(f" {BEST}\n{BEST}")
    assert "liebt" not in banned and banned.count("Katze.") == 3
    assert placed.startswith(f"{BEST} Der rote Mann mag ") and placed.endswith(f"\n{BEST}")
    assert (refused, found["status"].tolist()) == ("", ["ok"] * 3 + ["bad_options"])


NAMES = ["prefix", "require", "require_at", "ban", *vars(Decoding()), ""]
VALUES = st.binary(max_size=6) | st.sampled_from([b"1", b"-1", b"0:a", b"true", b"1e9", b"Mann"])
LINES = st.tuples(st.sampled_from(NAMES).map(str.encode), VALUES).map(b"=".join)


@given(options=st.lists(st.lists(LINES, max_size=3).map(b"\n".join), max_size=3))
@example(options=[])
@example(options=[b"prefix=\xff", b"require=\0", "ban=\u200b".encode(), "prefix=▁".encode()])
def test_no_options_raise(demo, options):
    found = demo(["A dog."] * len(options), options, "guided_detailed")
    assert all(len(values) == len(options) for values in found.values())
    assert all(np.isfinite(found[key]).all() for key in ("scores", "token_log_probs", "attention"))


FLAGS = st.fixed_dictionaries(
    {},
    optional={
        "infer_mode": st.sampled_from(["beam_search", "greedy", "sample"]),
        "beam_width": st.integers(-1, 3),
        "length_penalty_weight": st.sampled_from([0.0, 0.5, 5.5, 1e-05]),
        "sampling_temperature": st.sampled_from([0.0, 2.0]),
        "sampling_topk": st.sampled_from([0, 3]),
        "sampling_topp": st.sampled_from([0.001, 1.0]),
        "random_seed": st.sampled_from([-2, -1, 0, 2**31 - 1]),
        "min_length": st.sampled_from([0, 9]),
        "tgt_max_len_infer": st.sampled_from([0, 5]),
        "raw_text": st.booleans(),
        "replace_unk": st.booleans(),
    },
)


@pytest.mark.parametrize(
    "own", [{}, {"raw_text": True, "length_penalty_weight": 1}, {"sampling_topk": 7}]
)
@given(rows=st.lists(FLAGS, min_size=10, max_size=10))
def test_options_combine_as_in_python(own, rows):
    base, ops = Decoding(beam_width=3).updated(**own), EagerText()
    texts = ["\n".join(f"{name}={value}" for name, value in flags.items()) for flags in rows]
    defaults = {name: ops.constant(value) for name, value in base.inputs().items()}
    fed = Fed(as_strings(texts), np.zeros(len(rows), bool))
    options, bad, _ = OptionReader(ops, Abilities(True, True))(fed, defaults, len(rows))
    for row, flags in enumerate(rows):
        try:
            wanted = base.updated(**flags)
        except nmt_export.OptionError:
            assert bad[row], flags
            continue
        if "beam_width" not in flags:  # no row gets more beams than the export has
            wanted = Decoding(
                **{**vars(wanted), "beam_width": min(wanted.beam_width, base.beam_width)}
            )
        assert bad[row] == (wanted.beam_width > base.beam_width), flags
        if not bad[row]:
            found = {name: getattr(options, name)[row] for name in defaults}
            assert found == pytest.approx(wanted.inputs()), flags

"""The search and its options, on a model whose answers can be worked out by hand.

The next token depends only on the last one:

    <s>   -> <unk> .5   a .3   b .15   </s> .05
    <unk> -> </s> .6    a .4
    a     -> b .9       </s> .1
    b     -> </s> .8    b .2

After <s> it attends to the source token "b", and after any other token to "a".
"""

import collections
import json
from math import log

import numpy as np
import pytest
from pytest import approx

import nmt_export
from nmt_export.reader.variables import DECODER, ENCODER, OUTPUT_BIAS, OUTPUT_KERNEL

from support import write_checkpoint

WORDS = ["<unk>", "<s>", "</s>", "a", "b"]
CHAIN = {
    "<s>": {"<unk>": 0.5, "a": 0.3, "b": 0.15, "</s>": 0.05},
    "<unk>": {"</s>": 0.6, "a": 0.4},
    "a": {"b": 0.9, "</s>": 0.1},
    "b": {"</s>": 0.8, "b": 0.2},
    "</s>": {"</s>": 1.0},
}


def chain_model(folder, form, logit_offset=0.0):
    size, eye = len(WORDS), np.eye(len(WORDS))
    attends = np.zeros((size, size))  # [source token, last target token]
    attends[4, 1] = attends[3, 0] = attends[3, 2:] = 50
    arrays = {
        "embeddings/embedding_share": eye,
        f"{DECODER}/memory_layer/kernel": attends,
        f"{DECODER}/attention/attention_layer/kernel": np.zeros((2 * size, size)),
        OUTPUT_KERNEL: np.log([[CHAIN[last].get(word, 1e-12) for word in WORDS] for last in WORDS]),
        OUTPUT_BIAS: np.full(size, logit_offset),
    }
    # With its update gate shut, a GRU outputs the one-hot vector that it was given.
    for scope, rows in ((f"{ENCODER}/rnn", 2 * size), (f"{DECODER}/attention", 3 * size)):
        arrays[f"{scope}/gru_cell/gates/kernel"] = np.zeros((rows, 2 * size))
        arrays[f"{scope}/gru_cell/gates/bias"] = np.full(2 * size, -50)
        arrays[f"{scope}/gru_cell/candidate/kernel"] = 50 * np.eye(rows, size)
        arrays[f"{scope}/gru_cell/candidate/bias"] = np.zeros(size)
    write_checkpoint(
        folder / "translate.ckpt-1", {name: np.float32(a) for name, a in arrays.items()}
    )
    (folder / "vocab.x").write_text("\n".join(WORDS))
    hparams = {
        "unit_type": "gru",
        "num_units": size,
        "num_layers": 1,
        "attention": "luong",
        "output_attention": False,
        "share_vocab": True,
        "src": "x",
        "tgt": "x",
        "tgt_max_len": 5,
    }
    (folder / "hparams").write_text(json.dumps(hparams))
    return nmt_export.load(nmt_export.export(folder, format=form, beam_width=3))


@pytest.fixture(scope="module")
def chain(tmp_path_factory, form):
    return chain_model(tmp_path_factory.mktemp("chain"), form)


def beams(translator, source="a b", **options):
    return [(beam.text, beam.score) for beam in translator.translate([source], **options)[0]]


def close(value):
    return approx(value, abs=1e-4)


BEST_THREE = [
    ("<unk>", close(log(0.5 * 0.6))),
    ("a b", close(log(0.3 * 0.9 * 0.8))),
    ("<unk> a b", close(log(0.5 * 0.4 * 0.9 * 0.8))),
]


def test_beams_are_the_likeliest_paths(chain):
    assert beams(chain) == BEST_THREE


@pytest.mark.parametrize("offset", [-200.0, 200.0])
def test_logits_beyond_the_range_of_exp(offset, form, tmp_path):
    assert beams(chain_model(tmp_path, form, offset)) == BEST_THREE


@pytest.mark.parametrize("flags", [{"beam_width": 0}, {"infer_mode": "greedy"}])
def test_greedy_ignores_penalties(chain, flags):
    assert beams(chain, length_penalty_weight=2.0, **flags) == BEST_THREE[:1]


def test_the_beam_that_ends_last_is_ranked_without_its_end_symbol(chain):
    assert beams(chain, length_penalty_weight=1.0) == [
        ("<unk>", close(log(0.3) / (7 / 6))),
        ("a b", close(log(0.216) / (8 / 6))),
        ("<unk> a b", close(log(0.144) / (8 / 6))),
    ]


def test_coverage_penalty_falls_on_beams_that_had_finished(chain):
    # The first step's attention is split between the two "b"s, so each is half covered.
    assert beams(chain, "a b b", coverage_penalty_weight=0.1) == [
        ("<unk>", close(log(0.3) + 0.1 * 2 * log(0.5))),
        ("a b", close(log(0.216) + 0.1 * 2 * log(0.5))),
        BEST_THREE[2],
    ]


def test_ban_unk(chain):
    assert beams(chain, ban_unk=True, beam_width=2) == [
        BEST_THREE[1],
        ("b", close(log(0.15 * 0.8))),
    ]


def test_min_length(chain):
    assert beams(chain, min_length=2, beam_width=2) == BEST_THREE[1:]


def test_replace_unk_copies_the_most_attended_source_token(chain):
    assert [text for text, _ in beams(chain, replace_unk=True)] == ["b", "a b", "b a b"]
    assert beams(chain, "Zoë", replace_unk=True)[0] == ("Zoë", close(log(0.3)))


def test_output_limit(chain):
    (result,) = chain.translate(["a"], tgt_max_len_infer=1)
    assert [(beam.text, beam.score) for beam in result] == [
        ("<unk>", close(log(0.5))),
        ("a", close(log(0.3))),
        ("b", close(log(0.15))),
    ]
    assert result.status == "unfinished"


def test_default_output_limit_is_each_sentences_own(chain):
    results = chain.translate(["a", "a " * 7], min_length=100)
    assert [len(result[0].tokens) for result in results] == [5 + 1, 2 * 7]
    assert [result.status for result in results] == ["unfinished"] * 2


def test_more_beams_than_sentences_possible(chain):
    found = beams(chain, beam_width=8, tgt_max_len_infer=1)
    assert [text for text, _ in found[:5]] == ["<unk>", "a", "b", "", "<s>"]
    assert found[5:] == [("", -1e9)] * 3


def test_details_follow_each_beams_own_path(chain):
    (result,) = chain.translate(["a x b"], detailed=True)
    assert result.source_tokens == ["a", "x", "b"]
    assert result[2].token_log_probs == close([log(p) for p in (0.5, 0.4, 0.9, 0.8)])
    np.testing.assert_allclose(result[1].attention, [[0, 0, 1], [1, 0, 0], [1, 0, 0]], atol=1e-6)


def test_score(chain):
    unlikely, empty, unknown = chain.score(
        ["a"] * 3, ["b b b", "", "what a"], min_length=4, ban_unk=True
    )
    assert unlikely.token_log_probs == close([log(p) for p in (0.15, 0.2, 0.2, 0.8)])
    assert unlikely.log_prob == close(log(0.15 * 0.2 * 0.2 * 0.8))
    assert (empty.tokens, empty.log_prob) == ([], close(log(0.05)))
    assert (unknown.tokens, unknown.log_prob) == (["<unk>", "a"], close(log(0.5 * 0.4 * 0.1)))


@pytest.mark.parametrize("temperature", [0.5, 1.0, 2.0])
def test_sampling_follows_the_tempered_distribution(chain, temperature):
    draws = 4000
    results = chain.translate(
        ["a"] * draws, infer_mode="sample", sampling_temperature=temperature, tgt_max_len_infer=1
    )
    counts = collections.Counter(result.text or "</s>" for result in results)
    weights = {word: p ** (1 / temperature) for word, p in CHAIN["<s>"].items()}
    for word, weight in weights.items():  # six standard deviations
        assert counts[word] / draws == approx(weight / sum(weights.values()), abs=0.048)
    assert [result[0].log_prob for result in results[:50]] == close(
        [log(CHAIN["<s>"][r.text or "</s>"]) for r in results[:50]]
    )


def test_sampling_keeps_to_the_bans(chain):
    results = chain.translate(["a"] * 200, infer_mode="sample", ban_unk=True, min_length=2)
    assert all(len(result[0].tokens) >= 2 and "<unk>" not in result.text for result in results)
    assert len({result.text for result in results}) > 1

"""The search and its options, on the model that chains.py draws."""

import collections
from math import log

import numpy as np
import pytest
from pytest import approx

from chains import CHAIN, chain_model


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


def test_prefix(chain):
    assert beams(chain, prefix="b b", beam_width=2) == [
        ("b b", close(log(0.15 * 0.2 * 0.8))),
        ("b b b", close(log(0.15 * 0.2 * 0.2 * 0.8))),
    ]


def test_require_finds_what_a_narrow_beam_would_miss(chain):
    assert beams(chain, require="b b")[0] == (
        "a b b",
        close(log(0.3 * 0.9 * 0.2 * 0.8)),
    )
    assert beams(chain, require=["a", "b"], beam_width=2)[0] == BEST_THREE[1]


def test_ban(chain):
    assert beams(chain, ban="a b", beam_width=4)[:3] == [
        BEST_THREE[0],
        ("b", close(log(0.15 * 0.8))),
        ("", close(log(0.05))),
    ]


def test_no_repeat_ngram_size(chain):
    assert beams(chain, ban_unk=True, min_length=3)[0][0] == "a b b"
    assert beams(chain, ban_unk=True, min_length=3, no_repeat_ngram_size=2)[0][0] == "a b b"
    assert beams(chain, min_length=4)[0][0] == "<unk> a b b"
    longer = chain.translate(["a b"], ban_unk=True, min_length=4, no_repeat_ngram_size=2)[0]
    assert "b b b" not in longer.text and longer[0].log_prob < -20  # only unlikely paths are left


def test_repetition_penalty_ranks_but_leaves_the_log_probability(chain):
    # Doubling the logit log(.2) makes the weight of a second "b" .04, against .8 for the end.
    (found,) = chain.translate(["a"], prefix="b b", repetition_penalty=2.0, beam_width=1)
    assert (found.text, found[0].log_prob) == ("b b", close(log(0.15 * 0.2 * 0.8)))
    assert found[0].score == close(log(0.15 * (0.04 / 0.84) * (0.8 / 0.84)))


@pytest.mark.parametrize(
    "flags, kept",
    [
        ({"sampling_topk": 2}, {"<unk>": 0.5, "a": 0.3}),
        ({"sampling_topp": 0.9}, {"<unk>": 0.5, "a": 0.3, "b": 0.15}),
        ({"sampling_topk": 2, "sampling_topp": 0.6}, {"<unk>": 1.0}),
    ],
)
def test_sampling_among_the_likeliest(chain, flags, kept):
    draws = 2000
    results = chain.translate(["a"] * draws, tgt_max_len_infer=1, **flags)
    shares = {text: n / draws for text, n in collections.Counter(r.text for r in results).items()}
    total = sum(kept.values())  # six standard deviations:
    assert shares == approx({word: p / total for word, p in kept.items()}, abs=0.068)


def test_a_seed_repeats_and_seeds_follow_the_distribution(chain):
    def drawn(seeds):
        options = [{"random_seed": seed} for seed in seeds]
        results = chain.translate(["a"] * len(seeds), infer_mode="sample", options=options)
        return [result.text for result in results]

    texts = drawn(range(2000))
    assert drawn([7, 1999, 7]) == [texts[7], texts[1999], texts[7]]
    wanted = {"<unk>": 0.5 * 0.6, "a b": 0.3 * 0.9 * 0.8, "<unk> a b": 0.144, "b": 0.12, "": 0.05}
    assert {text: texts.count(text) / 2000 for text in wanted} == approx(wanted, abs=0.035)

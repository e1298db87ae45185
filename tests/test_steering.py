"""The steering rules together, against a search that tries every sequence."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import nmt_export
from nmt_export.text.joining import join_subwords

from chains import chain_model
from support import lines, shared

STEPS, WIDE = 4, 800  # the beam then holds every hypothesis
SYMBOLS = ["<unk>", "<s>", "</s>"]
# Each subword vocabulary spells "ab" in two ways, and has it inside longer words.
TOKENS = {"": ["a", "b", "ab"], "bpe": ["a@@", "b", "ab"], "spm": ["▁a", "b", "▁ab"]}
WORDS = {"": ["a", "b", "ab"], "bpe": ["b", "ab", "aab"], "spm": ["a", "ab", "abb"]}


class Tiny:
    def __init__(self, folder, form, option):
        self.option, self.words = option, SYMBOLS + TOKENS[option]
        self.chances = np.random.RandomState(5).dirichlet([2.0] * 6, 6)
        chain = {a: dict(zip(self.words, row)) for a, row in zip(self.words, self.chances)}
        self.translator = chain_model(folder, form, 0.0, self.words, chain, subword_option=option)

    def score(self, ids, penalty):
        total, last = 0.0, 1
        for time, token in enumerate([*ids, 2]):
            logits = np.log(self.chances[last])
            logits[list(set(ids[:time]))] *= penalty  # all are negative
            total, last = total + logits[token] - np.log(np.exp(logits).sum()), token
        return total

    def text(self, tokens):
        spaced = " ".join(tokens)
        if self.option == "spm":
            return spaced.replace(" ", "").replace("▁", " ").strip()
        return join_subwords(spaced + " ", self.option).strip()

    def allows(self, tokens, options):
        text, letter = self.text(tokens), r"\w" if self.option == "spm" else r"\S"
        if tokens and tokens[-1].endswith("@@"):  # a word that is left open is dropped
            text = " ".join(text.split()[:-1])

        def pattern(phrase):
            return re.compile(f"(?<!{letter}){phrase}(?!{letter})")

        return (
            (not options["prefix"] or pattern(options["prefix"]).match(text))
            and all(pattern(phrase).search(text) for phrase in options["require"])
            and not any(pattern(phrase).search(text) for phrase in options["ban"])
            and len(tokens) >= options["min_length"]
            and not (options["ban_unk"] and "<unk>" in tokens)
            and not self.repeats(tokens, options)
        )

    def repeats(self, tokens, options):
        size, prefix = options["no_repeat_ngram_size"], options["prefix"] or ""
        grams = [tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1)]
        after_prefix = [
            start
            for start in range(len(grams))
            if len(self.text(tokens[: start + size - 1])) >= len(prefix)
        ]
        return size and any(grams[start] in grams[:start] for start in after_prefix)

    def every_allowed(self, options):
        sequences = (s for n in range(STEPS) for s in itertools.product([0, 1, 3, 4, 5], repeat=n))
        named = {tuple(self.words[i] for i in ids): ids for ids in sequences}
        return {
            tokens: self.score(ids, options["repetition_penalty"])
            for tokens, ids in named.items()
            if self.allows(tokens, options)
        }


@pytest.fixture(scope="module", params=TOKENS)
def tiny(request, form, tmp_path_factory):
    return Tiny(tmp_path_factory.mktemp("tiny"), form, request.param)


def draw_options(data, option):
    phrase = st.lists(st.sampled_from(WORDS[option]), min_size=1, max_size=2).map(" ".join)
    strategies = {
        "prefix": st.none() | phrase,
        "require": st.lists(phrase, max_size=2),
        "ban": st.lists(phrase, max_size=2),
        "no_repeat_ngram_size": st.sampled_from([0, 0, 1, 2]),
        "repetition_penalty": st.sampled_from([1.0, 1.7]),
        "min_length": st.sampled_from([0, 2]),
        "ban_unk": st.booleans(),
    }
    options = data.draw(st.fixed_dictionaries(strategies))
    assume(not set(options["require"]) & set(options["ban"]))
    return options


@given(data=st.data())
def test_a_wide_beam_holds_exactly_the_allowed_translations(tiny, data):
    options = draw_options(data, tiny.option)
    (result,) = tiny.translator.translate(
        ["a"], beam_width=WIDE, tgt_max_len_infer=STEPS, **options
    )
    ended = [beam for beam in result if beam.score > -1e9 and len(beam.tokens) < STEPS]
    found = {tuple(beam.tokens): beam.score for beam in ended}
    assert len(found) == len(ended)
    assert found == pytest.approx(tiny.every_allowed(options), abs=1e-4)
    assert [beam.score for beam in result] == sorted((b.score for b in result), reverse=True)


@given(data=st.data(), width=st.integers(1, 4), penalty=st.sampled_from([0.0, 1.0]))
def test_every_beam_of_a_narrow_search_keeps_the_rules(tiny, data, width, penalty):
    options = draw_options(data, tiny.option)
    limits = {"beam_width": width, "length_penalty_weight": penalty, "tgt_max_len_infer": 12}
    (result,) = tiny.translator.translate(["a"], **limits, **options)
    beams = [beam.tokens for beam in result if beam.score > -1e9]
    assert result.status == "unmet" or (beams and all(tiny.allows(b, options) for b in beams))
    if not (options["ban"] or options["no_repeat_ngram_size"] or tiny.option):
        assert result.status != "unmet"


def test_a_real_model(form, tmp_path):
    folder, corpus = shared("models/multi30k-ende"), shared("corpora/multi30k")
    known = set(lines(folder / "vocab.de"))
    pairs = zip(lines(corpus / "dev.en"), (line.split() for line in lines(corpus / "dev.de")))
    sources, references = zip(*[pair for pair in pairs if known.issuperset(pair[1])][:16])
    options = [
        {"prefix": " ".join(words[:3]), "require": words[-3], "ban": "auf einem"}
        for words in references
    ]
    with nmt_export.load(nmt_export.export(folder, tmp_path, format=form)) as translator:
        results = translator.translate(sources, options=options, no_repeat_ngram_size=3)
    for result, words in zip(results, references):
        assert result.status == "ok"
        for tokens in (beam.tokens for beam in result if beam.score > -1e9):
            trigrams = list(zip(tokens, tokens[1:], tokens[2:]))
            assert tokens[:3] == words[:3] and words[-3] in tokens
            assert " auf einem " not in f" {' '.join(tokens)} "
            assert len(set(trigrams)) == len(trigrams)


def test_a_hypothesis_that_lacks_a_term_is_hurried_once_it_is_behind_a_finished_one(form, tmp_path):
    """Otherwise "b b b ..." would hold a slot up to the output limit, and then be dropped."""
    chain = {
        **dict.fromkeys(["<unk>", "</s>", "a"], {"</s>": 0.9, "a": 0.1}),
        "<s>": {"a": 0.5, "b": 0.5},
        "b": {"b": 0.99, "a": 0.01},
    }
    translator = chain_model(tmp_path, form, chain=chain)
    (result,) = translator.translate(["a"], require="a", tgt_max_len_infer=60)
    assert result[0].text == "a" and result[0].score == pytest.approx(np.log(0.5 * 0.9))
    assert all(beam.score > -1e9 and beam.tokens[-1] == "a" for beam in result)

"""Ensembles and shortlists, in both formats."""

import numpy as np
import pytest

import nmt_export
from nmt_export.exports import preparing
from nmt_export.search.lexicon import Shortlist

from support import CORPUS, MODELS, assert_matches, expected, lines, tokens_of

SOURCES, REFERENCES = lines(CORPUS / "dev.en"), lines(CORPUS / "dev.de")
SHORTLIST = {"shortlist_prefix": str(CORPUS / "test")}


def test_an_ensemble_of_a_model_with_itself_gives_its_beams(loaded):
    answers, twice = expected(MODELS["luong"]), loaded("luong", ensemble=(MODELS["luong"],))
    for run in answers["runs"]:
        assert_matches(twice.translate(answers["sources"], **run["options"]), run["results"])


def test_an_ensemble_averages_probabilities_and_the_attention_that_there_is(loaded):
    names = ["luong", "plain-gru-1layer", "tf12-reversed"]
    together = loaded(names[0], ensemble=tuple(MODELS[name] for name in names[1:]))
    by_member = [loaded(name).score(SOURCES, REFERENCES) for name in names]
    for score, *own in zip(together.score(SOURCES, REFERENCES), *by_member):
        mean = np.mean([np.exp(np.float64(each.token_log_probs)) for each in own], 0)
        np.testing.assert_allclose(score.token_log_probs, np.log(mean), 0, 1e-4)

    def attention(translator):
        options = {"prefix": "der rote Mann", "tgt_max_len_infer": 3, "detailed": True}
        return translator.translate(SOURCES[:1], **options)[0][0].attention

    wanted = np.mean([attention(loaded(name)) for name in ("luong", "tf12-reversed")], 0)
    np.testing.assert_allclose(attention(together), wanted, 0, 1e-5)


def listing(monkeypatch, lists):
    """Export with these target words for these source words, and no frequent ones."""

    def learn(prefix, languages, text, subwords):
        by_source = np.zeros((len(text.source_vocabulary), 100), np.int32)
        for word, targets in lists.items():
            ids = [text.target_id(target) for target in targets]
            by_source[text.source_vocabulary.index(word), : len(ids)] = ids
        return Shortlist(np.zeros(0, np.int32), by_source)

    monkeypatch.setattr(preparing, "learn_shortlist", learn)


def test_a_shortlist_is_each_sentences_own(form, loaded, monkeypatch, tmp_path):
    everything = lines(MODELS["luong"] / "vocab.de")
    few = ["ein", "Kind", "das", "Buch"]
    others = [word for word in lines(MODELS["luong"] / "vocab.en")[3:] if word not in ("book", "a")]
    listing(monkeypatch, {**dict.fromkeys(others, everything), "book": few})
    translator = nmt_export.load(
        nmt_export.export(MODELS["luong"], tmp_path, format=form, **SHORTLIST)
    )
    narrow, *wide = translator.translate(["a book", *SOURCES])
    assert {token for beam in narrow for token in beam.tokens} <= {*few, "<unk>", "<s>"}
    alone = translator.translate(["a book"])[0]
    assert tokens_of([narrow]) == tokens_of([alone]) and narrow.status == alone.status
    assert [b.score for b in narrow] == pytest.approx([b.score for b in alone], abs=1e-4)
    assert tokens_of(wide) == tokens_of(loaded("luong").translate(SOURCES))

    pair = ["a book"], ["der rote Mann"]  # scoring and steering use the whole vocabulary
    wanted = loaded("luong").score(*pair)[0].log_prob
    assert translator.score(*pair)[0].log_prob == pytest.approx(wanted, abs=1e-4)
    assert "Katze" in translator.translate(pair[0], require="Katze")[0].text


def test_a_learned_shortlist_is_recorded_as_approximate(loaded):
    translator = loaded("luong", **SHORTLIST)
    assert translator.manifest.approximate and not loaded("luong").manifest.approximate
    assert translator.manifest.origin.float32_agreement.startswith("2 of 2")


def test_a_gross_loss_is_refused(monkeypatch, tmp_path):
    listing(monkeypatch, {})
    with pytest.raises(nmt_export.VerificationError, match="far worse.*--shortlist_prefix"):
        nmt_export.export(MODELS["luong"], tmp_path, **SHORTLIST)
    assert not list(tmp_path.glob("[0-9]*"))

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from nmt_export import Beam, OptionError, Translation
from nmt_export.runtime.quality import OutputForm, Quality

LINES = st.lists(st.sampled_from(["a", "cat", "<unk>", ".", "dog,", "&apos;s", "é"])).map(" ".join)
CHINESE = ["一只狗在草地上跑。", "两个男人在街上说话。"]


def scored(outputs, references, form=None, tokenizer=None):
    quality = Quality(form or OutputForm(), tokenizer)
    quality.add(outputs, references)
    return quality


@given(st.lists(st.tuples(LINES, LINES), min_size=2), st.booleans())
def test_figures_summed_in_parts_are_sacrebleus(pairs, ordinary):
    outputs, references = map(list, zip(*pairs))
    references[0] += " cat."
    quality = scored(outputs[:1], references[:1], OutputForm(ordinary, "de"))
    quality.add(outputs[1:], references[1:])
    metric = sacrebleu.BLEU(tokenize="13a" if ordinary else "none", force=True)
    assert quality.bleu == pytest.approx(metric.corpus_score(outputs, [references]).score)
    assert quality.signature == str(metric.get_signature())
    assert quality.chrf == pytest.approx(sacrebleu.corpus_chrf(outputs, [references]).score)


@pytest.mark.parametrize(
    "text, form, tokenizer",
    [
        (CHINESE, OutputForm(True, "zh"), "zh"),
        (CHINESE, OutputForm(True, "zh-TW"), "zh"),
        (CHINESE, OutputForm(True, "to"), "zh"),
        (CHINESE, OutputForm(False, "tgt", "bpe"), "zh"),
        (["a big black cat ."], OutputForm(True, "en", "spm"), "none"),
        (["一只 狗 在 草地 上 跑 。"], OutputForm(False, "zh"), "none"),
        (["สุนัขกำลังวิ่งอยู่บนสนามหญ้า"], OutputForm(True, "tgt"), "char"),
        (["犬が芝生の上を走っている。"], OutputForm(True, "tgt"), ("ja-mecab", "char")),
        (["The sign says 出口, and nothing else."], OutputForm(True, "en"), "13a"),
    ],
)
def test_a_perfect_translation_scores_100_in_any_script(text, form, tokenizer):
    quality = scored(text, text, form)
    assert quality.bleu == pytest.approx(100)
    assert quality.signature.split("tok:")[1].startswith(tokenizer)


def test_the_flag_overrides_and_is_checked():
    assert "tok:intl" in str(scored(["a b"], ["a b"], tokenizer="intl"))
    with pytest.raises(OptionError, match="cannot use --bleu_tokenizer=moses"):
        Quality(OutputForm(), "moses")


@pytest.mark.parametrize(
    "option, reference",
    [("bpe", "a bl@@ ack cat"), ("spm", "▁a ▁bl ack ▁cat"), ("spm", "a black cat")],
)
def test_a_segmented_reference_is_joined(option, reference):
    for known in (option, None):
        assert scored(["a black cat"], [reference], OutputForm(subword_option=known)).identical == 1


def test_text_of_different_forms_is_noted():
    assert "--raw_text" in scored(["a cat ."], ["A cat."]).mismatch()
    assert "ordinary text" in scored(["A cat."], ["a cat ."]).mismatch()
    assert not scored(["a cat .", "a dog"], ["a cat .", "a dog ."]).mismatch()


@pytest.mark.parametrize(
    "text, tokens, ordinary",
    [
        ("a black cat .", "a bl@@ ack cat .", False),
        ("a Tom .", "a <unk> .", False),
        ("A cat.", "A cat .", True),
        ("A cat", "a cat", True),
        ("A cat.", "▁A ▁cat .", True),
    ],
)
def test_a_servers_output_shows_its_form(text, tokens, ordinary):
    translation = Translation([Beam(text, tokens.split(), 0.0, 0.0)])
    assert OutputForm.shown_by([translation]).ordinary == ordinary

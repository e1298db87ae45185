"""The recipe's rules, applied in Python, against Moses and against RE2."""

import gzip
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacremoses import MosesDetokenizer, MosesPunctNormalizer, MosesTokenizer

from nmt_export.errors import OptionError
from nmt_export.text import casing
from nmt_export.text.flags import TextFlags
from nmt_export.text.inference import infer_recipe
from nmt_export.text.recipe import Recipe, Rule, all_rewritten
from nmt_export.text.subwords import BpeCodes
from nmt_export.text.vocabularies import Text

from support import evaluate, lines, shared, tf

LANGUAGES = ("en", "de", "fr", "cs")
LOWER = "the a dog &apos;s &quot; . , mr. paris"
CASED = "the The a A dog Dog &apos;s &quot; . , “"
MOSES = {"tokenized": "both", "escaped": "both", "src_case": "mixed", "tgt_case": "mixed"}

WORDS = """
    The dog Élan žena über Straße Москва мир Αθήνα λόγος שלום سلام हिन्दी I A x Dr. Mr. No. Art. Nr.
    etc. např. z.B. U.S. p.m. e.g. end. Ph.D. 5 42. 3.50 1,000 1,5 $3.50 5€ 50% 10:30 1990's -7 1/2
    it's don't dogs' l'eau qu'il rock'n'roll O'Neil 'so' "so" "so," (so) [so] <b> {so} „so“ «so»
    it’s well-known a-b-c - -- – — & | ... so... … ? ! ?! ; : , . a,b #tag @me me@example.com
    snake_case http://example.com/a?b=1&c=2 www.example.org © 😀 ½ ²
"""
FRAGMENTS = WORDS.split()
generated = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=12).map(" ".join)


def recipe_for(source=LOWER, target=LOWER, suffixes=("en", "de"), option="", codes=None, **flags):
    vocabularies = [["<unk>", "<s>", "</s>", *words.split()] for words in (source, target)]
    text = Text(*vocabularies, "<s>", "</s>", option, "@@", False, 50)
    return infer_recipe(text, codes, suffixes, TextFlags(**flags))


def rewritten(text, steps):
    return all_rewritten([text], steps)[0]


def tokens(preparation, line):
    return rewritten(line, [*preparation.tokenize, *preparation.case]).split()


def corpus_recipe(language):
    """Inferred from the vocabulary that a trainer would make of the dev set."""
    words = Counter(" ".join(lines(shared(f"corpora/multi30k/dev.{language}"))).split())
    vocabulary = " ".join(word for word, _ in words.most_common())
    return recipe_for(vocabulary, vocabulary, (language, language), escaped="both")


@pytest.mark.parametrize("language", LANGUAGES)
def test_tokens_equal_the_perl_scripts(language):
    source = corpus_recipe(language).source
    raw, right = (lines(shared(f"corpora/multi30k/{n}.{language}")) for n in ("raw.dev", "dev"))
    same = sum(tokens(source, line) == answer.split() for line, answer in zip(raw, right))
    assert same >= 0.999 * len(raw)


@pytest.mark.parametrize("language", LANGUAGES)
def test_detokenizing_agrees_with_sacremoses_or_gives_the_raw_text(language):
    steps = recipe_for(suffixes=(language, language), **MOSES).detokenize
    moses = MosesDetokenizer(language)
    raw, given = (lines(shared(f"corpora/multi30k/{n}.{language}")) for n in ("raw.dev", "dev"))
    good = sum(
        rewritten(line, steps) in (moses.detokenize(line.split()), written.lower().strip())
        for line, written in zip(given, raw)
    )
    assert good >= 0.995 * len(raw)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("hyphens", [False, True])
def test_generated_cased_text_is_tokenized_as_by_sacremoses(language, hyphens):
    split_hyphens = "both" if hyphens else "neither"
    flags = {**MOSES, "normalized": "neither", "split_hyphens": split_hyphens}
    source, moses = recipe_for("", "", (language, "de"), **flags).source, MosesTokenizer(language)

    @given(generated)
    def check(line):
        assert tokens(source, line) == moses.tokenize(line, aggressive_dash_splits=hyphens)

    check()


@pytest.mark.parametrize("language", LANGUAGES)
def test_punctuation_is_normalized_as_by_sacremoses(language):
    source = recipe_for("", "", (language, "de"), normalized="both", **MOSES).source
    line = "He said „so“, “so,” «so» – or—it’s `so´ … \"end.\" 1\xa0000 and ''this'' (x) 5 % too"
    normalized = MosesPunctNormalizer(language).normalize(line)
    assert tokens(source, line) == MosesTokenizer(language).tokenize(normalized)


@pytest.mark.parametrize(
    ("language", "line"),
    [
        ("en", """He says 'no', and "it's the dogs' bowl" (at 10:30) costs $3.50, or .5%..."""),
        ("en", "See http://example.com/a_b or write to me@example.com & [now]!"),
        ("en", "“Yes,” she said."),
        ("de", "„Wie geht's?“, fragt er für 5 € am 3. Mai, »leise«."),
        ("fr", "« L'eau » qu'il boit : c'est 50 % !"),
        ("es", "¿Qué? ¡Sí!"),
    ],
)
def test_detokenizing_gives_ordinary_text_back(language, line):
    recipe = recipe_for("", "", (language, language), normalized="neither", **MOSES)
    assert rewritten(" ".join(tokens(recipe.target, line)), recipe.detokenize) == line


def test_every_rule_means_the_same_to_re2():
    recipes = [
        recipe_for(split_hyphens="both"),
        recipe_for("l' eau", "你 好 。", ("fr", "zh"), src_case="truecase"),
        recipe_for("你 好 。", LOWER, ("zh", "en")),
    ]
    groups = [
        steps
        for recipe in recipes
        for part in (recipe, recipe.source, recipe.target, recipe.splitting)
        for steps in vars(part).values()
        if isinstance(steps, tuple)
    ]
    # After a recipe's first steps no line break is left, and there may be marks.
    rules = list({step: None for steps in groups for step in steps if isinstance(step, Rule)})
    pieces = [*FRAGMENTS, *" " * 40, *"\x1e\x1f\0\t\xa0。」你好'\"", "&quot;", "&amp;", "@-@"]
    rows = []
    settings(max_examples=200)(
        given(st.lists(st.sampled_from(pieces), max_size=20).map("".join))(lambda r: rows.append(r))
    )()

    def by_re2():
        fed = tf.constant([row.encode() for row in rows])
        return [tf.strings.regex_replace(fed, rule.pattern, rule.replacement) for rule in rules]

    for rule, found in zip(rules, evaluate(by_re2)):
        assert [row.decode() for row in found] == list(rule.on_each(rows)), rule


def test_a_recipe_survives_json():
    recipe = recipe_for(target="der Hund ein")
    assert Recipe.from_json(recipe.to_json()) == recipe


@pytest.mark.parametrize(
    ("vocabulary", "expected"),
    [
        (LOWER, "the dog &apos;s &quot; well-known &quot; paris , mr. ßx ."),
        (CASED, "The dog ’ s “ well-known ” Paris , Mr. ẞx ."),
        ("the a dog Paris 's \" @-@", 'the dog \'s " well @-@ known " Paris , Mr. ẞx .'),
        ("The the dog, dog. Paris!", "The dog’s “well-known” Paris, Mr. ẞx."),
    ],
)
def test_the_vocabulary_shows_the_steps(vocabulary, expected):
    source = recipe_for(vocabulary).source
    assert tokens(source, "The dog’s “well-known” Paris, Mr. ẞx.") == expected.split()


def test_flags_override_each_guess():
    flags = {"normalized": "target", "escaped": "neither", "split_hyphens": "source"}
    recipe = recipe_for(src_case="mixed", **flags)
    assert " ".join(tokens(recipe.source, 'A-b “c” "d"')) == 'A @-@ b “ c ” " d "'
    assert tokens(recipe.target, "A-b “c”") == ["a-b", '"', "c", '"']
    assert recipe_for(tokenized="neither", src_case="mixed", tgt_case="mixed").description == ""


def test_languages_come_from_suffixes_or_flags():
    assert recipe_for(suffixes=("eng", "zh-CN")).tgt_lang == "zh"
    assert recipe_for(suffixes=("from", "to")).tgt_lang == ""
    french = recipe_for("a", suffixes=("from", "to"), src_lang="fr")
    assert tokens(french.source, "L'eau") == ["l'", "eau"]
    with pytest.raises(OptionError, match="--tgt_lang is 'Klingon'"):
        recipe_for(tgt_lang="Klingon")


def test_a_sentencepiece_model_needs_no_steps():
    recipe = recipe_for("▁the ▁a s", "▁der ▁ein", option="spm", codes=object())
    assert (recipe.description, recipe.fault, bool(recipe.source)) == ("", "", False)


@pytest.mark.parametrize(
    ("vocabulary", "language", "option", "cause"),
    [
        ("的 我们 中国 。", "zh", "", "such as 我们"),
        ("的 我们 中国 。", "from", "", "such as 我们"),
        ("tôi học_sinh .", "vi", "", "such as học_sinh"),
        ("do n't .", "en", "", "Penn Treebank"),
        ("the d@@ og", "en", "bpe", "--bpe_codes"),
        ("▁the ▁d og", "en", "spm", "--spm_model"),
    ],
)
def test_a_tokenization_that_cannot_be_made_is_named(vocabulary, language, option, cause):
    assert cause in recipe_for(vocabulary, suffixes=(language, "de"), option=option).fault


def test_what_can_be_made_has_no_fault():
    assert not recipe_for("the d@@ og", option="bpe", codes=BpeCodes([], False)).fault
    assert not recipe_for("do n't .", tokenized="both").fault
    by_character = recipe_for("的 我 们 。", "我们 好", ("zh", "zh"))
    assert not by_character.fault
    assert tokens(by_character.source, "我们的GPU。") == ["我", "们", "的", "GPU", "。"]
    assert rewritten("我们 好 ， 好 。", by_character.detokenize) == "我们好，好。"


def test_words_get_their_usual_case_inside_sentences(tmp_path):
    text = "Der Hund und der Hund. Und ein iPhone, ein hund.\r\nEin (T-Shirt) und Ungewusstes"
    (tmp_path / "de.gz").write_bytes(gzip.compress(text.encode()))
    recipe = recipe_for(target="der hund und ein iphone t-shirt .", recase_from=tmp_path / "de.gz")
    found = rewritten("( der hund und ein t-shirt ) . iphone . ungewusstes", recipe.detokenize)
    assert found == "(Der Hund und ein T-Shirt). iPhone. Ungewusstes"
    assert "usual case of 3 words" in recipe.description
    assert "--recase_from" in recipe_for().description and "--recase" not in recipe.description


def test_counting_for_case_forgets_rare_words_to_bound_its_memory(monkeypatch):
    monkeypatch.setattr(casing, "MOST_COUNTED", 100)
    table = casing.usual_case((f"a Hund Rare{n}" for n in range(5000)), (), None)
    assert table.words["hund"] == "Hund"
    assert len(table.words) <= 100


@pytest.mark.parametrize(
    ("target", "content", "cause"),
    [
        (CASED, b"a Dog", "this one has capitals"),
        (LOWER, b"a dog", "none of the model's words"),
        (LOWER, b"a D\xf6g", "line 1 is not UTF-8"),
        (LOWER, None, "cannot read --recase_from"),
    ],
)
def test_a_file_that_cannot_give_case_is_refused(tmp_path, target, content, cause):
    if content:
        (tmp_path / "text").write_bytes(content)
    with pytest.raises(OptionError, match=cause):
        recipe_for(target=target, recase_from=tmp_path / "text")

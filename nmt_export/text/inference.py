"""Work out a model's recipe from its vocabularies and the flags that override them."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass
from typing import Sequence

from ..errors import OptionError
from . import casing
from .conventions import Conventions, Evidence
from .detokenizing import detokenizing_rules, unescaping_rules
from .files import read_lines
from .flags import BOTH, LOWER, MIXED, SOURCE, TARGET, TRUECASE, TextFlags
from .languages import language_of
from .patterns import DROP_KEEP
from .recipe import Preparation, Recipe, Rule, Steps, Table
from .sentence_ends import splitting
from .side import TextSide
from .subwords import Subwords
from .tokenizing import hiding_rules, tokenizing_rules
from .vocabularies import Text

_STEP_NAMES = {
    "normalized": "punctuation normalizing",
    "tokenized": "Moses tokenization",
    "split_hyphens": "@-@ hyphens",
    "escaped": "&apos; escapes",
}
_CASE_NAMES = {LOWER: "lower-casing", TRUECASE: "truecasing"}
_SPECIAL_TOKENS = 3


@dataclass(frozen=True)
class _Side:
    evidence: Evidence
    conventions: Conventions
    preparation: Preparation


def text_side(
    text: Text, subwords: Subwords | None, suffixes: Sequence[str], flags: TextFlags
) -> TextSide:
    return TextSide.of(text, subwords, infer_recipe(text, subwords, suffixes, flags))


def infer_recipe(
    text: Text, subwords: Subwords | None, suffixes: Sequence[str], flags: TextFlags
) -> Recipe:
    """`suffixes` are those of the source and target files, and `subwords` what is embedded."""
    src_lang = language_of(suffixes[0], flags.src_lang, "src_lang")
    tgt_lang = language_of(suffixes[1], flags.tgt_lang, "tgt_lang")
    source = _side(text, SOURCE, src_lang, flags)
    target = _side(text, TARGET, tgt_lang, flags)
    recasing = _recasing(flags.recase_from, text, target) if flags.recase_from else None
    return Recipe(
        source=source.preparation,
        target=target.preparation,
        splitting=splitting(src_lang, separator="" if _abuts(target) else " "),
        detokenize=_way_back(source, target, recasing),
        hide_tokenized=tuple(hiding_rules(source.conventions)),
        src_lang=src_lang,
        tgt_lang=tgt_lang,
        description=_describe(source.conventions, target.conventions, recasing),
        fault=_fault(text, subwords, source.evidence, flags),
    )


def preparation(side: Conventions, words: Sequence[str]) -> Preparation:
    tokenize = tuple(tokenizing_rules(side, set(words)))
    if side.case == LOWER:
        return Preparation(tokenize, casing.lowering_steps())
    return Preparation(tokenize, casing.truecasing_steps(words) if side.case == TRUECASE else ())


def _side(text: Text, name: str, language: str, flags: TextFlags) -> _Side:
    vocabulary = text.source_vocabulary if name == SOURCE else text.target_vocabulary
    joint = list(text.source_vocabulary) == list(text.target_vocabulary)
    evidence = Evidence(vocabulary[_SPECIAL_TOKENS:], text.bpe_delimiter, language, joint)
    conventions = evidence.conventions()
    if text.subword_option == "spm":  # which is trained on ordinary text, unless flags say not
        conventions = Conventions(language, apostrophes=conventions.apostrophes)
    given = {
        step: getattr(flags, step) in (name, BOTH) for step in _STEP_NAMES if getattr(flags, step)
    }
    if given.get("tokenized") is False:  # the other guesses rest on that one
        given = {**dict.fromkeys(_STEP_NAMES, False), "split_ideographs": False, **given}
    case = (flags.src_case if name == SOURCE else flags.tgt_case) or conventions.case
    conventions = dataclasses.replace(conventions, case=case, **given)  # type: ignore[arg-type]
    return _Side(evidence, conventions, preparation(conventions, evidence.words))


def _abuts(target: _Side) -> bool:
    """Whether its sentences follow each other without a space. Thai ones have one."""
    return target.evidence.is_unspaced() and target.conventions.language not in ("th", "lo")


def _way_back(source: _Side, target: _Side, recasing: Table | None) -> Steps:
    """A copied word ends in KEEP, so that no table changes it, and has the source's escapes."""
    side = target.conventions
    steps: list[Rule | Table] = [recasing] if recasing else []
    steps.append(DROP_KEEP)
    if side.case != MIXED:
        steps += casing.capitalizing_steps(side.language)
    if side.escaped or source.conventions.escaped:
        steps += unescaping_rules()
    has_added_spaces = target.evidence.is_unspaced() and side.tokenized
    return (*steps, *detokenizing_rules(side, has_added_spaces))


def _recasing(path: str, text: Text, target: _Side) -> Table:
    if target.conventions.case != LOWER:
        raise OptionError(
            "--recase_from is for a model that writes only small letters, and this one has "
            "capitals. Leave it out, or pass --tgt_case=lower."
        )
    vocabulary = None if text.subword_option else set(text.target_vocabulary)
    try:
        lines = read_lines(os.path.expanduser(path))
        table = casing.usual_case(lines, target.preparation.tokenize, vocabulary)
    except OSError as error:
        raise OptionError(
            f"cannot read --recase_from {path}: {error.strerror}. Name a file of target text."
        ) from error
    if not table.words:
        raise OptionError(
            f"--recase_from {path} gives none of the model's words a capital. Name a file of "
            "ordinary text in the target language, not the lower-cased training text."
        )
    return table


def _fault(text: Text, subwords: Subwords | None, source: Evidence, flags: TextFlags) -> str:
    if subwords is None and source.has_pieces():
        flag = "--spm_model" if text.subword_option == "spm" else "--bpe_codes"
        return (
            "the model reads subword pieces, and the export cannot cut them. If they came from "
            f"sentencepiece or subword-nmt, export with {flag}."
        )
    is_guessed = flags.tokenized is None and text.subword_option != "spm"
    sign = source.foreign_tokenizer() if is_guessed else ""
    if sign:
        return (
            f"the source vocabulary has {sign}, which an export cannot make. Tokenize the text as "
            "in training, or export with --tokenized if that guess is wrong."
        )
    return ""


def _describe(source: Conventions, target: Conventions, recasing: Table | None) -> str:
    steps_in, steps_out = _step_names(source), _step_names(target)
    if recasing:
        steps_out.append(f"with the usual case of {len(recasing.words):,} words")
    elif target.case == LOWER:
        steps_out.append("which --recase_from would undo")
    if not steps_in and not steps_out:
        return ""
    sides = (("source", source, steps_in), ("target", target, steps_out))
    return "; ".join(
        f"{name} ({side.language or 'language unknown'}): {', '.join(steps) or 'as written'}"
        for name, side, steps in sides
    )


def _step_names(side: Conventions) -> list[str]:
    names = [name for step, name in _STEP_NAMES.items() if getattr(side, step)]
    if side.split_ideographs:
        names.append("a token for each ideograph")
    if side.case in _CASE_NAMES:
        names.append(_CASE_NAMES[side.case])
    return names

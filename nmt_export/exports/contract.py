"""The names that an export promises to its clients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

INPUT = "seq_input"
TARGET_TEXT = "seq_target"
OPTIONS = "options"
TARGET_TOKENS = "target_tokens"
EXAMPLES = "inputs"  # of `classify`: serialized tf.Examples

DEFAULT_MODEL_NAME = "nmt"
DEFAULT_SIGNATURE = "serving_default"
GUIDED, GUIDED_DETAILED = "guided", "guided_detailed"
SCORING = ("score", "score_tokens")
DETAILED = ("detailed", GUIDED_DETAILED)
PREDICT = "tensorflow/serving/predict"
CLASSIFY = "tensorflow/serving/classify"
MAIN_OP_COLLECTION = "saved_model_main_op"

SOURCE_NODE = "src_placeholder"
TABLES_NODE = "init_all_tables"  # a frozen graph runs this once
DETAILED_SOURCE_NODE = "detailed_input"
BEAMS_NODE = "decoder_output_bm"

# These two can be asked of any signature, though none lists them.
TOKEN_COUNTS = "source_token_counts"  # [2]: unknown tokens and all tokens of a request
STEPS = "output_steps"  # [batch]: how much of the time axis each row uses

BEST_ONLY_NODE = "best_only"  # fed True when all beams but the first will be ignored
OPTIONS_NODE = "row_options"
OPTION_SCOPE = "options"

# Outside the scoring signatures, these outputs have the beam as their second axis.
BEAM_OUTPUTS = frozenset(
    (
        "beams",
        "classes",
        "scores",
        "log_probs",
        "tokens",
        "lengths",
        "finished",
        "token_log_probs",
        "attention",
    )
)

# A row's status is the first of these that applies.
BAD_OPTIONS = "bad_options"
TOO_LONG = "too_long"
UNTOKENIZED = "untokenized"
UNKNOWN_PHRASE = "unknown_phrase"  # the vocabulary cannot spell one of the row's phrases
UNMET = "unmet"  # no beam holds the prefix and every required phrase
CLIPPED = "clipped"
UNFINISHED = "unfinished"
OK = "ok"

ONE_FOR_EACH = {
    **dict.fromkeys(SCORING, "scoring needs one translation for each sentence"),
    **dict.fromkeys((GUIDED, GUIDED_DETAILED), "options needs one string for each sentence"),
}

_TRANSLATION = ("seq_output", "beams", "scores", "log_probs", "tokens", "lengths", "status")
_DETAILS = ("finished", "token_log_probs", "source_tokens", "source_known", "source_lengths")
_SCORE = ("log_probs", "token_log_probs", "tokens", "lengths", "status")


@dataclass(frozen=True)
class SignatureKeys:
    inputs: Sequence[str]
    outputs: Sequence[str]


def signatures(has_attention: bool, is_fork: bool = False) -> dict[str, SignatureKeys]:
    """Those of a new export. A fork's own search gives no details, and cannot be steered."""
    detailed = [*_TRANSLATION, *_DETAILS, *(["attention"] if has_attention else [])]
    keys = {
        DEFAULT_SIGNATURE: ([INPUT], _TRANSLATION),
        "best": ([INPUT], ["seq_output"]),
        "classify": ([EXAMPLES], ["classes", "scores"]),
    }
    if not is_fork:
        keys["detailed"] = [INPUT], detailed
        keys[GUIDED] = [INPUT, OPTIONS], _TRANSLATION
        keys[GUIDED_DETAILED] = [INPUT, OPTIONS], detailed
        keys["score"] = [INPUT, TARGET_TEXT], _SCORE
        keys["score_tokens"] = [INPUT, TARGET_TOKENS], _SCORE
    return {name: SignatureKeys(sorted(ins), sorted(outs)) for name, (ins, outs) in keys.items()}

"""The names that an export promises to its clients."""

INPUT = "seq_input"
TARGET_TEXT = "seq_target"
TARGET_TOKENS = "target_tokens"

DEFAULT_MODEL_NAME = "nmt"
DEFAULT_SIGNATURE = "serving_default"
PREDICT = "tensorflow/serving/predict"
CLASSIFY = "tensorflow/serving/classify"
MAIN_OP_COLLECTION = "saved_model_main_op"

SOURCE_NODE = "src_placeholder"
BEAMS_NODE = "decoder_output_bm"
TOKEN_COUNTS_NODE = "source_token_counts"  # [2]: unknown tokens and all tokens of a request
STEPS_NODE = "output_steps"  # [batch]: how much of the time axis each row uses
BEST_ONLY_NODE = "best_only"  # fed True when all beams but the first will be ignored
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

OK, UNFINISHED, CLIPPED, TOO_LONG = "ok", "unfinished", "clipped", "too_long"

"""How much a row may hold."""

MAX_ROW_BYTES = 64 * 1024
MAX_ROW_TOKENS = 1024
MAX_TARGET_TOKENS = 2 * MAX_ROW_TOKENS  # to score: the longest beam of the longest source

MAX_PHRASES = 32  # of a row: its prefix, and those required and banned
MAX_PHRASE_BYTES = 128  # of a required or banned phrase
MAX_PREFIX_BYTES = 1024

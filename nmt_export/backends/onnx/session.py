"""model.onnx in ONNX Runtime, as a search that the text pipeline can call."""

from __future__ import annotations

import functools
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import EngineError
from ...exports.repository import ONNX_FILE, ONNX_PACKED_FILE, ONNX_WEIGHTS_FILE
from ...options import NO_HYPOTHESIS
from ...search.hypotheses import Hypotheses
from ...search.request import SEARCH_OPTIONS
from ...text.vocabularies import UNKNOWN_ID
from .text_ops import EagerText

try:
    import onnxruntime
except ImportError as error:
    raise EngineError(
        f"ONNX Runtime cannot be imported ({error}). On a current Python, in the project's "
        "folder: pip install '.[onnx]'"
    ) from error

FEWEST_SLOTS, SLOTS_PER_THREAD = 20, 160  # sentences × beam, of one share
_OUTPUTS = (
    *("ids", "lengths", "finished", "scores", "log_probs", "token_log_probs"),
    *("attended", "attention", "unknown_phrase", "unmet"),
)
_OPS = EagerText()


def _fastest_graph(version_dir: Path) -> Path:
    """ONNX Runtime refuses the packed one if the weights are a link, and 0.2.0 wrote none."""
    packed, weights = version_dir / ONNX_PACKED_FILE, version_dir / ONNX_WEIGHTS_FILE
    is_link = weights.is_symlink() or weights.stat().st_nlink > 1
    return packed if packed.exists() and not is_link else version_dir / ONNX_FILE


def open_session(version_dir: Path, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors are raised, and need not be printed as well
    # The graph is written as it should run, and a pattern would be kept for every new shape.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    # Between calls, idle threads leave the cores to others.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(
        str(_fastest_graph(version_dir)), options, ["CPUExecutionProvider"]
    )


class SessionSearch:
    def __init__(self, version_dir: Path, threads: int, short_products: bool) -> None:
        """With `short_products`, as in int8, threads share out sentences, not each product."""
        self._version_dir, self._threads = version_dir, threads
        self._most_hands = threads if short_products else 1
        self._all_threads = open_session(version_dir, threads)
        self._one_thread: Any = None
        self._pool, self._opening = ThreadPoolExecutor(max(1, threads - 1)), threading.Lock()

    def __call__(self, request: Any) -> Hypotheses:
        """`request` is a `Request` of NumPy arrays."""
        beams = 1 if request.scoring else int(request.beams)
        shares = self._shares(request.source.lengths, beams)
        if len(shares) == 1 or self._most_hands == 1:
            parts = [_search(self._all_threads, request, rows) for rows in shares]
        else:
            parts = self._side_by_side(request, shares)
        return _joined(request, beams, shares, parts)

    def _side_by_side(self, request: Any, shares: list[np.ndarray]) -> list[dict[str, np.ndarray]]:
        """The caller takes each share that the pool has not begun, so no other call holds it up."""
        search = functools.partial(_search, self._one_thread_session(), request)
        futures = [self._pool.submit(search, rows) for rows in shares]
        try:
            own = [search(rows) if future.cancel() else {} for future, rows in zip(futures, shares)]
            return [part or future.result() for part, future in zip(own, futures)]
        finally:
            for future in futures:  # after an error or Ctrl-C
                future.cancel()

    def _shares(self, lengths: np.ndarray, beams: int) -> list[np.ndarray]:
        """Rounds of rows of similar length, the longest first, each dealt out among the threads."""
        slots = len(lengths) * beams
        if slots < 2 * FEWEST_SLOTS:
            return [np.arange(len(lengths))]
        hands = min(self._most_hands, slots // FEWEST_SLOTS, len(lengths))
        count = min(math.ceil(slots / (SLOTS_PER_THREAD * self._threads)), len(lengths) // hands)
        rounds = np.array_split(np.argsort(-lengths, kind="stable"), count)
        return [rows[hand::hands] for rows in rounds for hand in range(hands)]

    def _one_thread_session(self) -> Any:
        with self._opening:
            self._one_thread = self._one_thread or open_session(self._version_dir, 1)
        return self._one_thread

    def close(self) -> None:
        self._pool.shutdown()
        self._all_threads = self._one_thread = None


def _search(session: Any, request: Any, rows: Any) -> dict[str, np.ndarray]:
    source, options = request.source.take(_OPS, rows), request.options.take(_OPS, rows)
    feeds = {
        "source_ids": source.padded(_OPS, source.longest(_OPS), UNKNOWN_ID),
        "source_lengths": source.lengths,
        "best_only": np.asarray(request.best_only),
        "with_attention": np.asarray(request.with_attention),
        **{name: getattr(options, name) for name in SEARCH_OPTIONS},
    }
    if request.scoring:
        targets = request.targets.take(_OPS, rows)
        feeds["target_ids"] = targets.padded(_OPS, targets.longest(_OPS), UNKNOWN_ID)
        feeds["target_lengths"] = targets.lengths
    phrases = request.phrases
    if len(phrases.lengths) > 1:
        feeds["phrase_pieces"], feeds["phrase_lengths"] = phrases.pieces, phrases.lengths
        feeds["phrase_roles"], feeds["sentence_phrases"] = phrases.roles, phrases.of_sentence[rows]
    try:
        return dict(zip(_OUTPUTS, session.run(_OUTPUTS, feeds)))
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise EngineError(f"ONNX Runtime failed: {str(error)[-300:]}") from error


def _joined(
    request: Any, beams: int, shares: list[np.ndarray], parts: list[dict[str, np.ndarray]]
) -> Hypotheses:
    batch = len(request.source.lengths)
    by_row: list[Any] = [
        *np.full((2, batch, beams), NO_HYPOTHESIS, np.float32),
        *np.zeros((2, batch), bool),
    ]
    scores, log_probs, unknown_phrase, unmet = by_row
    source_columns = max(part["attention"].shape[3] for part in parts)
    flat = []
    for rows, part in zip(shares, parts):
        width = part["scores"].shape[1]
        scores[rows, :width], log_probs[rows, :width] = part["scores"], part["log_probs"]
        unknown_phrase[rows], unmet[rows] = part["unknown_phrase"], part["unmet"]
        steps = part["lengths"] + part["finished"]
        used = row, place, time = np.nonzero(np.arange(part["ids"].shape[2]) < steps[:, :, None])
        attention = np.zeros((len(time), source_columns), np.float32)
        attention[:, : part["attention"].shape[3]] = part["attention"][used]
        details = (part[key][used] for key in ("ids", "token_log_probs", "attended"))
        flat.append((rows[row] * beams + place, time, *details, attention))
    tokens: list[Any] = [np.concatenate(column) for column in zip(*flat)]
    return Hypotheses(*by_row, *tokens)

"""Which of the two GNMT weight layouts a checkpoint has; names and shapes are the same in both.

Until 25 October 2017 the kernels of upper decoder cells ran input, state, attention ("old").
Since then they run input, attention, state ("new").
"""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import ModelError
from .architecture import Architecture
from .hparams import Hparams

_OLD_KEYS = {"bpe_delimiter", "learning_rate_warmup_factor"}
_NEW_KEY = "warmup_scheme"  # arrived on the day that the layout changed


def is_old(arch: Architecture, hparams: Hparams, prefix: Path, flag: str | None) -> bool:
    # The old code ran with LSTM cells only.
    if not (arch.gnmt_decoder and arch.num_decoder_layers > 1 and "lstm" in arch.unit_type):
        return False
    layout = flag or _from_graph(Path(f"{prefix}.meta")) or _from_keys(hparams)
    if layout is None:
        raise ModelError(
            "nothing tells which GNMT weight layout this checkpoint has, and the wrong one "
            "translates badly. Put its .meta file beside it, or pass --gnmt_layout=old if it was "
            "trained with the tf-1.2 or tf-1.4 branch or before 25 October 2017, "
            "else --gnmt_layout=new."
        )
    return layout == "old"


def _from_keys(hparams: Hparams) -> str | None:
    """Newer code adds its keys to an old file, so keys of both kinds prove nothing."""
    old, new = bool(_OLD_KEYS & hparams.keys()), _NEW_KEY in hparams
    if old == new:
        return None
    return "old" if old else "new"


def _from_graph(meta_file: Path) -> str | None:
    """Both layouts join attention to something in `cell_1/concat`; see where that goes next."""
    from ..backends.tensorflow.compat import DecodeError, tf

    try:
        nodes = tf.MetaGraphDef.FromString(meta_file.read_bytes()).graph_def.node
    except (OSError, DecodeError):
        return None
    joined = re.compile(r".*decoder/while/.*multi_rnn_cell/cell_1/concat")
    uses = {
        (node.op, position)
        for node in nodes
        for position, name in enumerate(node.input)
        if joined.fullmatch(name)
    }
    if not uses:
        return None
    # A cell joins (input, state): second place means that attention came with the state.
    return "old" if ("ConcatV2", 1) in uses else "new"

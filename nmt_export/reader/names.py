"""What a checkpoint's variable names mean, where a fork's differ but its model does not."""

from __future__ import annotations

import re
from typing import Collection, Container, Mapping, Tuple

from ..errors import ModelError

Shape = Tuple[int, ...]
Shapes = Mapping[str, Shape]

ENCODER = "dynamic_seq2seq/encoder"
DECODER = "dynamic_seq2seq/decoder"
GNMT_ATTENTION = f"{DECODER}/multi_rnn_cell/cell_0_attention/attention"

_OPTIMIZER_SLOT = re.compile(r"(.*)/(?:Adam|Adagrad|Adadelta|Momentum|RMSProp)(?:_\d)?")
_COUNTER = re.compile(
    r"Variable|(.*/)?(global_step|beta[12]_power|(current_)?loss_scale|loss_scale_normal_steps"
    r"|good_steps)(_\d+)?"
)
_UNNAMED = re.compile(r"(.*/)?Variable(_\d+)?")
# These cells have BasicLSTMCell's gates. Peepholes and projections are variables of their own.
_OTHER_LSTM = re.compile(r"/lstm(_block|_fused)?_cell/")
_NVIDIA_ATTENTION = re.compile(rf"{DECODER}/(attention_[vgb])")
_NVIDIA_ENCODER = re.compile(rf"{ENCODER}/lstm_cell(?:_(\d+))?/(kernel|bias)")


def is_training_state(name: str, shapes: Shapes, integers: Container[str] = ()) -> bool:
    """An unnamed scalar is a counter only if it is among the `integers`, which are not learned."""
    slot = _OPTIMIZER_SLOT.fullmatch(name)
    if slot:
        return slot.group(1) in shapes
    is_counter = _COUNTER.fullmatch(name) or (_UNNAMED.fullmatch(name) and name in integers)
    return bool(is_counter) and shapes[name] == ()


def refuse_other_kinds(names: Collection[str]) -> None:
    if "_CHECKPOINTABLE_OBJECT_GRAPH" in names:
        raise ModelError(
            "this is an object-based checkpoint, as Keras and tf.train.Checkpoint write. "
            "tensorflow/nmt and its forks write named variables, and no flag can read this kind. "
            "Save the model with tf.saved_model.save in the code that trained it."
        )
    cudnn = sorted(name for name in names if re.search("cudnn_(lstm|gru|rnn)", name))
    if cudnn:
        raise ModelError(
            f"the model has cuDNN cells ({cudnn[0]}), which run only on a GPU and are not "
            "supported. In NVIDIA's GNMT, train without --use_cudnn_lstm."
        )


def by_stock_name(stored: Collection[str]) -> dict[str, str]:
    """Each weight's stored name, by the name that tensorflow/nmt would give it."""
    scope = _outer_scope(stored)
    names = [name[len(scope) :] for name in stored]
    if any(map(_NVIDIA_ATTENTION.fullmatch, names)):
        names = _from_nvidia(names)
    names = [_OTHER_LSTM.sub("/basic_lstm_cell/", name) for name in names]
    if len(set(names)) < len(names):  # two variables in one place: both must be seen
        names = list(stored)
    return dict(zip(names, stored))


def _outer_scope(names: Collection[str]) -> str:
    scopes = {name[: name.index(DECODER)] for name in names if DECODER in name}
    scope = scopes.pop() if len(scopes) == 1 else ""
    return scope if all(name.startswith(scope) for name in names) else ""


def _from_nvidia(names: list[str]) -> list[str]:
    """Its fused encoder cells are numbered as they are made: forward, backward, then upwards."""
    upper = sum(bool(_NVIDIA_ENCODER.fullmatch(name)) for name in names) // 2 - 2

    def in_encoder(match: re.Match[str]) -> str:
        number = int(match.group(1) or 0)
        if number < 2:
            scope = "bidirectional_rnn/" + ("fw", "bw")[number]
        else:
            scope = f"rnn/multi_rnn_cell/cell_{number - 2}" if upper > 1 else "rnn"
        return f"{ENCODER}/{scope}/basic_lstm_cell/{match.group(2)}"

    in_attention = rf"{GNMT_ATTENTION}/bahdanau_attention/\1"
    return [_NVIDIA_ATTENTION.sub(in_attention, _NVIDIA_ENCODER.sub(in_encoder, n)) for n in names]

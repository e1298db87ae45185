"""A model whose answers can be worked out by hand.

The next token depends only on the last one:

    <s>   -> <unk> .5   a .3   b .15   </s> .05
    <unk> -> </s> .6    a .4
    a     -> b .9       </s> .1
    b     -> </s> .8    b .2

After <s> it attends to the source token "b", and after any other token to "a".
"""

import json

import numpy as np

import nmt_export
from nmt_export.reader.variables import DECODER, ENCODER, OUTPUT_BIAS, OUTPUT_KERNEL

from support import write_checkpoint

WORDS = ["<unk>", "<s>", "</s>", "a", "b"]
CHAIN = {
    "<s>": {"<unk>": 0.5, "a": 0.3, "b": 0.15, "</s>": 0.05},
    "<unk>": {"</s>": 0.6, "a": 0.4},
    "a": {"b": 0.9, "</s>": 0.1},
    "b": {"</s>": 0.8, "b": 0.2},
    "</s>": {"</s>": 1.0},
}


def chain_model(folder, form, logit_offset=0.0, words=WORDS, chain=CHAIN, **flags):
    size, eye = len(words), np.eye(len(words))
    attends = np.zeros((size, size))  # [source token, last target token]
    attends[4, 1] = attends[3, 0] = attends[3, 2:] = 50
    arrays = {
        "embeddings/embedding_share": eye,
        f"{DECODER}/memory_layer/kernel": attends,
        f"{DECODER}/attention/attention_layer/kernel": np.zeros((2 * size, size)),
        OUTPUT_KERNEL: np.log([[chain[last].get(word, 1e-12) for word in words] for last in words]),
        OUTPUT_BIAS: np.full(size, logit_offset),
    }
    # With its update gate shut, a GRU outputs the one-hot vector that it was given.
    for scope, rows in ((f"{ENCODER}/rnn", 2 * size), (f"{DECODER}/attention", 3 * size)):
        arrays[f"{scope}/gru_cell/gates/kernel"] = np.zeros((rows, 2 * size))
        arrays[f"{scope}/gru_cell/gates/bias"] = np.full(2 * size, -50)
        arrays[f"{scope}/gru_cell/candidate/kernel"] = 50 * np.eye(rows, size)
        arrays[f"{scope}/gru_cell/candidate/bias"] = np.zeros(size)
    write_checkpoint(
        folder / "translate.ckpt-1", {name: np.float32(a) for name, a in arrays.items()}
    )
    (folder / "vocab.x").write_text("\n".join(words), "utf-8")
    hparams = {
        "unit_type": "gru",
        "num_units": size,
        "num_layers": 1,
        "attention": "luong",
        "output_attention": False,
        "share_vocab": True,
        "src": "x",
        "tgt": "x",
        "tgt_max_len": 5,
    }
    (folder / "hparams").write_text(json.dumps(hparams))
    return nmt_export.load(nmt_export.export(folder, format=form, beam_width=3, **flags))

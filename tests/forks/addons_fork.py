"""A fork ported to TensorFlow 2.15 with tensorflow-addons."""

import tensorflow as tf
from tensorflow_addons import seq2seq

from .common import UNITS, Base

layers = tf.keras.layers


class Model(Base):
    def decode(self, memory, starts, eos):
        hparams, width = self.hparams, self.hparams.beam_width or 1
        memory = layers.RNN(layers.GRUCell(UNITS), return_sequences=True)(memory)
        attention = seq2seq.LuongAttention(
            UNITS, *seq2seq.tile_batch([memory, self.lengths], width)
        )
        cell = seq2seq.AttentionWrapper(layers.LSTMCell(UNITS), attention, UNITS)
        state = cell.get_initial_state(batch_size=tf.size(starts) * width, dtype=tf.float32)
        shared = {
            "output_layer": layers.Dense(hparams.tgt_vocab_size),
            "maximum_iterations": hparams.tgt_max_len_infer,
        }
        if hparams.infer_mode == "beam_search":
            decoder = seq2seq.BeamSearchDecoder(
                cell, width, length_penalty_weight=hparams.length_penalty_weight, **shared
            )
        else:
            decoder = seq2seq.BasicDecoder(cell, seq2seq.GreedyEmbeddingSampler(), **shared)
        return decoder(self.embedding, start_tokens=starts, end_token=eos, initial_state=state)[:2]

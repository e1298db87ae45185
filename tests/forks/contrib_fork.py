"""A fork on TensorFlow 1.15."""

import tensorflow as tf

from .common import UNITS, Base

seq2seq = tf.contrib.seq2seq


class Model(Base):
    def decode(self, memory, starts, eos):
        hparams, width = self.hparams, self.hparams.beam_width or 1
        memory, _ = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.GRUCell(UNITS), memory, self.lengths, dtype=tf.float32
        )
        attention = seq2seq.LuongAttention(
            UNITS, *seq2seq.tile_batch([memory, self.lengths], width)
        )
        cell = seq2seq.AttentionWrapper(tf.nn.rnn_cell.BasicLSTMCell(UNITS), attention, UNITS)
        state, output = (
            cell.zero_state(tf.size(starts) * width, tf.float32),
            tf.layers.Dense(hparams.tgt_vocab_size),
        )
        if hparams.infer_mode == "beam_search":
            decoder = seq2seq.BeamSearchDecoder(
                cell,
                self.embedding,
                starts,
                eos,
                state,
                width,
                output,
                hparams.length_penalty_weight,
            )
        else:
            decoder = seq2seq.BasicDecoder(
                cell, seq2seq.GreedyEmbeddingHelper(self.embedding, starts, eos), state, output
            )
        return seq2seq.dynamic_decode(decoder, maximum_iterations=hparams.tgt_max_len_infer)[:2]

"""Drives a checkout of tensorflow/nmt. Runs under TensorFlow 1.15; trainer.py is the other end.

Reads one JSON request a line and writes one JSON reply a line.
"""

import argparse
import json
import os
import sys
import time

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # the trainer prints a great deal
sys.path.insert(0, sys.argv[1])

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from nmt import inference, model_helper, nmt  # noqa: E402
from nmt.utils import misc_utils  # noqa: E402

decoded = []  # the trainer's model drops the scores that dynamic_decode returns
stock_decode = tf.contrib.seq2seq.dynamic_decode


def recording_decode(*arguments, **keywords):
    decoded[:] = stock_decode(*arguments, **keywords)
    return decoded


tf.contrib.seq2seq.dynamic_decode = recording_decode


def default_hparams(flags):
    parser = argparse.ArgumentParser()
    nmt.add_arguments(parser)
    return nmt.create_hparams(parser.parse_args([f"--{key}={flags[key]}" for key in flags]))


def create(flags, spread):
    """Save a checkpoint of random weights, as the trainer lays them out."""
    hparams = nmt.create_or_load_hparams(flags["out_dir"], default_hparams(flags), None)
    infer = model_helper.create_infer_model(inference.get_model_creator(hparams), hparams)
    random = np.random.RandomState(1)
    with tf.Session(graph=infer.graph, config=misc_utils.get_config_proto()) as session:
        session.run(tf.global_variables_initializer())
        for variable in tf.trainable_variables():
            noise = random.uniform(-spread, spread, variable.shape.as_list())
            is_gain = variable.op.name.endswith(("gamma", "attention_g"))
            variable.load(noise + is_gain, session)
        infer.model.saver.save(session, os.path.join(flags["out_dir"], "translate.ckpt"), 1)


class Decoder:
    def __init__(self, model_dir, options):
        hparams = misc_utils.load_hparams(model_dir)
        for key in ("src_vocab_file", "tgt_vocab_file", "src_embed_file", "tgt_embed_file"):
            if getattr(hparams, key):
                setattr(hparams, key, os.path.join(model_dir, getattr(hparams, key)))
        hparams.infer_mode = "beam_search" if options["beam_width"] else "greedy"
        for key, value in options.items():
            setattr(hparams, key, value)
        self.hparams = hparams
        self.infer = model_helper.create_infer_model(inference.get_model_creator(hparams), hparams)
        self.outputs, self.state, _ = decoded
        checkpoint = tf.train.latest_checkpoint(model_dir)
        self.session, self.model = inference.start_sess_and_load_model(self.infer, checkpoint)

    def start(self, sentences, batch):
        feeds = {self.infer.src_placeholder: sentences, self.infer.batch_size_placeholder: batch}
        self.session.run(self.infer.iterator.initializer, feeds)

    def decode(self, sentences, batch):
        """Only the trainer's decoder is timed, not the cutting and joining of its output."""
        began = time.perf_counter()
        self.start(sentences, batch)
        batches = [self.model.decode(self.session)[0] for _ in range(0, len(sentences), batch)]
        seconds = time.perf_counter() - began
        beams = []
        for words in batches:
            by_sentence = words.transpose(1, 0, 2) if words.ndim == 3 else words[:, None]
            beams += [[self.cut(beam) for beam in row] for row in by_sentence.tolist()]
        return {"seconds": seconds, "beams": beams}

    def cut(self, beam):
        tokens = [token.decode() for token in beam] + [self.hparams.eos]
        return " ".join(tokens[: tokens.index(self.hparams.eos)])

    def steps(self, sentence):
        """After each step of a beam search, its beams and their scores."""
        self.start([sentence], 1)
        record = self.session.run(self.outputs.beam_search_decoder_output)
        width, steps = self.hparams.beam_width, []
        with open(self.hparams.tgt_vocab_file, "rb") as file:
            words = file.read().split(b"\n")
        beams = [[]] * width
        for scores, ids, parents in zip(*(part.reshape(-1, width).tolist() for part in record)):
            beams = [beams[parent] + [words[word]] for parent, word in zip(parents, ids)]
            steps.append(list(zip(map(self.cut, beams), scores)))
        return steps

    def details(self, sentences):
        """Scores of a beam search, or alignments of greedy decoding, a sentence at a time."""
        with self.infer.graph.as_default():
            if self.hparams.beam_width:
                scores = self.outputs.beam_search_decoder_output.scores
                last = scores[-1, 0] if self.hparams.time_major else scores[0, -1]
                fetches = {"scores": last, "log_probs": self.state.log_probs[0]}
            else:
                state = self.state if hasattr(self.state, "alignment_history") else self.state[0]
                fetches = {"attention": state.alignment_history.stack()[:, 0]}
        self.start(sentences, 1)
        rows = [self.session.run(fetches) for _ in sentences]
        return [{key: value.tolist() for key, value in row.items()} for row in rows]


def main():
    decoder = None
    for line in sys.stdin:
        command, arguments = json.loads(line)
        reply = None
        try:
            if command == "create":
                create(**arguments)
            elif command == "load":
                if decoder:
                    decoder.session.close()
                decoder = Decoder(**arguments)
            else:
                reply = getattr(decoder, command)(**arguments)
        except (ValueError, TypeError, AttributeError, AssertionError) as error:
            reply = {"refused": str(error)}
        print(json.dumps(reply), file=replies, flush=True)


main()

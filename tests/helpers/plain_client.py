"""Calls an export with nothing but tensorflow. Sentences come as JSON on standard input."""

import json
import sys

import tensorflow as tf


def plain(array):
    return json.loads(json.dumps(array.tolist(), default=bytes.decode))


sentences, answers = json.load(sys.stdin), {}
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signature = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def[
        "serving_default"
    ]
    feeds = {"src_placeholder:0": sentences}
    answers["by_name"] = plain(session.run("decoder_output_bm:0", feeds))
    outputs = session.run({key: info.name for key, info in signature.outputs.items()}, feeds)
    answers["session"] = {key: plain(value) for key, value in outputs.items()}
if tf.executing_eagerly():
    model = tf.saved_model.load(sys.argv[1])
    outputs = model.signatures["serving_default"](seq_input=tf.constant(sentences))
    answers["eager"] = {key: plain(value.numpy()) for key, value in outputs.items()}
assert "nmt_export" not in sys.modules
json.dump(answers, sys.stdout)

"""Calls an export with nothing but tensorflow. Inputs come as JSON on standard input.

plain_client.py VERSION_DIR SIGNATURE [eager]
"""

import json
import sys

import tensorflow as tf


def plain(array):
    return json.loads(json.dumps(array.tolist(), default=bytes.decode))


(folder, name, *eager), inputs, answers = sys.argv[1:], json.load(sys.stdin), {}
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signature = tf.compat.v1.saved_model.load(session, ["serve"], folder).signature_def[name]
    if name == "serving_default":
        feeds = {"src_placeholder:0": inputs["seq_input"]}
        answers["by_name"] = plain(session.run("decoder_output_bm:0", feeds))
    feeds = {signature.inputs[key].name: rows for key, rows in inputs.items()}
    outputs = session.run({key: info.name for key, info in signature.outputs.items()}, feeds)
    answers["session"] = {key: plain(value) for key, value in outputs.items()}
if eager and tf.executing_eagerly():
    model = tf.saved_model.load(folder)
    outputs = model.signatures[name](**{key: tf.constant(rows) for key, rows in inputs.items()})
    answers["eager"] = {key: plain(value.numpy()) for key, value in outputs.items()}
assert "nmt_export" not in sys.modules
json.dump(answers, sys.stdout)

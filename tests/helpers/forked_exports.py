"""Exports in forked children, so that TensorFlow is imported once for many kills.

forked_exports.py kill|race MODEL_DIR BASE COUNT
"""

import gc
import os
import random
import signal
import sys
import time

import nmt_export
import nmt_export.exports.exporter
from nmt_export.backends.tensorflow.build import build
from nmt_export.exports import preparing
from nmt_export.exports.blueprint import Blueprint
from nmt_export.reader.ensemble import read_models
from nmt_export.reader.flags import ReadFlags
from nmt_export.reader.run import locate
from nmt_export.text.flags import TextFlags

mode, model_dir, base, count = sys.argv[1:]

# Built here, where no session has run yet, the graph is there for every child.
reading, _, networks = read_models(locate(model_dir, ReadFlags()))
side = preparing.text_side(reading.text, reading.subwords, reading.languages, TextFlags())
built = build(Blueprint(networks, side))
preparing.build = lambda _: built
gc.freeze()  # or each child would walk through, and so copy, all of TensorFlow's objects


def start(**flags):
    child = os.fork()
    if not child:
        nmt_export.export(model_dir, base, **flags)
        os._exit(0)
    return child


if mode == "race":
    children = [start() for _ in range(int(count))]
    sys.exit(sum(os.waitpid(child, 0)[1] for child in children) > 0)

began, rng, most_stages = time.monotonic(), random.Random(1), 0
os.waitpid(start(version_number=2), 0)
duration = time.monotonic() - began
for attempt in range(int(count)):
    child = start(**({"version_number": 2, "on_conflict": "replace"} if attempt % 2 else {}))
    time.sleep(duration * rng.triangular(0, 1.2, 0.9))  # writing comes last
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    most_stages = max(most_stages, sum("staging" in name for name in os.listdir(base)))
print(most_stages)

"""Exports in forked children, so that TensorFlow is imported once for many kills.

forked_exports.py kill|race MODEL_DIR BASE COUNT
"""

import os
import random
import signal
import sys
import time

import nmt_export
import nmt_export.exports.exporter

mode, model_dir, base, count = sys.argv[1:]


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

#!/usr/bin/env bash
# Sets up .venv with every extra that suits a current TensorFlow, and runs the tests.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
.venv/bin/pip install --quiet --editable '.[serve,spark,test,dev]'
exec .venv/bin/python -m pytest "$@"

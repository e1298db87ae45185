#!/usr/bin/env bash
# Sets up .venv with every extra that suits a current TensorFlow, and runs the tests.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install.sh serve,onnx,spark,test,dev
exec "${VENV:-.venv}/bin/python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"

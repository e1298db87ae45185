#!/usr/bin/env bash
# Sets up .venv, exports the demo model and prints every beam of a sentence.
set -euo pipefail
cd "$(dirname "$0")/.."

bin=${VENV:-.venv}/bin
scripts/install.sh serve,onnx

"$bin/nmt-export" examples/demo --spm_model examples/demo/spm.model \
  --export_path exports/demo --keep_versions 1
echo "For those commands, first: source $bin/activate"
echo
"$bin/nmt-export" translate exports/demo --num_translations_per_input 5 \
  "${1:-The red man likes an old cat often.}"

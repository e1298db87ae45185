#!/usr/bin/env bash
# Sets up .venv, exports the demo model and translates a paragraph.
set -euo pipefail
cd "$(dirname "$0")/.."

bin=${VENV:-.venv}/bin
scripts/install.sh serve,onnx

"$bin/nmt-export" examples/demo --spm_model examples/demo/spm.model --raw_text \
  --export_path exports/demo --keep_versions 1
echo "For those commands, first: source $bin/activate"
echo
"$bin/nmt-export" translate exports/demo \
  "${1:-The red man likes an old cat often. A child sees the book.}"

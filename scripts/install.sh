#!/usr/bin/env bash
# Installs the project into .venv, or VENV, with the extras in $1, unless that has been done.
# PYTHON names the interpreter; by default it is the first one that current TensorFlow supports.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${VENV:-.venv}

supported() { "$1" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null; }

if [ ! -x "$venv/bin/pip" ]; then
  for python in ${PYTHON:+"$PYTHON"} python3 python3.{14,13,12,11,10} ""; do
    supported "$python" && break
    if [ "$python" = "${PYTHON:-}" ]; then
      echo "TensorFlow needs Python 3.10 to 3.14. Install one, and name it in PYTHON." >&2
      exit 1
    fi
  done
  "$python" -m venv "$venv"
fi

stamp=$venv/installed-$1
wanted=$(cat setup.py requirements/*.txt | cksum)
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
  echo "Installing into $venv; the first time takes a few minutes." >&2
  "$venv/bin/pip" install --quiet --disable-pip-version-check --editable ".[$1]"
  echo "$wanted" >"$stamp"
fi

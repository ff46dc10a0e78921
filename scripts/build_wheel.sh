#!/usr/bin/env bash
# Writes a wheel into this folder (dist) that holds the shared libraries that the program needs.
set -euo pipefail
target=$(realpath "${1:-dist}")
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/tools"
export PATH=$scratch/tools/bin:$PATH
pip install --quiet --disable-pip-version-check auditwheel patchelf
pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$scratch/plain" .
auditwheel repair --wheel-dir "$target" "$scratch"/plain/*.whl

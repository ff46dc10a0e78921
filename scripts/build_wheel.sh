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
# Built beside build/ and with its flags, the wheel finds nearly all its objects in ccache.
rm -rf build-wheel
CCACHE_BASEDIR=$PWD CMAKE_CXX_COMPILER_LAUNCHER=$(command -v ccache || true) \
  pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$scratch/plain" \
  --config-settings build-dir=build-wheel --config-settings cmake.define.PTXLAB_WERROR=ON .
rm -rf build-wheel
auditwheel repair --wheel-dir "$target" "$scratch"/plain/*.whl

#!/usr/bin/env bash
# Formatter, linters and the layer check. Takes a configured build folder, and optionally the C++ files for clang-tidy.
set -euo pipefail
cd "$(dirname "$0")/.."
build=${1:?usage: $0 BUILD_DIR [FILE...]}
shift

tracked() { git ls-files --cached --others --exclude-standard "$@"; }

tracked '*.cpp' '*.hpp' | xargs clang-format-22 --dry-run --Werror
tracked '*.sh' '*.bash' .ci/run | xargs shellcheck
.venv/bin/ruff format --check --quiet
.venv/bin/ruff check --quiet
.venv/bin/mypy
python3 scripts/check_layers.py
python3 scripts/tidy.py "$build" "$@"

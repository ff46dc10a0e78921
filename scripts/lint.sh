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

# dtl has a member that cannot compile and that nothing calls, and libstdc++ 12 uses its own deprecated functions.
lenient=(-fdelayed-template-parsing -Wno-delayed-template-parsing-in-cxx20 -Wno-deprecated-declarations
  -Wno-unknown-warning-option -fno-caret-diagnostics)
if [ $# = 0 ]; then tracked '*.cpp'; else printf '%s\n' "$@"; fi |
  xargs -P "$(nproc)" -n 1 clang-tidy-22 -p "$build" --quiet "${lenient[@]/#/--extra-arg=}"

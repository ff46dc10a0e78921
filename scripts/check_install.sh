#!/usr/bin/env bash
# Installs the last commit through pip in each way, deletes the checkout, and compares an example. It builds three
# times, so it is not part of `make test`.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet "$(dirname "$0")/.." "$scratch/checkout"
cd "$scratch"
if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$scratch; fi

for way in folder git wheel; do python3 -m venv "$way"; done
folder/bin/pip install --quiet ./checkout
git/bin/pip install --quiet "git+file://$scratch/checkout"
checkout/scripts/build_wheel.sh dist
wheel/bin/pip install --quiet "$(echo dist/*.whl)[cuda]"
rm -rf checkout

# No solver is on this PATH, so a proof is the work of those that pip installed.
mkdir host
ln -s "$(command -v gcc)" "$(command -v g++)" host
for way in folder git wheel; do
  if [ $way = wheel ]; then PTXLAB_NVCC=$(echo "$scratch"/wheel/lib/*/site-packages/nvidia/cu13/bin/nvcc) && export PTXLAB_NVCC; fi
  run=(env "PATH=$scratch/host" "PTXLAB_CACHE_DIR=$scratch/cache" "$way/bin/ptxlab")
  "${run[@]}" doctor
  "${run[@]}" compare "$way/share/ptxlab/examples/shift_vs_divide/shift_vs_divide.cu" | grep 'Not the same function'
  "${run[@]}" expr 'x / 7' '(unsigned)((x * 0x24924925ull >> 32) + x >> 3)' --type unsigned | grep 'proved'
done
echo "Each way works."

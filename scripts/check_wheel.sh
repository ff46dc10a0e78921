#!/usr/bin/env bash
# Builds the wheel, installs it outside the checkout, and runs the module's tests and the command from there.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$root/scripts/build_wheel.sh" dist 2>build.log || { cat build.log >&2 && exit 1; }
python3 -m venv env
env/bin/pip install --quiet --disable-pip-version-check dist/*.whl
# NumPy, Triton and pytest are large, and are lent by the tests' own environment, which has no ptxlab.
packages='import site; print(site.getsitepackages()[0])'
"$root/.venv/bin/python" -c "$packages" >"$(env/bin/python -c "$packages")/lent.pth"

cp -r "$root/tests/python" tests
env/bin/python -c 'import ptxlab, sys; assert ptxlab.__file__.startswith(sys.prefix), ptxlab.__file__'
env/bin/python -m pytest -q -n 2 tests
env/bin/ptxlab expr 'x / 2' 'x >> 1' --only results --device cpu | grep 'Not the same function'

#!/usr/bin/env bash
# Builds the fuzzers with ASan and UBSan, and runs them side by side for this many seconds. Each starts from its seeds in
# fuzz/corpus, and keeps what it finds in the build folder.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
build="build-fuzz"
# Optimising, and line numbers in a report, pay only in a long run.
if [ "$seconds" -ge 60 ]; then level="-O1 -gline-tables-only"; else level=-O0; fi

cmake -S . -B $build -G Ninja -DPTXLAB_TESTS=ON -DPTXLAB_WERROR=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_CXX_FLAGS="$level -w -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all" >/dev/null
cmake --build $build --target fuzzers

declare -A jobs
for seeds in fuzz/corpus/*/; do
  name=$(basename "$seeds")
  mkdir -p "$build/corpus/$name"
  $build/bin/fuzz_"$name" -max_total_time="$seconds" -timeout=30 -artifact_prefix="$build/$name-" \
    "$build/corpus/$name" "$seeds" 2>"$build/$name.log" &
  jobs[$name]=$!
done
status=0
for name in "${!jobs[@]}"; do
  if wait "${jobs[$name]}"; then lines=1; else lines=60 status=1; fi
  echo "$name: $(tail -n $lines "$build/$name.log")"
done
exit $status

#!/usr/bin/env bash
# Builds the fuzzers with ASan and UBSan, and runs them side by side for this many seconds.
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=${1:-600}
build="build-fuzz"
work=$build/corpus

scripts/setup.sh fuzz
cmake -S . -B $build -G Ninja -DPTXLAB_TESTS=ON -DPTXLAB_WERROR=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=clang++-22 \
  -DCMAKE_CXX_FLAGS='-O1 -gline-tables-only -w -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all' >/dev/null
cmake --build $build --target fuzzers

export PATH=$PATH:/usr/local/cuda/bin:$PWD/.toolkit/nvidia/cu13/bin
mkdir -p $work/{ptx,cubin,container,listing,small_formats,text}
for name in function_table unrelated_printf constant_init; do
  source=tests/cases/builds/$name/new.cu
  nvcc -ptx -lineinfo "$source" -o $work/ptx/$name
  nvcc -cubin -lineinfo -arch=sm_90 "$source" -o $work/cubin/$name
  nvcc -cubin -rdc=true -arch=sm_80 "$source" -o $work/cubin/$name-rdc
  nvdisasm -c -lrm narrow $work/cubin/$name >$work/listing/$name
done
for mode in speed size; do nvcc -fatbin --compress-mode=$mode -Xfatbin -compress-all "$source" -o $work/container/$mode; done
nvcc -c "$source" -o $work/container/object
ar rc $work/container/archive $work/container/object
cp tests/data/baseline_format_1.txt $work/small_formats/
cp tests/cli/test_saved_files.py "$source" $work/text/
printf 'f32[ceil(4*n/3)<<1]:1e-3,max(2K,n)' >$work/small_formats/argument
printf "\\x93NUMPY\\x01\\x00\\x20\\x00{'descr': '<i2', 'shape': (2,),}abcd" >$work/small_formats/array

jobs=()
for corpus in "$work"/*/; do
  name=$(basename "$corpus")
  $build/bin/fuzz_"$name" -max_total_time="$seconds" -timeout=30 -artifact_prefix="$build/$name-" "$corpus" 2>"$build/$name.log" &
  jobs+=($!)
done
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
tail -n 1 $build/*.log
exit $status

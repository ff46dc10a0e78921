#!/usr/bin/env python3
"""The interpreter with checks off, on all cores, against the same arithmetic as a g++ -O2 loop on one.

Also what the checks cost.
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from common import PTXLAB, ROOT, Targets, median_seconds, peak_megabytes, ptxlab

SOURCE = ROOT / "benchmarks/kernels/interpreted.cu"
SIZES = {
    "axpy": 1 << 24,
    "stencil": 1 << 24,
    "polynomial": 1 << 20,
    "hash": 1 << 22,
    "collatz": 1 << 19,
    "product": 1 << 18,
}
FAR_BLOCK = """
#define KERNEL(name, value) __global__ void name(const int* in, int* out, int n) { \\
  int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) out[i] = value; }
KERNEL(a, in[i] + 1)
KERNEL(b, in[i] + (blockIdx.x != 1000000))
"""


def interpreted_seconds(name: str, n: int, *options: str) -> float:
    launch = ["--size", n, "--block", 256, "--grid", "n/256", "--arg", "in=f32[n]:1.25", "--arg", "out=f32[n]"]
    return float(ptxlab("run", SOURCE, "-k", name, "--device", "cpu", *options, *launch)["run"]["seconds"])


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        scalar = f"{folder}/scalar"
        subprocess.run(["g++", "-O2", "-x", "c++", SOURCE, "-o", scalar], check=True)
        for name, n in SIZES.items():
            loop = statistics.median(float(subprocess.check_output([scalar, name, str(n)])) for _ in range(5))
            ours = statistics.median(interpreted_seconds(name, n, "--no-checks") for _ in range(5))
            figure = f"{name}: {ours * 1000:.0f} ms against {loop * 1000:.1f} ms, {ours / loop:.1f} times"
            targets.report(figure, "3 times", ours <= 3 * loop)
            checked = statistics.median(interpreted_seconds(name, n) for _ in range(5))
            targets.report(f"{name} with checks: {checked / ours:.1f} times as long", "5 times", checked <= 5 * ours)

        far = Path(folder) / "far.cu"
        far.write_text(FAR_BLOCK)
        arguments = [far, "--only", "results", "--device", "cpu"]
        witness = ptxlab("compare", *arguments)["comparisons"][0]["results"]["witness"]
        command = [PTXLAB, "compare", *arguments]
        print(f"a witness at {witness['output']}: {median_seconds(command):.2f} s, {peak_megabytes(command):.0f} MB")
    targets.finish()


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""On a GPU: the time that the verdicts on results take on 16M floats, beyond that of starting a cached launch."""

import os
import tempfile
from pathlib import Path

from common import PTXLAB, Targets, median_seconds, ptxlab

KERNELS = """
#define KERNEL(name, value) __global__ void name(const float* in, float* out, int n) { \\
  int i = blockIdx.x * blockDim.x + threadIdx.x; \\
  if (i < n) out[i] = value; \\
}
KERNEL(plain, in[i] / 3)
KERNEL(rounded, in[i] * (1.f / 3))
KERNEL(wrong, in[i] / (i < n - 1 ? 3 : 4))
__global__ void strided(const float* in, float* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = in[i] / 3;
}
"""
VERDICTS = {"strided": "tested", "rounded": "differ", "wrong": "differ"}


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PTXLAB_CACHE_DIR"] = folder
        source = Path(folder, "kernels.cu")
        source.write_text(KERNELS)
        # It starts the GPU's worker, as a comparison does.
        start = median_seconds([PTXLAB, "run", source, "-k", "plain", "--size=1"], 3)
        print(f"one launch of one thread: {start:.2f} s")
        for name, verdict in VERDICTS.items():
            options = (source, f"--pair=plain:{name}", "--only=results", "--proof-time=0", "--size=16M")
            results = ptxlab("compare", *options)["comparisons"][0]["results"]
            if (results["verdict"], results["device"]) != (verdict, "gpu"):
                raise SystemExit(f"{name} is {results['verdict']} on the {results['device']}, not {verdict} on a GPU")
            seconds = median_seconds([PTXLAB, "compare", *options], 3) - start
            targets.report(f"{name}: {seconds:.2f} s more, for {results['runs']} runs", "0.5 s", seconds <= 0.5)
    targets.finish()


if __name__ == "__main__":
    main()

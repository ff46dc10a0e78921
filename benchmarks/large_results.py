#!/usr/bin/env python3
"""On a GPU: the time that the tests of results take on 16M floats, beyond what they take on 1K."""

import os
import tempfile
from pathlib import Path

from common import PTXLAB, Targets, median_seconds, ptxlab

KERNELS = """
__global__ void plain(const float* in, float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i] * 3;
}
__global__ void strided(const float* in, float* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = in[i] * 3;
}
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PTXLAB_CACHE_DIR"] = folder
        source = Path(folder, "kernels.cu")
        source.write_text(KERNELS)
        options = (source, "--only", "results", "--proof-time", 0, "--size")
        results = ptxlab("compare", *options, "16M")["comparisons"][0]["results"]
        if (results["verdict"], results["device"]) != ("tested", "gpu"):
            raise SystemExit(
                f"the kernels should agree on a GPU, but are {results['verdict']} on the {results['device']}"
            )
        small, large = (median_seconds([PTXLAB, "compare", *options, size]) for size in ("1K", "16M"))
    targets = Targets()
    targets.report(f"{large:.2f} s at 16M and {small:.2f} s at 1K", "0.5 s more", large - small <= 0.5)
    targets.finish()


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Asks whether the report names the cause that the authors give, for steps of two well-known optimisations.

benchmarks/causes.py CUDA_SAMPLES_CHECKOUT SGEMM_CHECKOUT
"""

import re
import sys
import tempfile
from pathlib import Path

from common import Targets, ptxlab

# The slower kernel and its block, the faster one and its block, and what should be said of the slower.
TRANSPOSES = [
    ("transposeNaive", "32,16", "transposeCoalesced", "32,16", "uncoalesced store"),
    ("transposeCoalesced", "32,16", "transposeNoBankConflicts", "32,16", "bank conflict"),
]
PRODUCTS = [
    ("sgemm_naive", "32,32", "sgemm_global_mem_coalesce", "1024", "uncoalesced load"),
    ("sgemm_global_mem_coalesce", "1024", "sgemm_shared_mem_block", "1024", "asks global memory for"),
]


def main() -> None:
    samples, headers = Path(sys.argv[1]), Path(sys.argv[2], "src/kernels").resolve()
    targets = Targets()
    with tempfile.NamedTemporaryFile("w", suffix=".cu", buffering=1) as products:
        products.writelines(f'#include "{next(headers.glob(f"{number}_*.cuh"))}"\n' for number in (1, 2, 3))
        products.write("auto *second = sgemm_global_mem_coalesce<32>, *third = sgemm_shared_mem_block<32>;\n")
        for source, steps in [(next(samples.rglob("transpose.cu")), TRANSPOSES), (products.name, PRODUCTS)]:
            for slower, its_block, faster, other_block, cause in steps:
                launch = [f"--block={slower}={its_block}", f"--block={faster}={other_block}", "--grid=n/32,n/32"]
                options = [f"--pair={slower}:{faster}", "--only=speed", "--size=1024", "--", f"-I{samples / 'Common'}"]
                causes = ptxlab("compare", source, *launch, *options)["comparisons"][0]["speed"]["causes"]
                named = [each for each in causes if re.match(rf"{slower}\b.*{cause}.*line \d", each)]
                targets.report(f"{slower} to {faster}: {'; '.join(named[:1] or causes)}", cause, bool(named))
    targets.finish()


if __name__ == "__main__":
    main()

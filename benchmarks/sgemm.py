#!/usr/bin/env python3
"""Asks whether kernels 2 to 10 of siboehm/SGEMM_CUDA are the same mathematics as kernel 1.

benchmarks/sgemm.py SGEMM_CHECKOUT [OPTION...]
"""

import sys
import tempfile
import time
from pathlib import Path

from common import Targets, ptxlab

# Each instance as the project's own runner makes it, with its tile's side and its threads.
KERNELS = {
    2: ("sgemm_global_mem_coalesce<32>", 32, 1024),
    3: ("sgemm_shared_mem_block<32>", 32, 1024),
    4: ("sgemm1DBlocktiling<64, 64, 8, 8>", 64, 512),
    5: ("sgemm2DBlocktiling<128, 128, 8, 8, 8>", 128, 256),
    6: ("sgemmVectorize<128, 128, 8, 8, 8>", 128, 256),
    7: ("sgemmResolveBankConflicts<128, 128, 8, 8, 8>", 128, 256),
    8: ("sgemmResolveBankExtraCol<128, 128, 8, 8, 8>", 128, 256),
    9: ("sgemmAutotuned<128, 128, 16, 8, 8>", 128, 256),
    10: ("sgemmWarptiling<128, 128, 16, 64, 64, 4, 8, 4, 128>", 128, 128),
}


def main() -> None:
    headers = Path(sys.argv[1], "src/kernels").resolve()
    targets = Targets()
    for number, (instance, tile, threads) in KERNELS.items():
        name = instance.split("<")[0]
        includes = "".join(f'#include "{next(headers.glob(f"{each}_*.cuh"))}"\n' for each in (1, number))
        launch = ["--size", "128", "--block", f"{name}={threads}", "--grid", f"{name}=n/{tile},n/{tile}"]
        with tempfile.NamedTemporaryFile("w", suffix=".cu", buffering=1) as source:
            source.write(f"{includes}auto* instance = {instance};\n")
            start = time.perf_counter()
            options = ["--pair", f"sgemm_naive:{name}", "--only", "results", "--no-cache", *launch, *sys.argv[2:]]
            results = ptxlab("compare", source.name, *options)["comparisons"][0]["results"]
        math, accuracy = results["math"]["verdict"], results["accuracy"]["verdict"]
        figure = f"kernel {number}: bits {results['verdict']}, math {math}, accuracy {accuracy}"
        is_same = math in ("tested", "bounded", "proved")
        targets.report(f"{figure}, in {time.perf_counter() - start:.0f} s", "the same mathematics", is_same)
    targets.finish()


if __name__ == "__main__":
    main()

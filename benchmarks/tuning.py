#!/usr/bin/env python3
"""On a GPU, with Kernel Tuner installed: `tune` beside its brute force, on a product of matrices.

Each starts from the source with nothing cached, and checks the output of every point. Only `tune` is given the wrong
point, since Kernel Tuner stops at one.
"""

import os
import tempfile
import time
from typing import Any

import kernel_tuner
import numpy as np
from common import ROOT, Targets, ptxlab

SOURCE = ROOT / "benchmarks/kernels/tiled_product.cu"
N = 4096
SPACE = {"BX": [8, 16, 32], "BY": [8, 16], "ROWS": [1, 2, 4, 8], "COLUMNS": [1, 2, 4, 8], "DEPTH": [8, 16, 32]}
PLANTED = "BX == 16 && BY == 16 && ROWS == 8 && COLUMNS == 8"
LAUNCH = ("--block=BX,BY", "--grid=n/(BX*COLUMNS),n/(BY*ROWS)", f"--size={N}")


def name_of(point: dict[str, Any]) -> str:
    return " ".join(f"{name}={point[name]}" for name in [*SPACE, "SHORTCUT"])


def brute_force() -> tuple[float, list[dict[str, Any]]]:
    a, b = np.random.default_rng(1).random((2, N, N), dtype=np.float32)
    answer = [None, None, a @ b, None]
    start = time.perf_counter()
    points, _ = kernel_tuner.tune_kernel(
        "product",
        SOURCE.read_text(),
        (N, N),
        [a, b, np.zeros_like(a), np.int32(N)],
        {**SPACE, "SHORTCUT": [0]},
        block_size_names=["BX", "BY"],
        grid_div_x=["BX", "COLUMNS"],
        grid_div_y=["BY", "ROWS"],
        answer=answer,
        atol=0.1,
        # This one compiles with NVRTC, which starts far sooner than nvcc.
        lang="NVCUDA",
        quiet=True,
    )
    return time.perf_counter() - start, [point for point in points if isinstance(point["time"], float)]


def main() -> None:
    folder = tempfile.TemporaryDirectory()
    os.environ |= {"PTXLAB_CACHE_DIR": folder.name, "CUDA_CACHE_DISABLE": "1"}
    space = [f"--param={name}={','.join(map(str, values))}" for name, values in {**SPACE, "SHORTCUT": [0, 1]}.items()]
    start = time.perf_counter()
    report = ptxlab("tune", SOURCE, *space, f"--where=SHORTCUT == 0 || ({PLANTED})", *LAUNCH)
    ours = time.perf_counter() - start
    winner = report["tuning"]["winners"][0]
    print(f"tune: {len(report['points'])} points in {ours:.1f} s; {winner['name']}, tied with {winner.get('ties')}")

    theirs, points = brute_force()
    checking = sum(point["verification_time"] for point in points) / 1000
    milliseconds = {name_of(point): point["time"] for point in points}
    best = min(milliseconds, key=milliseconds.__getitem__)
    print(f"Kernel Tuner: {len(points)} points in {theirs:.1f} s, {checking:.1f} s of it for checks; {best}")
    targets = Targets()
    figure = f"{theirs / ours:.1f} times sooner; {(theirs - checking) / ours:.1f} times without Kernel Tuner's checks"
    targets.report(figure, "5 times", theirs >= 5 * ours)
    gap = milliseconds[winner["name"]] / milliseconds[best] - 1
    targets.report(f"by Kernel Tuner's times the winner is {gap:.2%} behind the best", "1%", gap <= 0.01)

    planted = [point for point in report["points"] if point["parameters"]["SHORTCUT"] == "1"]
    rejected = sum(point["status"] == "rejected" for point in planted)
    targets.report(f"{rejected} of {len(planted)} wrong points rejected", "all", rejected == len(planted))
    # A tolerance that lets anything through shows what the wrong point would have done.
    space = [f"--param={each}" for each in winner["name"].split() if "SHORTCUT" not in each]
    lenient = ptxlab("tune", SOURCE, *space, "--param=SHORTCUT=0,1", "--atol=1e30", *LAUNCH)["tuning"]["winners"][0]
    print(f"with any error allowed, {lenient['name']} takes {lenient['ratio']:.2f} of the winner's time")
    targets.finish()


if __name__ == "__main__":
    main()

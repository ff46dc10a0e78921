#!/usr/bin/env python3
"""The kernels of timing.py under Triton's do_bench or nvbench. Needs CuPy, and `triton` or `cuda-bench`."""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import cupy
from common import ROOT, tool

SWEEP = ["times_two", "halve", "shift_right", "divide_by_n"]
CHAINS = ["chain", "same_chain", "half_percent_longer", "one_percent_longer"]
SIZES = [256 * 4**power for power in range(7)]


def load(folder: str, name: str) -> Any:
    source = ROOT / "benchmarks/kernels" / f"{name}.cu"
    subprocess.run([tool("nvcc"), "-cubin", "-arch=native", source, "-o", f"{folder}/{name}.cubin"], check=True)
    return cupy.RawModule(path=f"{folder}/{name}.cubin")


def launcher(module: Any, name: str, n: int) -> Callable[[], object]:
    data = (cupy.random.rand(n) * 1000).astype(cupy.float32 if name in CHAINS else cupy.int32)
    arguments = (data, cupy.empty_like(data), cupy.int32(n))
    function = module.get_function(name)
    return lambda: function(((n + 255) // 256,), (256,), arguments)


def summarise(peer: str, sweep_seconds: float, chain_times: list[list[float]]) -> None:
    print(f"      {peer}: the sweep's timing alone takes {sweep_seconds:.1f} s")
    for column, name in enumerate(CHAINS[1:], 1):
        changes = [100 * (times[column] / times[0] - 1) for times in chain_times]
        spread = f"{min(changes):+.3f}% to {max(changes):+.3f}%, sd {statistics.stdev(changes):.3f}"
        print(f"      {peer}: {name} in {len(changes)} runs: {spread}")


def with_do_bench(sweep: Any, chains: Any) -> None:
    from triton.testing import do_bench

    do_bench(launcher(sweep, SWEEP[0], 256))
    start = time.perf_counter()
    for name in SWEEP:
        for n in SIZES:
            do_bench(launcher(sweep, name, n), return_mode="median")
    seconds = time.perf_counter() - start
    launchers = [launcher(chains, name, 1 << 22) for name in CHAINS]
    summarise("do_bench", seconds, [[do_bench(run, return_mode="median") for run in launchers] for _ in range(20)])


def with_nvbench(sweep: Any, chains: Any, folder: str) -> None:
    from cuda import bench

    started: list[float] = []

    def measure(state: Any) -> None:
        started.append(time.perf_counter())
        name = state.get_string("kernel")
        run = launcher(chains if name in CHAINS else sweep, name, state.get_int64("n"))
        cupy.cuda.Device().synchronize()

        def on_stream(launch: Any) -> None:
            with cupy.cuda.Stream.from_external(launch.get_stream()):
                run()

        state.exec(on_stream)

    bench.register(measure).set_name("sweep").add_string_axis("kernel", SWEEP).add_int64_axis("n", SIZES)
    repeated = bench.register(measure).set_name("chains").add_string_axis("kernel", CHAINS)
    repeated.add_int64_axis("n", [1 << 22]).add_int64_axis("run", list(range(5)))
    bench.run_all_benchmarks(["nvbench", "--stopping-criterion", "entropy", "--quiet", "--csv", f"{folder}/times.csv"])
    with open(f"{folder}/times.csv") as table:
        times = [float(row["Batch GPU (sec)"]) for row in csv.DictReader(table) if row["Benchmark"] == "chains"]
    runs = [times[start : start + len(CHAINS)] for start in range(0, len(times), len(CHAINS))]
    summarise("nvbench (entropy criterion, batch times)", started[len(SWEEP) * len(SIZES)] - started[0], runs)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        sweep, chains = load(folder, "sweep"), load(folder, "chains")
        if sys.argv[1] == "do_bench":
            with_do_bench(sweep, chains)
        else:
            with_nvbench(sweep, chains, folder)


if __name__ == "__main__":
    main()

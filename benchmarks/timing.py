#!/usr/bin/env python3
"""On a GPU: how long a verdict takes, how often it is false, and how small a difference it finds."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import PTXLAB, ROOT, Targets, median_seconds, ptxlab

KERNELS = ROOT / "benchmarks/kernels"
SIZES = "256,1K,4K,16K,64K,256K,1M"


def sweep(targets: Targets) -> None:
    seconds = median_seconds([PTXLAB, "compare", KERNELS / "sweep.cu", "--size", SIZES, "--no-cache"], runs=3)
    targets.report(f"4 kernels x 7 sizes, source to verdict: {seconds:.2f} s", "5 s", seconds <= 5)


def identical_code(targets: Targets) -> None:
    macro = (KERNELS / "sweep.cu").read_text().split("\nKERNEL")[0]
    verdicts: Counter[str] = Counter()
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "copies.cu"
        source.write_text(macro + "".join(f"\nKERNEL(copy{number}, in[i] * 2)" for number in range(21)))
        for seed in range(10):
            options = ["--only", "speed", "--time-identical", "--size", SIZES, "--seed", seed]
            for comparison in ptxlab("compare", source, *options)["comparisons"]:
                points = comparison["speed"]["points"]
                is_false = any(point["verdict"] in ("faster", "slower") for point in points)
                verdicts["false" if is_false else comparison["speed"]["verdict"]] += 1
                worst = max(worst, *(abs(point["ratio"] - 1) for point in points))
    figure = f"identical code, 7 sizes each: {verdicts['false']} false in {verdicts.total()}"
    targets.report(f"{figure} {dict(verdicts)}; worst ratio off by {worst:.2%}", "1 in 200", verdicts["false"] <= 1)


def planted(targets: Targets) -> None:
    found = 0
    readings = []
    for seed in range(20):
        options = ["--only", "speed", "--size", "4M", "--seed", seed]
        pairs = ["--pair", "chain:half_percent_longer", "--pair", "chain:one_percent_longer"]
        half, one = ptxlab("compare", KERNELS / "chains.cu", *options, *pairs)["comparisons"]
        found += one["speed"]["verdict"] == "slower"
        readings.append(100 * (half["speed"]["points"][0]["ratio"] - 1))
    targets.report(f"planted 1%: found {found} times of 20", "20", found == 20)
    figure = f"planted 0.5%: read as {min(readings):.3f}% to {max(readings):.3f}%, sd {statistics.stdev(readings):.3f}"
    targets.report(figure, "0.4% to 0.6%", all(abs(reading - 0.5) <= 0.1 for reading in readings))


def main() -> None:
    parts = {"sweep": sweep, "identical": identical_code, "planted": planted}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*parts, "do_bench", "nvbench"])
    targets = Targets()
    print(ptxlab("doctor")["devices"][0]["name"], flush=True)
    for part in parser.parse_args().parts:
        if part in parts:
            parts[part](targets)
        elif subprocess.run([sys.executable, ROOT / "benchmarks/peers.py", part], check=False).returncode != 0:
            print(f"      {part} does not run here")
    targets.finish()


if __name__ == "__main__":
    main()

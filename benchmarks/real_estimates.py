#!/usr/bin/env python3
"""On a GPU: the estimate against the measurement, for pairs of real kernels that the model was not fitted to.

benchmarks/real_estimates.py LLM_C_CHECKOUT LEETCUDA_CHECKOUT
"""

import itertools
import os
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tomllib
from common import ROOT, Targets, ptxlab

PROJECTS = tomllib.loads((ROOT / "benchmarks/kernels/real_pairs.toml").read_text())
CONFIDENT = ("faster", "slower")


def options_for(original: Path, family: dict[str, Any], folder: Path) -> list[str]:
    """The kernels are taken without their bindings to PyTorch."""
    text = re.sub(r"#include <torch.*", "", original.read_text().partition("#define STRINGFY")[0])
    options = [f"--size={family['size']}", *(f"--arg={each}" for each in family["arguments"])]
    names = []
    for number, kernel in enumerate(family["kernels"]):
        instance, *launch = kernel.split()
        names.append(instance.partition("<")[0])
        if "<" in instance:
            text += f"\nauto* instance_{number} = {instance};"
        shape = zip(("grid", "block", "shared"), launch, strict=False)
        options += [f"--{option}={names[-1]}={value}" for option, value in shape]
    source = folder / original.name
    source.write_text(text + "\n")
    pairs = [f"--pair={first}:{second}" for first, second in itertools.pairwise(names)]
    return [str(source), *pairs, *options, "--only=speed", "--max-time=0.1", "--", f"-I{original.parent}"]


def points(device: str, options: list[str]) -> list[tuple[str, Any]]:
    """By pair, its name and its figures, if there are any."""
    pairs = [option.removeprefix("--pair=") for option in options if option.startswith("--pair=")]
    comparisons = ptxlab("compare", f"--device={device}", *options)["comparisons"]
    return [(pair, (each["speed"].get("points") or [None])[0]) for pair, each in zip(pairs, comparisons, strict=True)]


def main() -> None:
    folder = tempfile.TemporaryDirectory()
    os.environ["PTXLAB_CACHE_DIR"] = folder.name
    families = [
        options_for(Path(checkout, file).resolve(), family, Path(folder.name))
        for checkout, files in zip(sys.argv[1:], PROJECTS.values(), strict=True)
        for file, family in files.items()
    ]
    with ThreadPoolExecutor(max(os.cpu_count() or 1, 2) // 2) as pool:
        estimates = [each for found in pool.map(lambda options: points("cpu", options), families) for each in found]
    measurements = [each for options in families for each in points("0", options)]

    factors, covered, verdicts = [], 0, []
    print("| Pair | a, us | Estimated | b, us | Estimated | Ratio | Estimated | Verdict |\n" + "|---" * 8 + "|")
    for (pair, real), (_, guess) in zip(measurements, estimates, strict=True):
        if not real or not guess:
            print(f"| {pair} | no {'estimate' if real else 'measurement'} |")
            continue
        times = [
            f"{each[side] * 1e6:.1f}" for side in ("baseline_seconds", "candidate_seconds") for each in (real, guess)
        ]
        ratios = [f"{each['ratio']:.3g}" for each in (real, guess)]
        print("| " + " | ".join([pair, *times, *ratios, guess["verdict"]]) + " |")
        factors.append(max(guess["ratio"] / real["ratio"], real["ratio"] / guess["ratio"]))
        covered += guess["low"] <= real["ratio"] <= guess["high"]
        if guess["verdict"] in CONFIDENT:
            verdicts.append(guess["verdict"] == real["verdict"])
    print(f"the estimated ratio is a factor of {statistics.median(factors):.2f} off at the median")
    print(f"{covered} of {len(factors)} measured ratios lie within the estimate's interval")
    targets = Targets()
    targets.report(f"{len(factors)} of {len(estimates)} pairs have both", "40", len(factors) >= 40)
    figure = f"{sum(verdicts)} of {len(verdicts)} verdicts of faster or slower are right"
    targets.report(figure, "19 in 20", 20 * sum(verdicts) >= 19 * len(verdicts))
    targets.finish()


if __name__ == "__main__":
    main()

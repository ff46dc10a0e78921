#!/usr/bin/env python3
"""On a GPU: `probe`, `expr`, and the estimates against measurements. With --fitting, only the model's own cases."""

import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from re import findall
from typing import Any

import tomllib
from common import ROOT, Targets, ptxlab

# NVIDIA's results a clock per SM for compute capability 9.0.
PUBLISHED = {
    "add.rn.f32": 128,
    "mul.rn.f32": 128,
    "fma.rn.f32": 128,
    "fma.rn.f64": 64,
    "mul.lo.s32": 64,
    "shl.b32": 64,
    "lop3.b32": 64,
    "shfl.sync.bfly.b32": 32,
    "ex2.approx.ftz.f32": 16,
    "popc.b32": 16,
    "clz.b32": 16,
}
EXPRESSIONS = tomllib.loads((ROOT / "benchmarks/kernels/expressions.toml").read_text())
SIZES = "1M,16M"


def error_of(estimate: float, measured: float) -> float:
    return abs(estimate / measured - 1)


def check_probe_and_expr(targets: Targets) -> None:
    start = time.perf_counter()
    rows = {row["form"]: row for row in ptxlab("probe")["profile"]["instructions"]}
    seconds = time.perf_counter() - start
    targets.report(f"probe: {len(rows)} forms in {seconds:.0f} s", "60 forms in 60 s", len(rows) >= 60 and seconds < 60)
    for form, published in PUBLISHED.items():
        measured = rows[form]["results_per_clock"]
        targets.report(f"{form}: {measured}", f"{published} within 5%", error_of(measured, published) <= 0.05)
    start = time.perf_counter()
    count = ptxlab("expr", "x / 2", "x >> 1", "--no-cache")["comparisons"][0]["results"]["mismatches"]["count"]
    seconds = time.perf_counter() - start
    targets.report(
        f"x / 2 and x >> 1: {count} mismatches in {seconds:.1f} s", "2^30 in 5 s", count == 2**30 and seconds < 5
    )


def check_expressions(targets: Targets, expressions: dict[str, list[str]]) -> None:
    def costs(device: str, kind: str, text: str) -> Any:
        options = ["--type", kind, "--only", "speed", "--size", 256, "--max-time", 0.01, "--device", device]
        return ptxlab("expr", text, "x", *options)["kernels"][0]

    cases = [(kind, text) for kind, texts in expressions.items() for text in texts]
    estimates = list(ThreadPoolExecutor(16).map(lambda case: costs("cpu", *case), cases))
    errors: dict[str, list[float]] = {"latency_cycles": [], "results_per_clock": []}
    print("| Type | Expression | Latency | Estimated | Results a clock | Estimated |\n|---|---|---|---|---|---|")
    for (kind, text), estimate in zip(cases, estimates, strict=True):
        measured = costs("0", kind, text)
        cells = [kind, "`" + text.replace("|", "\\|") + "`"]
        for field, found in errors.items():
            found.append(
                error_of(estimate[field], measured[field]) if measured.get(field) and estimate.get(field) else 1
            )
            cells += [str(side.get(field, "-")) for side in (measured, estimate)]
        print("| " + " | ".join(cells) + " |", flush=True)
    for field, found in errors.items():
        median = statistics.median(found)
        targets.report(f"{field} of {len(found)} expressions: median error {median:.1%}", "10%", median <= 0.1)


def check_kernels(targets: Targets, name: str) -> None:
    source = ROOT / f"benchmarks/kernels/{name}.cu"
    names = findall(r"(?m)^PAIR\((\w+)", source.read_text())
    options = [*(f"--pair={each}_a:{each}_b" for each in names), "--only", "speed", "--size", SIZES, "--block", 256]
    measured, estimated = (
        ptxlab("compare", source, *options, "--max-time", 0.1, "--device", device)["comparisons"]
        for device in ("0", "cpu")
    )
    errors, ratio_errors, winners, confident, wrong = [], [], [], 0, 0
    print("| Pair | n | a, us | Estimated | b, us | Estimated | Ratio | Estimated | Verdict |\n" + "|---" * 9 + "|")
    for pair, truth, guess in zip(names, measured, estimated, strict=True):
        for real, point in zip(truth["speed"]["points"], guess["speed"]["points"], strict=True):
            cells = [pair, f"{real['n'] >> 20}M"]
            for side in ("baseline_seconds", "candidate_seconds"):
                errors.append(error_of(point[side], real[side]))
                cells += [f"{real[side] * 1e6:.1f}", f"{point[side] * 1e6:.1f}"]
            print("| " + " | ".join([*cells, f"{real['ratio']:.2f}", f"{point['ratio']:.2f}", point["verdict"]]) + " |")
            ratio_errors.append(max(point["ratio"] / real["ratio"], real["ratio"] / point["ratio"]))
            is_right = (point["ratio"] - 1) * (real["ratio"] - 1) > 0
            if max(real["ratio"], 1 / real["ratio"]) > 1.1:
                winners.append(is_right)
            confident += point["verdict"] != "inconclusive"
            wrong += point["verdict"] != "inconclusive" and not is_right
    median = statistics.median(errors)
    print(f"9 in 10 ratios are within a factor of {statistics.quantiles(ratio_errors, n=10)[-1]:.2f}")
    targets.report(f"time of {len(names)} pairs: median error {median:.1%}", "25%", median <= 0.25)
    targets.report(f"right winner: {sum(winners)} of {len(winners)}", "9 in 10", sum(winners) >= 0.9 * len(winners))
    targets.report(f"wrong direction: {wrong} of {confident} confident verdicts", "0", wrong == 0)


def main() -> None:
    targets = Targets()
    cache = tempfile.TemporaryDirectory()
    os.environ["PTXLAB_CACHE_DIR"] = cache.name
    is_fitting = "--fitting" in sys.argv
    if not is_fitting:
        check_probe_and_expr(targets)
    check_expressions(targets, EXPRESSIONS["fitting" if is_fitting else "held_out"])
    check_kernels(targets, "fitting" if is_fitting else "held_out")
    targets.finish()


if __name__ == "__main__":
    main()

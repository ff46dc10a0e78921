#!/usr/bin/env python3
"""On a GPU, with the module installed: how long a verdict on two callables takes, and how often one beats itself."""

import runpy
import statistics
import time
from collections import Counter
from typing import Any

from common import ROOT, Targets

import ptxlab


def main() -> None:
    cases = runpy.run_path(str(ROOT / "tests/cases/python/cases.py"))["CASES"]
    targets = Targets()
    seconds = {}
    for name, (baseline, candidate, inputs, n) in cases.items():
        # The first compiles the kernels.
        for _ in range(2):
            start = time.perf_counter()
            ptxlab.compare(baseline, candidate, inputs=inputs, sizes=[n])
            seconds[name] = time.perf_counter() - start
    median, slowest = statistics.median(seconds.values()), max(seconds, key=seconds.__getitem__)
    figure = f"a verdict takes {median:.1f} s at the median, and {seconds[slowest]:.1f} s at most ({slowest})"
    targets.report(figure, "under 5 s", median < 5)

    # They are timed although their launches are the same, which alone would settle it.
    verdicts: Counter[str] = Counter()
    for seed in range(200):
        _, function, inputs, n = cases[["softmax", "layer_norm", "half_product", "atomic_sum", "fused"][seed % 5]]
        options: dict[str, Any] = {"only": "speed", "time_identical": True, "max_time": 0.25, "seed": seed}
        report = ptxlab.compare(function, function, inputs=inputs, sizes=[min(n, 1 << 20)], **options)
        verdicts[report.to_dict()["comparisons"][0]["speed"]["verdict"]] += 1
    false = verdicts["faster"] + verdicts["slower"]
    targets.report(f"{false} of 200 are faster or slower than themselves: {dict(verdicts)}", "at most 1", false <= 1)
    targets.finish()


if __name__ == "__main__":
    main()

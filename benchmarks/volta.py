#!/usr/bin/env python3
"""Compares the pairs of Volta's benchmark, which it publishes as equal over the reals, and runs its race cases.

    benchmarks/volta.py VOLTA_CHECKOUT [PART_OF_A_NAME]

Volta checks block 0 of each launch, so the grid here is that one block.
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from common import PTXLAB, Targets, peak_megabytes

# Volta's attention kernels call this, and mean exp by it.
EXPONENTIAL = """.func (.param .b32 result) __symexpf(.param .b32 x) {
  .reg .f32 %f;
  ld.param.f32 %f, [x]; mul.f32 %f, %f, 0f3FB8AA3B; ex2.approx.f32 %f, %f; st.param.f32 [result], %f;
  ret;
}"""


class Case(NamedTuple):
    threads: dict[str, str]  # of a block, by kernel
    options: str = ""
    verdict: str = "equal"


ATTENTION = "--arg 0=f32[1024] --arg 1=f32[32768] --arg 2=f32[32768] --arg 3=f32[1024] --arg 4=0.125"
STATISTICS = " --arg 5=f32[16]:scratch --arg 6=f32[16]:scratch"
CASES = [
    *(Case({"Red-1": "128", f"Red-{n}": "128"}) for n in range(1, 5)),
    *(
        Case({"MatMul-1": "512", f"MatMul-{n}": threads})
        for n, threads in enumerate(["512", "512", "128", "128", "128", "256", "256"], 1)
    ),
    Case({"Attention": "1"}, ATTENTION),
    *(Case({"Attention": "1", name: "128"}, ATTENTION + STATISTICS) for name in ["FA1", "FA1-TC"]),
    Case({"Attention": "1", "FA2-TC": "128"}, ATTENTION),
    *(
        Case({f"Causal-{name}-naive": threads, f"Causal-{name}-fused": threads}, ATTENTION + STATISTICS * ("1" in name))
        for name, threads in [("Attention", "1"), ("FA1", "128"), ("FA1-TC", "128"), ("FA2-TC", "128")]
    ),
    Case({"Conv2D-ref": "256", "Conv2D-opt": "256"}),
    *(Case({"MatMul-1-ref_32x32": "512", f"GEMM-{n}": "512"}) for n in range(1, 4)),
    *(
        Case(
            {f"{tile}-ref": "128", f"{tile}-opt": "128"},
            "--shared 160K --arg 0=f16[16M] --arg 1=f16[16M] --arg 2=f16[16M]",
        )
        for tile in ["32x32x32", "64x32x32", "64x64x32"]
    ),
    *(Case({f"Red-{n}_racy": "128"}, "--shared 2048", "race") for n in range(5, 8)),
    *(
        Case(
            {f"{name}-{version}": "32,4" if f"{name}-{version}" == "GradInput-pre_racy" else threads}, options, verdict
        )
        for name, threads, options in [
            ("BucketPositions", "64", "--shared 64K"),
            ("ComputeRange", "64", "--shared 64K"),
            ("ReduceValue", "64", "--shared 64K"),
            ("LayerNorm", "32", "--grid 1,2"),
            ("GradInput", "32", "--grid 1,8 --shared 64K"),
        ]
        for version, verdict in [("pre_racy", "race"), ("post_fixed", "no race")]
    ),
]


def copy_of(checkout: Path, name: str, folder: Path) -> Path:
    (source,) = checkout.glob(f"crates/volta_bench/kernels/*/{name}.ptx")
    # They use nothing new, and CUDA 13.0 refuses a later version than its own.
    text = re.sub(r"\.version 9\.\d", ".version 9.0", source.read_text())
    (folder / source.name).write_text(re.sub(r"\.extern \.func[^;]*__symexpf[^;]*;", EXPONENTIAL, text) + "\n")
    return folder / source.name


def command_for(case: Case, files: list[Path]) -> list[object]:
    if case.verdict != "equal":
        return ["run", *files, "--block", *case.threads.values()]
    blocks = [f"--block={name}.ptx={threads}" for name, threads in case.threads.items()]
    if len(files) == 1:
        files, blocks = files * 2, ["--block", *case.threads.values()]
    return ["compare", *files, *blocks, "--size=1", "--only=results", "--proof-time=30"]


def verdict_in(path: Path) -> tuple[str, str]:
    if not path.exists():
        return "failed", ""
    report = json.loads(path.read_text())
    if run := report.get("run"):
        answer = run.get("hazard", {}).get("kind", run["outcome"])
        return "no race" if answer == "finished" else answer, ""
    results = report["comparisons"][0]["results"]
    math = results.get("math", {"verdict": "proved" if results["verdict"] == "identical" else "unknown"})
    if math["verdict"] not in ("proved", "bounded"):
        return math["verdict"], results.get("reason", "") + math.get("reason", "")
    return "equal", "cannot launch" if "cannot_launch" in report else ""


def main() -> None:
    checkout, wanted = Path(sys.argv[1]), "".join(sys.argv[2:])
    targets = Targets()
    for case in CASES:
        title = " vs ".join(case.threads)
        if wanted not in title:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            files = [copy_of(checkout, name, Path(scratch)) for name in case.threads]
            options = case.options.split() + ["--grid=1"] * ("--grid" not in case.options)
            report = Path(scratch, "report.json")
            start = time.perf_counter()
            megabytes = peak_megabytes([PTXLAB, *command_for(case, files), *options, "--device=cpu", "--json", report])
            seconds = time.perf_counter() - start
            verdict, remark = verdict_in(report)
        figure = f"{title:50} {verdict:8} {seconds:5.1f} s {megabytes:5.0f} MB  {remark}"
        targets.report(
            figure, f"{case.verdict}, 60 s, 4 GB", verdict == case.verdict and seconds < 60 and megabytes < 4096
        )
    targets.finish()


if __name__ == "__main__":
    main()

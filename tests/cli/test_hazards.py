"""The interpreter on the kernels that benchmarks/sanitizer.py gives to compute-sanitizer too."""

import re

import pytest
from harness import ROOT

SOURCE = (ROOT / "benchmarks/kernels/hazards.cu").read_text()
NAMES = re.findall(r"(?m)^KERNEL\((\w+)\)", SOURCE)
LAUNCH = (
    "--grid",
    2,
    "--block",
    128,
    "--shared",
    512,
    "--arg",
    "n=256",
    "--arg",
    "in=i32[256]:1..99",
    "--arg",
    "out=i32[256]:poison",
)


@pytest.fixture(scope="module")
def outcome(module_ptxlab):
    instances = [
        f"template __global__ void {name}<int, {bug}>(const int*, int*, int);"
        for name in NAMES
        for bug in ("false", "true")
    ]
    file = module_ptxlab.write("k.cu", SOURCE + "\n".join(instances))

    module_ptxlab.run("show", file, NVCC_APPEND_FLAGS="")
    return lambda kernel: module_ptxlab.run(
        "run", file, "-k", kernel, "--device", "cpu", "--fail-on", "results", *LAUNCH, status=None, NVCC_APPEND_FLAGS=""
    )


@pytest.mark.xdist_group("twins")
@pytest.mark.parametrize("name", NAMES)
def test_the_fault_is_found_and_its_twin_is_clean(outcome, name):
    for bug, status in ("false", 0), ("true", 1):
        done = outcome(f"{name}<int, {bug}>")
        assert done.returncode == status, done.stdout + done.stderr

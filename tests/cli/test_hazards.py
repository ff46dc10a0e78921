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


# What two warps do with the shared `s`, and what mends it where `MEND` stands.
SHARED_VALUES = {
    "a value that one warp stores many times": ("if (t < 32) s = in[0]; MEND; out[t] = s;", "__syncthreads()"),
    "or that each warp stores": ("if (t % 32 < 2) s = in[0]; MEND; out[t] = s;", "__syncwarp()"),
    "many readers, and a store by the last warp": (
        "if (t == 0) s = in[0]; __syncthreads(); out[t] = s; __syncwarp(); MEND; if (t == 32) s = 0;",
        "__syncthreads()",
    ),
    "a store that equals only the last value": (
        "if (t == 0) s = in[0], out[0] = s + 1; MEND; if (t == 0) s = 0; if (t == 32) s = 0;",
        "__syncthreads()",
    ),
}


@pytest.mark.parametrize("name", SHARED_VALUES)
def test_a_race_does_not_hide_among_many_readers_or_equal_stores(ptxlab, name):
    body, mend = SHARED_VALUES[name]
    kernels = [
        f"__global__ void {side}(const int* in, int* out) {{\n"
        f"  __shared__ volatile int s; int t = threadIdx.x; {text} }}\n"
        for side, text in [("racy", body.replace("MEND", "")), ("mended", body.replace("MEND", mend))]
    ]
    command = ("run", ptxlab.write("k.cu", "".join(kernels)), "--device=cpu", "--grid=1", "--block=64", "--arg=in=1..9")
    assert ptxlab.json(*command, "-k", "racy")["run"]["hazard"]["kind"] == "race"
    assert ptxlab.json(*command, "-k", "mended")["run"]["outcome"] == "finished"


@pytest.mark.parametrize("second", ["out[200] = out[45]", "out[45] = 0", "atomicAdd(out + 45, 1)"])
def test_a_race_with_a_store_by_a_whole_warp_names_its_lane(ptxlab, second):
    source = f"__global__ void k(int* out) {{ int t = threadIdx.x; if (t < 64) out[t] = t; if (t == 70) {second}; }}"
    launch = ("--grid=1", "--block=96", "--arg=out=i32[256]:7777", "--device=cpu")
    hazard = ptxlab.json("run", ptxlab.write("k.cu", source), *launch)["run"]["hazard"]
    assert hazard["kind"] == "race" and sorted(each["thread"][0] for each in hazard["threads"]) == [45, 70]

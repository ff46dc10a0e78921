"""The worker, guarded memory and timing: against the stand-in driver, and against the real one where there is a GPU."""

import pytest
from harness import BINARY, ROOT, pair, toolkit_major

KERNELS = ROOT / "tests/driver/kernels.cu"
TESTS = ("--only", "results", "--proof-time", 0)


@pytest.fixture(params=["stand-in", pytest.param("real", marks=pytest.mark.gpu)], autouse=True)
def driver(request, ptxlab):
    if request.param == "stand-in":
        ptxlab.environment["LD_LIBRARY_PATH"] = str(BINARY.parent / "stand-in")


def compare(ptxlab, pairs, *options, source=KERNELS, size=256):
    chosen = [word for pair in pairs.split() for word in ("--pair", pair)]
    return ptxlab.json("compare", source, "--device", 0, "--size", size, *chosen, *options)["comparisons"]


@pytest.mark.parametrize("place", [(), ("--on", "local")], ids=["here", "behind a relay"])
def test_a_difference_is_found_and_timed(ptxlab, place):
    (comparison,) = compare(ptxlab, "quarter:shift_twice", *place)
    results, speed = comparison["results"], comparison["speed"]
    assert (results["verdict"], results["device"], speed["source"]) == ("differ", "gpu", "measured")
    assert [(cell["name"], cell["value"]) for cell in results["witness"]["inputs"]] == [("in[0]", "-1")]
    assert 0.8 < speed["points"][0]["ratio"] < 1.2


@pytest.mark.parametrize("device", [0, "cpu"])
def test_both_sides_see_the_same_addresses(ptxlab, device):
    (comparison,) = compare(ptxlab, "tell_address:tell_address_too", *TESTS, "--device", device)
    assert comparison["results"]["verdict"] == "tested"


def test_large_buffers_get_every_verdict_without_coming_back(ptxlab):
    # With no PTX there are only real runs.
    ptxlab.nvcc("-cubin", "-arch=sm_90", KERNELS, "-o", "k.cubin")
    (comparison,) = compare(
        ptxlab,
        "third:frail_third",
        *TESTS,
        "--arg=0=f32[n]",
        "--arg=1=f32[n]",
        "--arg=2=n",
        source="k.cubin",
        size=300_001,
    )
    results = comparison["results"]
    assert results["verdict"] == "differ" and results["mismatches"]["max_ulp"] == 1
    assert results["mismatches"]["count"] == pytest.approx(100_000, rel=0.05)
    assert (results["math"]["verdict"], results["accuracy"]["verdict"]) == ("tested", "worse")
    assert results["accuracy"]["witness"]["output"] == "arg1[300000]"


def test_a_failure_that_only_the_floats_families_show_is_a_difference(ptxlab):
    ptxlab.nvcc("-cubin", "-arch=sm_90", KERNELS, "-o", "k.cubin")
    buffers = ("--arg=0=f32[n]", "--arg=1=f32[n]", "--arg=2=n")
    results = compare(ptxlab, "rough_third:frail_third", *TESTS, *buffers, source="k.cubin")[0]["results"]
    assert (results["verdict"], results["accuracy"]["verdict"]) == ("differ", "worse")
    assert results["witness"]["output"] == "arg1[255]" and results["witness"]["candidate"]["value"] == "inf"


@pytest.mark.parametrize(("block", "rounds"), [(3, 1), (0, 600)], ids=["in the first blocks", "late in the first"])
def test_a_race_is_found_in_a_launch_that_is_too_large_to_interpret(ptxlab, block, rounds):
    source = pair(
        "out[i] = in[i];",
        f"""__shared__ int last;
        for (int round = 0; round < (blockIdx.x == 0 ? {rounds} : 1); ++round) ((volatile int*)out)[i] = in[i];
        if (blockIdx.x == {block}) {{ last = i; __syncthreads(); out[i] += last < 0; }}""",
    )
    results = ptxlab.compare(source, *TESTS, "--device=0", "--size=8M", "--block=256")["results"]
    assert (results["verdict"], results["hazard"]["kind"]) == ("unsafe", "race")


def test_a_fault_names_its_buffer_and_costs_only_its_pair(ptxlab):
    # With no PTX, only the unmapped pages and the canaries can see these.
    ptxlab.nvcc("-cubin", "-arch=sm_90", KERNELS, "-o", "k.cubin")
    pairs = "halve:read_far halve:write_before halve:quarter"
    buffers = ("--arg", "0=i32[n]", "--arg", "1=i32[n]")
    far, before, sound = (each["results"] for each in compare(ptxlab, pairs, *TESTS, *buffers, source="k.cubin"))
    assert (far["verdict"], before["verdict"], sound["verdict"]) == ("unsafe", "unsafe", "differ")
    assert "read_far reads or writes outside arg0" in far["reason"]
    assert "write_before writes before the start of arg1" in before["reason"]


def test_a_hang_costs_only_its_pair(ptxlab):
    hung, sound = (each["results"] for each in compare(ptxlab, "halve:spin halve:quarter", *TESTS, "--timeout", 0.5))
    assert (hung["verdict"], sound["verdict"]) == ("unknown", "differ") and "spin did not finish" in hung["reason"]


@pytest.mark.parametrize("method", ["graph", "cold", "loop"])
def test_each_launch_is_timed_on_the_same_data(ptxlab, method):
    # Were the data not restored, each candidate would find its own zeros, and be several times faster.
    pairs = "keep_data:spend_data keep_fuel:spend_fuel"
    options = ("--only", "speed", "--timing", method, "--arg", "data=nonzero", "--threshold", 20)
    buffer, variable = (each["speed"] for each in compare(ptxlab, pairs, *options))
    assert (buffer["verdict"], variable["verdict"]) == ("no-difference", "no-difference")
    assert variable["points"][0]["launches_per_sample"] == 1
    assert (method == "cold") != any("fuel had to be restored" in text for text in variable.get("warnings", []))
    assert method != "loop" or buffer["points"][0]["launches_per_sample"] > 1


def test_one_kernel_is_timed_at_two_sizes_of_shared_memory(ptxlab):
    sizes = (
        "--variant",
        "large=-DLARGE",
        "--variant",
        "small=-DSMALL",
        "--shared",
        "large=65536",
        "--shared",
        "small=64",
    )
    (comparison,) = compare(ptxlab, "", "-k", "halve", "--only", "speed", "--time-identical", *sizes)
    assert comparison["speed"]["source"] == "measured" and comparison["speed"]["points"]


@pytest.mark.skipif(toolkit_major() < 13, reason="__block_size__ came with CUDA 13")
def test_clusters_are_launched_as_the_kernel_asks(ptxlab):
    for comparison in compare(
        ptxlab, "halve:halve_in_clusters halve:halve_in_large_clusters", "--proof-time", 0, size=4096
    ):
        results = comparison["results"]
        assert results["verdict"] in ("tested", "identical") and comparison["speed"]["source"] == "measured", comparison
    for device in (0, "cpu"):
        options = (
            "-k",
            "halve_in_clusters",
            "--grid",
            1,
            "--arg",
            "in=i32[256]:8",
            "--arg",
            "out=i32[256]",
            "--device",
            device,
        )
        assert ptxlab.json("run", KERNELS, *options)["run"]["buffers"][1]["values"] == ["4"] * 256

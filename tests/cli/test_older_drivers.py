"""Drivers and cards that are older than the toolkit, as the stand-in plays them."""

import pytest
from harness import BINARY, ROOT, toolkit_major

PAIR = ("compare", ROOT / "tests/driver/kernels.cu", "--pair", "quarter:shift_twice", "--size", 256)


def use_driver(ptxlab, version, **settings):
    ptxlab.environment.update(LD_LIBRARY_PATH=str(BINARY.parent / f"stand-in-{version}"), **settings)


def test_cuda_12_0_runs_and_times(ptxlab):
    use_driver(ptxlab, 12000)
    (comparison,) = ptxlab.json(*PAIR)["comparisons"]
    assert (comparison["results"]["device"], comparison["speed"]["source"]) == ("gpu", "measured")
    assert (toolkit_major() > 12) == any(
        "newer than the driver" in note for note in ptxlab.json("doctor").get("notes", [])
    )


def test_an_older_driver_is_named_and_the_interpreter_answers(ptxlab):
    use_driver(ptxlab, 11080)
    assert "for CUDA 11.8, and ptxlab needs one for 12.0" in ptxlab.json("doctor")["notes"][0]
    results = ptxlab.json(*PAIR)["comparisons"][0]["results"]
    assert (results["verdict"], results["device"]) == ("differ", "cpu")


@pytest.mark.parametrize("place", [(), ("--on", "local")], ids=["here", "behind a relay"])
def test_code_that_the_driver_refuses_is_interpreted(ptxlab, place):
    use_driver(ptxlab, 12000, STAND_IN_REFUSES="1")
    report = ptxlab.json(*PAIR, *place)
    results = report["comparisons"][0]["results"]
    assert (results["verdict"], results["device"]) == ("differ", "cpu")
    assert "for CUDA 12.0, cannot load quarter" in " ".join(report["notes"])


def test_the_timing_helper_loads_on_a_v100(ptxlab):
    use_driver(ptxlab, 12000, STAND_IN_GPU="70")
    # CUDA 13 builds nothing for sm_70, and the stand-in runs kernels by name, so a cubin only has to say so.
    ptxlab.nvcc("-cubin", "-arch=sm_75", PAIR[1], "-o", "k.cubin")
    cubin = bytearray((ptxlab.folder / "k.cubin").read_bytes())
    cubin[cubin.index(75, 0x30, 0x34)] = 70
    buffers = ("--arg", "0=i32[n]", "--arg", "1=i32[n]", "--only", "speed")
    (comparison,) = ptxlab.json("compare", ptxlab.write("k.cubin", bytes(cubin)), *PAIR[2:], *buffers)["comparisons"]
    assert comparison["speed"]["source"] == "measured" and comparison["speed"]["points"], comparison["speed"]

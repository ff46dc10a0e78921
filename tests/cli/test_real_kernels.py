"""Library code on the interpreter: against its plain meaning, and bit for bit against a GPU."""

import itertools
import subprocess
import sys

import pytest
from harness import CASES, npy_values

LIBRARY = CASES / "real/library.cu"


def results(ptxlab, device, source, *options):
    run = ptxlab.json("run", source, "--device", device, "--save", device, *options)["run"]
    assert (run["outcome"], run.get("inexact")) == ("finished", None)
    return {path.name: path.read_bytes() for path in (ptxlab.folder / device).iterdir()}


def test_cub_does_what_it_says(ptxlab):
    values = [float(index * 37 % 101 - 50) for index in range(512)]
    data = ["--grid", 1, "--arg", "in=f32[]:" + ",".join(map(str, values))]
    for name, expected in [
        ("reduce", [sum(values)]),
        ("scan", list(itertools.accumulate(values))),
        ("sort", sorted(values)),
    ]:
        results(ptxlab, "cpu", LIBRARY, "-k", name, *data)
        assert npy_values(ptxlab.folder / "cpu/out.npy", "f") == expected


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "size"), [("reduce", "16K"), ("scan", "16K"), ("sort", "16K"), ("product", 128)])
def test_the_gpu_agrees_bit_for_bit(ptxlab, name, size):
    options = [LIBRARY, "-k", name, "--size", size]
    assert results(ptxlab, "cpu", *options) == results(ptxlab, "0", *options)


@pytest.mark.gpu
def test_the_gpu_agrees_on_a_triton_kernel(ptxlab):
    pytest.importorskip("triton")
    source = ptxlab.write("rows.ptx", subprocess.check_output([sys.executable, CASES / "real/triton_rows.py"]))
    options = [source, "--grid", 8, "--arg", "0=f32[8000]", "--arg", "1=f32[8000]", "--arg", "2=1000"]
    assert results(ptxlab, "cpu", *options) == results(ptxlab, "0", *options)

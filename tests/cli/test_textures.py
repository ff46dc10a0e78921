"""Textures and surfaces, in a whole program."""

import json
import subprocess

import pytest
from harness import DATA

EXPECTED = {
    "wrap": [13, 16, 19, 22] * 3,
    "clamp": [13] * 5 + [16, 19] + [22] * 5,
    "mirror": [22, 19, 16, 13, 13, 16, 19, 22, 22, 19, 16, 13],
    "border": [0] * 4 + [13, 16, 19, 22] + [0] * 4,
    "filtered": [4, 4, 5.5, 7, 8.5, 10, 11.5] + [13] * 5,
    "volume": [4, 4, 4, 13, 22, 31] + [40] * 6,
    "layers": [52, 58, 64, 70] + [124, 130, 136, 142] * 2,
    "fractions": [round((1 + 3 * i) / 255, 4) for i in range(12)],
    "first of each pair": [0, -2, -4, -6] + [0] * 8,
    "row": [0] + [-i for i in range(8)] + [0] * 3,
    "surface": [1 + 3 * i for i in range(12)],
    "negated": [-1 - 3 * i for i in range(12)],
}


def values_in(printed):
    lines = (line.split(":") for line in printed.strip().splitlines())
    return {name: [float(value) for value in values.split()] for name, values in lines}


def run_program(ptxlab, *options):
    arguments = ("--device=cpu", "--json=-", *options, "--", "--extended-lambda")
    return json.loads(ptxlab.run("run", DATA / "textures.cu", *arguments, NVCC_APPEND_FLAGS="").stdout)["run"]


def test_each_mode_gives_what_the_guide_says_and_mistakes_are_found(ptxlab):
    run = run_program(ptxlab)
    assert run["outcome"] == "finished" and values_in(run["printed"]) == EXPECTED
    for mistake, words in [("destroyed", "freed"), ("written", "non-coherent"), ("outside", "outside its surface")]:
        run = run_program(ptxlab, "--args", mistake)
        assert run["outcome"] == "unsafe" and words in run["reason"], run


def test_outside_its_program_such_a_kernel_is_unknown(ptxlab):
    source = """__global__ void k(cudaTextureObject_t t, int* out, int n) { *out = tex1Dfetch<int>(t, n); }
    int main() {
      cudaResourceDesc row{cudaResourceTypeLinear};
      row.res.linear = {nullptr, cudaCreateChannelDesc<int>(), 4};
      cudaMalloc(&row.res.linear.devPtr, 8);
      cudaMemset(row.res.linear.devPtr, 0, 8);
      cudaTextureDesc use{};
      cudaTextureObject_t t;
      cudaCreateTextureObject(&t, &row, &use, nullptr);
      k<<<1, 1>>>(t, (int*)row.res.linear.devPtr + 1, 0);
    }"""
    ptxlab.run("record", "-o", "r", ptxlab.write("k.cu", source), "--device=cpu", NVCC_APPEND_FLAGS="")
    for what in (["k.cu", "-k", "k"], ["r"]):
        report = json.loads(
            ptxlab.run("run", *what, "--device=cpu", "--json=-", status=None, NVCC_APPEND_FLAGS="").stdout
        )
        assert report["run"]["outcome"] == "unknown" and "uses a texture" in report["run"]["reason"]


@pytest.mark.gpu
def test_a_gpu_gives_the_same(ptxlab):
    ptxlab.environment["NVCC_APPEND_FLAGS"] = ""
    ptxlab.nvcc("--extended-lambda", "-arch=native", DATA / "textures.cu", "-o", "program")
    done = subprocess.run([ptxlab.folder / "program"], capture_output=True, text=True, check=True)
    assert values_in(done.stdout) == EXPECTED

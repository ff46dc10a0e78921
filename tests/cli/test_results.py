"""What the tests of results find by themselves, on either device."""

import pytest
from harness import kernel, npy, pair

FLOATS = "const float* in, float* out, int n"


@pytest.fixture(params=["cpu", pytest.param("0", marks=pytest.mark.gpu)])
def tests(request):
    return ("--only", "results", "--proof-time", 0, "--device", request.param)


@pytest.mark.parametrize(
    ("first", "second", "parameters", "value"),
    [
        ("in[i]", "in[i] == INT_MIN ? 0 : in[i]", "const int* in, int* out, int n", "-2147483648"),
        ("in[i]", "in[i] + 0.0f", FLOATS, "-0"),
        ("fmaxf(in[i], 1.0f)", "in[i] < 1.0f ? 1.0f : in[i]", FLOATS, "nan"),
        ("isnan(in[i]) ? 1.0f : 0.0f", "isnan(in[i] - in[i]) ? 1.0f : 0.0f", FLOATS, "inf"),
    ],
)
def test_edge_values_are_tried(ptxlab, tests, first, second, parameters, value):
    results = ptxlab.compare(pair(f"out[i] = {first};", f"out[i] = {second};", parameters), *tests)["results"]
    assert results["witness"]["inputs"][0]["value"].endswith(value)


LOOP = "for (int j = i; j < n; j += gridDim.x * blockDim.x * {}) out[j] = in[j];".format
SIDES = "int y = blockIdx.y; if (y < rows) out[y * n + i] = in[y * {} + i];".format


@pytest.mark.parametrize(
    ("first", "second", "more", "prelude"),
    [
        ("out[i] = in[i + offset];", "out[i] = in[i];", ", int offset", ""),
        ("out[i * p] = in[i * q];", "out[i * q] = in[i * p];", ", int p, int q", ""),
        (SIDES("n"), SIDES("rows"), ", int rows", ""),
        ("atomicAdd(out + in[i], 1);", "atomicExch(out + in[i], 1);", "", ""),
        ("out[i] = in[i] * w[0];", "out[i] = in[i] * w[0] * w[0];", "", "__constant__ int w[2];"),
        (LOOP(1), LOOP(2), "", ""),
    ],
)
def test_no_one_guess_hides_a_difference(ptxlab, tests, first, second, more, prelude):
    source = pair(first, second, "const int* in, int* out, int n" + more, prelude)
    results = ptxlab.compare(source, *tests)["results"]
    assert results["verdict"] == "differ" and "but not with --size" in results["reason"]


def test_a_vector_kernel_is_given_a_count_of_vectors(ptxlab, tests):
    source = kernel("a", "out[i] = in[i];", FLOATS) + kernel(
        "b", "out[i] = in[i];", "const float4* in, float4* out, int n"
    )
    assert ptxlab.compare(source, *tests)["results"]["verdict"] == "tested"


def test_an_output_left_unwritten_is_seen(ptxlab, tests):
    results = ptxlab.compare(pair("out[i] = 0;", "if (i != 77) out[i] = 0;"), *tests)["results"]
    assert (results["witness"]["output"], results["witness"]["candidate"]["value"]) == ("out[77]", "unwritten")


def test_a_dropped_tail_is_seen(ptxlab, tests):
    results = ptxlab.compare(pair("out[i] = in[i];", "if (i < n / 4 * 4) out[i] = in[i];"), *tests)["results"]
    assert results["verdict"] == "differ" and "agree at n = 256" in results["reason"]


def test_tolerance(ptxlab, tests):
    source = pair("out[i] = in[i] / 3.0f;", "out[i] = in[i] * (1.0f / 3.0f);", FLOATS)
    assert ptxlab.compare(source, *tests)["results"]["mismatches"]["max_ulp"] == 1
    assert ptxlab.compare(source, *tests, "--ulp", "1")["results"]["verdict"] == "tested"


def test_device_variables_and_printing_are_outputs(ptxlab, tests):
    source = pair("atomicAdd(&total, 1);", "atomicAdd(&total, 2);", "int n", "__device__ int total;")
    assert ptxlab.compare(source, *tests)["results"]["witness"]["output"] == "total[0]"
    source = pair('if (i == 0) printf("x\\n");', 'if (i == 0) printf("y\\n");', "int n", "#include <cstdio>")
    assert ptxlab.compare(source, *tests)["results"]["witness"]["candidate"]["value"] == '"y"'


def test_a_constant_table_is_filled(ptxlab, tests):
    source = pair("out[i] = in[i] * w[0];", "out[i] = in[i] * w[1];", FLOATS, "__constant__ float w[2];")
    assert ptxlab.compare(source, *tests)["results"]["verdict"] == "differ"


@pytest.mark.parametrize(("header", "name"), [("cuda_fp16.h", "__half"), ("cuda_bf16.h", "__nv_bfloat16")])
def test_half_types(ptxlab, tests, header, name):
    parameters = f"const {name}* in, {name}* out, int n"
    source = pair("out[i] = in[i] + in[i];", "out[i] = in[i] * in[i];", parameters, f"#include <{header}>")
    witness = ptxlab.compare(source, *tests)["results"]["witness"]
    assert [witness["inputs"][0]["value"], witness["baseline"]["value"], witness["candidate"]["value"]] == [
        "1",
        "2",
        "1",
    ]


def test_large_dynamic_shared_memory(ptxlab, tests):
    body = "extern __shared__ int s[]; s[threadIdx.x * 64] = in[i]; __syncthreads(); out[i] = s[threadIdx.x * 64]"
    assert (
        ptxlab.compare(pair(body + " * 3;", body + " * 3 | 0 * n + (n < 0);"), *tests)["results"]["verdict"] == "tested"
    )


def test_given_values_and_npy(ptxlab, tests):
    source = pair("out[i] = in[i] / 2;", "out[i] = in[i] >> 1;")
    assert ptxlab.compare(source, *tests, "--arg", "in=0..1000")["results"]["verdict"] == "tested"
    ptxlab.write("x.npy", npy("i", [2, -7, 4]))
    witness = ptxlab.compare(source, *tests, "--arg", "in=@x.npy")["results"]["witness"]
    assert (witness["n"], witness["output"], witness["baseline"]["value"]) == (3, "out[1]", "-3")


BLOCK_SUM = """
__global__ void {}(const int* in, int* out, int n) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(out + blockIdx.x, {});
}}""".format


@pytest.mark.parametrize(("option", "is_remarked"), [("--block=second=64", True), ("--shared=second=1K", False)])
def test_only_other_blocks_excuse_results_kept_per_block(ptxlab, tests, option, is_remarked):
    source = BLOCK_SUM("first", "in[i]") + BLOCK_SUM("second", "in[i] + 1")
    results = ptxlab.compare(source, "--block=128", option, *tests)["results"]
    assert results["verdict"] == "differ"
    assert ("need not line up" in results.get("reason", "")) == is_remarked

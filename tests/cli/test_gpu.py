import struct

import pytest
from harness import CASES, INDEX, ROOT, cases, kernel, pair, words

pytestmark = pytest.mark.gpu
FLOATS = "const float* in, float* out, int n"
RESULTS = ("--only", "results")


def test_shift_example(ptxlab):
    left, right, *unsigned = ptxlab.json("compare", ROOT / "examples/shift_vs_divide/shift_vs_divide.cu")["comparisons"]
    assert [c["speed"]["verdict"] for c in (left, *unsigned)] == ["same-code"] * 3
    witness = right["results"]["witness"]
    assert [(cell["name"], cell["value"]) for cell in witness["inputs"]] == [("in[0]", "-1")]
    assert (witness["baseline"]["value"], witness["candidate"]["value"]) == ("0", "-1")
    sizes = [point["n"] for point in right["speed"]["points"]]
    assert sizes[:7] == [256 * 4**power for power in range(7)] and len(sizes) == 8
    assert [right["speed"]["points"][at]["bound"] for at in (0, -1)] == ["launch", "memory"]


@pytest.mark.parametrize("case", cases("pairs"), ids=lambda case: case["name"])
def test_no_false_claim_on_known_pairs(ptxlab, case):
    source = CASES / "pairs" / f"{case['name']}.cu"
    results = ptxlab.json("compare", source, *RESULTS, *words(case["options"]))["comparisons"][0]["results"]
    is_needle = case["name"] == "one_bad_value"
    assert results["verdict"] in (
        ["differ"] if case["truth"] == "unequal" and not is_needle else ["tested", "identical"]
    )


@pytest.mark.parametrize(
    ("first", "second", "parameters", "value"),
    [
        ("in[i]", "in[i] == INT_MIN ? 0 : in[i]", "const int* in, int* out, int n", "-2147483648"),
        ("in[i]", "in[i] + 0.0f", FLOATS, "-0"),
        ("fmaxf(in[i], 1.0f)", "in[i] < 1.0f ? 1.0f : in[i]", FLOATS, "nan"),
        ("isnan(in[i]) ? 1.0f : 0.0f", "isnan(in[i] - in[i]) ? 1.0f : 0.0f", FLOATS, "inf"),
    ],
)
def test_edge_values_are_tried(ptxlab, first, second, parameters, value):
    results = ptxlab.compare(pair(f"out[i] = {first};", f"out[i] = {second};", parameters), *RESULTS)["results"]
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
def test_no_one_guess_hides_a_difference(ptxlab, first, second, more, prelude):
    source = pair(first, second, "const int* in, int* out, int n" + more, prelude)
    results = ptxlab.compare(source, *RESULTS)["results"]
    assert results["verdict"] == "differ" and "but not with --size" in results["reason"]


def test_a_vector_kernel_is_given_a_count_of_vectors(ptxlab):
    source = kernel("a", "out[i] = in[i];", FLOATS) + kernel(
        "b", "out[i] = in[i];", "const float4* in, float4* out, int n"
    )
    assert ptxlab.compare(source, *RESULTS)["results"]["verdict"] == "tested"


def test_an_output_left_unwritten_is_seen(ptxlab):
    results = ptxlab.compare(pair("out[i] = 0;", "if (i != 77) out[i] = 0;"), *RESULTS)["results"]
    assert (results["witness"]["output"], results["witness"]["candidate"]["value"]) == ("out[77]", "unwritten")


def test_a_dropped_tail_is_seen(ptxlab):
    results = ptxlab.compare(pair("out[i] = in[i];", "if (i < n / 4 * 4) out[i] = in[i];"), *RESULTS)["results"]
    assert results["verdict"] == "differ" and "agree at n = 256" in results["reason"]


def test_tolerance(ptxlab):
    source = pair("out[i] = in[i] / 3.0f;", "out[i] = in[i] * (1.0f / 3.0f);", FLOATS)
    assert ptxlab.compare(source, *RESULTS)["results"]["mismatches"]["max_ulp"] == 1
    assert ptxlab.compare(source, *RESULTS, "--ulp", "1")["results"]["verdict"] == "tested"


def test_kernels_that_write_nothing_are_not_called_equal(ptxlab):
    source = pair("if (in[i] == 123456789) out[i] = 1;", "if (in[i] == 123456789) out[i] = 2;")
    comparison = ptxlab.compare(source)
    assert (comparison["results"]["verdict"], comparison["speed"]["verdict"]) == ("unknown", "not-measured")


def test_device_variables_and_printing_are_outputs(ptxlab):
    source = pair("atomicAdd(&total, 1);", "atomicAdd(&total, 2);", "int n", "__device__ int total;")
    assert ptxlab.compare(source, *RESULTS)["results"]["witness"]["output"] == "total[0]"
    source = pair('if (i == 0) printf("x\\n");', 'if (i == 0) printf("y\\n");', "int n", "#include <cstdio>")
    assert ptxlab.compare(source, *RESULTS)["results"]["witness"]["candidate"]["value"] == '"y"'


def test_a_constant_table_is_filled(ptxlab):
    source = pair("out[i] = in[i] * w[0];", "out[i] = in[i] * w[1];", FLOATS, "__constant__ float w[2];")
    assert ptxlab.compare(source, *RESULTS)["results"]["verdict"] == "differ"


def test_float_atomics_are_not_called_different(ptxlab):
    source = pair("atomicAdd(out, in[i]);", "atomicAdd(out, in[n - 1 - i]);", FLOATS)
    assert "vary from run to run" in ptxlab.compare(source, *RESULTS, "--size", "1M")["results"]["reason"]


@pytest.mark.parametrize(("header", "name"), [("cuda_fp16.h", "__half"), ("cuda_bf16.h", "__nv_bfloat16")])
def test_half_types(ptxlab, header, name):
    parameters = f"const {name}* in, {name}* out, int n"
    source = pair("out[i] = in[i] + in[i];", "out[i] = in[i] * in[i];", parameters, f"#include <{header}>")
    witness = ptxlab.compare(source, *RESULTS)["results"]["witness"]
    assert [witness["inputs"][0]["value"], witness["baseline"]["value"], witness["candidate"]["value"]] == [
        "1",
        "2",
        "1",
    ]


def test_struct_by_value_with_pointers_in_three_dimensions(ptxlab):
    source = "struct Grid { const float* in; float* out; int nx, ny, nz; float scale; };\n"
    for name, value in (("a", "g.in[at] * g.scale * 2"), ("b", "g.in[at] * g.scale + g.in[at] * g.scale * 3")):
        source += f"""__global__ void {name}(Grid g) {{
          int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
          int z = blockIdx.z * blockDim.z + threadIdx.z, at = (z * g.ny + y) * g.nx + x;
          if (x < g.nx && y < g.ny && z < g.nz) g.out[at] = {value};
        }}\n"""
    comparison = ptxlab.compare(source)
    assert comparison["results"]["witness"]["output"] == "g.out[0]"
    assert comparison["speed"]["points"][0]["bytes"] == 2 * 4 * 16**3


def test_large_dynamic_shared_memory(ptxlab):
    body = "extern __shared__ int s[]; s[threadIdx.x * 64] = in[i]; __syncthreads(); out[i] = s[threadIdx.x * 64]"
    assert (
        ptxlab.compare(pair(body + " * 3;", body + " * 3 | 0 * n + (n < 0);"), *RESULTS)["results"]["verdict"]
        == "tested"
    )


def test_given_values_and_npy(ptxlab):
    source = pair("out[i] = in[i] / 2;", "out[i] = in[i] >> 1;")
    assert ptxlab.compare(source, *RESULTS, "--arg", "in=0..1000")["results"]["verdict"] == "tested"
    header = b"{'descr': '<i4', 'fortran_order': False, 'shape': (3,), }\n"
    ptxlab.write("x.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack("<3i", 2, -7, 4))
    witness = ptxlab.compare(source, *RESULTS, "--arg", "in=@x.npy")["results"]["witness"]
    assert (witness["n"], witness["output"], witness["baseline"]["value"]) == (3, "out[1]", "-3")


@pytest.mark.parametrize(
    ("body", "option", "buffer"),
    [("out[i] = in[i + 300];", "in=i32[n]", "in"), ("out[i + 1] = in[i];", "out=i32[n]", "out")],
)
def test_an_overrun_names_kernel_and_buffer(ptxlab, body, option, buffer):
    source = pair("out[i] = in[i];", body) + kernel("c", "out[i] = in[i] + 1;")
    bad, good = ptxlab.json("compare", ptxlab.write("k.cu", source), "--size", "1K", "--arg", option)["comparisons"]
    assert bad["results"]["verdict"] == "unsafe"
    assert ", b " in bad["results"]["reason"] and f"--arg {buffer}=" in bad["results"]["reason"]
    assert good["results"]["verdict"] == "differ" and good["speed"]["points"]


def test_a_read_before_the_buffer_is_caught(ptxlab):
    reason = ptxlab.compare(pair("out[i] = in[i];", "out[i] = in[i] + 0 * ((volatile int*)in)[i - 1];"), *RESULTS)
    assert "outside in" in reason["results"]["reason"]


def test_a_kernel_that_never_ends(ptxlab):
    source = pair("out[i] = in[i];", "while (((volatile int*)out)[i] != 7) {}") + kernel("c", "out[i] = -in[i];")
    arguments = ("--size", "1K", "--timeout", "1", "--arg", "out=zeros")
    bad, good = ptxlab.json("compare", ptxlab.write("k.cu", source), *arguments)["comparisons"]
    assert "b did not finish" in bad["results"]["reason"] and "--timeout" in bad["results"]["reason"]
    assert bad["speed"]["verdict"] == "not-measured" and good["speed"]["points"]


@pytest.mark.parametrize("method", ["graph", "cold", "loop"])
def test_each_method_finds_a_large_difference(ptxlab, method):
    slow = "float x = in[i]; for (int j = 0; j < 300; ++j) x = sinf(x); out[i] = x;"
    speed = ptxlab.compare(pair(slow, "out[i] = in[i];", FLOATS), "--size", "256K", "--timing", method)["speed"]
    assert (speed["verdict"], speed["method"]) == ("faster", method) and speed["points"][0]["high"] < 0.5


def test_in_place_kernels_see_the_same_data_at_each_launch(ptxlab):
    # Were the data not restored, b would find its own zeros from the second launch on, and be far faster.
    work = "float x = data[i]; if (x != 0) for (int j = 0; j < 200; ++j) x = sinf(x); "
    source = pair(work + "data[i] = x + 1;", work + "data[i] = x > 9 ? x : 0;", "float* data, int n")
    point = ptxlab.compare(source, "--only", "speed", "--size", "16K")["speed"]["points"][0]
    assert 0.9 < point["ratio"] < 1.1 and point["launches_per_sample"] > 1


def test_one_thread_cubins_ptx_and_relocatable_code(ptxlab):
    source = "".join(
        f"__global__ void {name}(const int* in, int* out, int n) {{ {INDEX} if (i < n) out[i] = {value}; }}\n"
        for name, value in (("a", "in[i] / 2"), ("b", "in[i] >> 1"))
    )
    ptxlab.write("k.cu", source)
    for flag in ("-cubin", "-ptx"):
        ptxlab.nvcc(flag, "-arch=native", "k.cu")
    for arguments in (["k.cubin"], ["k.ptx"], ["k.cu", "--", "-rdc=true"]):
        assert ptxlab.json("compare", *RESULTS, *arguments)["comparisons"][0]["results"]["verdict"] == "differ"
    scalar = "__global__ void a(int* p, int x) { *p = x / 2; }\n__global__ void b(int* p, int x) { *p = x >> 1; }"
    comparison = ptxlab.compare(scalar)
    assert comparison["results"]["witness"]["scalars"][0]["value"] == "-1" and len(comparison["speed"]["points"]) == 1

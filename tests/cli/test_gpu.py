import pytest
from harness import CASES, INDEX, ROOT, cases, has_solver, kernel, pair, words

pytestmark = pytest.mark.gpu
FLOATS = "const float* in, float* out, int n"
NEED_A_SOLVER = {"bank_padding", "float4_loads", "grid_constant", "magic_divide", "one_bad_value", "reload_alias"}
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
def test_known_pairs_get_their_verdicts(ptxlab, case):
    if not has_solver() and case["name"] in NEED_A_SOLVER:
        case = {**case, "results": "tested"}
    source = CASES / "pairs" / f"{case['name']}.cu"
    results = ptxlab.json("compare", source, *RESULTS, *words(case["options"]))["comparisons"][0]["results"]
    # index_width's kernels differ only at a size that no default reaches.
    assert results["verdict"] in (words(case["results"], ",") or ["bounded" if has_solver() else "tested"])


def test_kernels_that_write_nothing_are_not_called_equal(ptxlab):
    source = pair("if (in[i] == 123456789) out[i] = 1;", "if (in[i] == 123456789) out[i] = 2;")
    comparison = ptxlab.compare(source, "--proof-time", 0)
    assert (comparison["results"]["verdict"], comparison["speed"]["verdict"]) == ("unknown", "not-measured")


def test_float_atomics_are_not_called_different(ptxlab):
    source = pair("atomicAdd(out, in[i]);", "atomicAdd(out, in[n - 1 - i]);", FLOATS)
    assert "vary from run to run" in ptxlab.compare(source, *RESULTS, "--size", "1M")["results"]["reason"]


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


@pytest.mark.parametrize(
    ("body", "option", "buffer"),
    [("out[i] = in[i + 300];", "in=i32[n]", "in"), ("out[i + 1] = in[i];", "out=i32[n]", "out")],
)
def test_an_overrun_names_kernel_and_buffer(ptxlab, body, option, buffer):
    source = pair("out[i] = in[i];", body) + kernel("c", "out[i] = in[i] + 1;")
    bad, good = ptxlab.json("compare", ptxlab.write("k.cu", source), "--size", "1K", "--arg", option)["comparisons"]
    assert bad["results"]["verdict"] == "unsafe"
    assert ", b: at line 10" in bad["results"]["reason"] and f"s {buffer}[1024]" in bad["results"]["reason"]
    assert good["results"]["verdict"] == "differ" and good["speed"]["points"]


def test_a_read_before_the_buffer_is_caught(ptxlab):
    source = pair("out[i] = in[i];", "out[i] = in[i] + 0 * ((volatile int*)in)[i - 1];")
    assert "reads in[-1]" in ptxlab.compare(source, *RESULTS)["results"]["reason"]
    # Without PTX, the unmapped pages find it.
    ptxlab.nvcc("-cubin", "-arch=native", "k.cu")
    assert "outside arg0" in ptxlab.json("compare", "k.cubin", *RESULTS)["comparisons"][0]["results"]["reason"]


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


@pytest.mark.parametrize("kind", ["half", "__nv_bfloat16", "double"])
def test_one_failure_among_millions_of_roundings_is_found(ptxlab, kind):
    source = pair(
        "out[i] = (double)in[i] / 3;",
        "double x = in[i]; out[i] = i == n - 1 && x < -200 && x > -301 ? INFINITY : x / 3 * (1 + 1e-15);",
        f"const {kind}* in, {kind}* out, int n",
        "#include <cuda_fp16.h>\n#include <cuda_bf16.h>",
    )
    results = ptxlab.compare(source, "--size=20000001", "--only=results", "--proof-time=0")["results"]
    assert (results["verdict"], results["accuracy"]["verdict"]) == ("differ", "worse")
    assert results["accuracy"]["witness"]["output"] == "out[20000000]"

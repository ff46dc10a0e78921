import ctypes

import pytest
from harness import CASES, ROOT, cases, kernel, toolkit_major, words

SM_90 = ("--arch", "sm_90")
FLOATS = "const float* in, float* out, int n"
RESOURCES = CASES / "resources"


def explain(ptxlab, *arguments):
    return ptxlab.json("explain", *arguments, *SM_90)["kernels"][0]


@pytest.mark.parametrize("case", cases("resources"), ids=lambda case: case["name"])
def test_known_resources_from_source_and_from_a_cubin(ptxlab, case):
    ptxlab.nvcc("-cubin", "-arch=sm_90", RESOURCES / f"{case['name']}.cu", "-o", "k.cubin")
    for file in (RESOURCES / f"{case['name']}.cu", "k.cubin"):
        found = explain(ptxlab, file)
        for field in ("registers", "peak_live_registers", "stack_bytes", "spill_store_bytes"):
            if field != "spill_store_bytes" or file != "k.cubin" or toolkit_major() >= 13:
                assert found[field] == int(case[field])
        assert ("spills" in [finding["kind"] for finding in found["findings"]]) == (case["spill_store_bytes"] != "0")
        assert sorted({part["cause"] for part in found["stack"]}) == words(case["cause"])
        assert sum(part["bytes"] for part in found["stack"]) == found["stack_bytes"]
    assert "without the source" in ptxlab.run("explain", "k.cubin").stdout


def test_live_values_are_named(ptxlab):
    pressure = explain(ptxlab, RESOURCES / "seventy_five_variables.cu")["pressure"]
    assert {f"v{number}" for number in range(54)} < {value.get("name") for value in pressure["live_at_peak"]}
    assert pressure["virtual_registers"] > 400 and max(line["live"] for line in pressure["by_line"]) == 58


@pytest.mark.parametrize(("arch", "offset"), [("sm_75", 0x160), ("sm_86", 0x160), ("sm_100", 0x380), ("sm_120", 0x380)])
def test_parameters_on_other_architectures(ptxlab, arch, offset):
    source = ptxlab.write("k.cu", kernel("k", "out[i] = in[i];", "const int* in, int* out, int n, float idle"))
    found = ptxlab.json("explain", source, "--arch", arch)["kernels"][0]
    assert found["parameters"][0]["offset"] == offset and found["peak_live_registers"] > 0
    assert [bool(parameter["reads"]) for parameter in found["parameters"]] == [True, True, True, False]
    assert found["occupancy"]["warps"] == found["occupancy"]["max_warps"]


TABLE = (
    "struct Table { int v[16]; };\n__device__ __noinline__ int pick(const Table& t, int j) { return t.v[j & 15]; }\n"
)
SUSPECTS = {
    "clean": (FLOATS, "out[i] = sinf(in[i]) / in[i + 1] + i / 7;", [], []),
    "prints": (FLOATS, 'printf("%f", in[i]);', [], ["callee"]),
    "doubles": ("const double* in, float* out, int n", "out[i] = in[i] * out[i];", [], []),
    "in_place": ("int* out, int n, Table t", "out[i] = t.v[i & 15];", [], []),
    "literal": (FLOATS, "out[i] = in[i] * 0.1;", ["fp64"], []),
    "divides": (FLOATS, "out[i] = in[i % n * 3 / n];", ["division"], []),
    "wide": ("const long* in, long* out, int n", "out[i] = in[i] / in[i + 1];", ["division-64"], []),
    "indexes": (
        FLOATS,
        "float h[32] = {}; for (int j = 0; j < n; ++j) h[j & 31] += in[j]; out[i] = h[i & 31];",
        ["local-array"],
        ["array"],
    ),
    "copies": (
        "int* out, int n, Table t",
        "int own[16]; for (int j = 0; j < 16; ++j) own[j] = t.v[j]; own[n]++; out[i] = own[i];",
        ["local-array"],
        ["array"],
    ),
    "allocates": (
        "int* out, int n",
        "int* p = (int*)alloca(4 * n); p[i] = 1; out[i] = p[n / 2];",
        ["dynamic-stack"],
        [],
    ),
    "casts": ("void* out, int n", "((double*)out)[i] /= n;", [], []),
    "passes": ("int* out, int n, const Table t", "out[i] = pick(t, i);", ["grid-constant"], ["parameter"]),
}


def test_findings(ptxlab):
    source = (
        "#include <cstdio>\n"
        + TABLE
        + "".join(kernel(name, body, parameters) for name, (parameters, body, *_) in SUSPECTS.items())
    )
    for position, found in enumerate(ptxlab.json("explain", ptxlab.write("k.cu", source), *SM_90)["kernels"]):
        _, _, kinds, causes = SUSPECTS[found["name"]]
        assert [(finding["kind"], finding["line"]) for finding in found["findings"]] == [
            (kind, 7 + 5 * position) for kind in kinds
        ]
        if found["name"] != "clean":
            assert [part["cause"] for part in found["stack"]] == causes, found["name"]
    assert explain(ptxlab, "k.cu", "-k", "indexes")["stack"][0]["name"] == "h"


def test_spills_occupancy_and_the_sweep(ptxlab):
    spilling = RESOURCES / "launch_bounds_spill.cu"
    ptxlab.run("explain", spilling, *SM_90, "--fail-on", "spills", status=1)
    rows = explain(ptxlab, spilling, "--sweep-registers")["register_sweep"]
    assert (
        rows[0]["spill_store_bytes"] > 0 == rows[-1]["spill_store_bytes"]
        and rows[0]["occupancy"] > rows[-1]["occupancy"]
    )
    occupancy = explain(ptxlab, RESOURCES / "seventy_five_variables.cu", "--block", "256")["occupancy"]
    assert [occupancy[key] for key in ("blocks", "limits", "registers_to_save", "next_warps")] == [
        4,
        ["registers"],
        12,
        40,
    ]
    occupancy = explain(ptxlab, RESOURCES / "local_array.cu", "--block", "128", "--shared", "50K")["occupancy"]
    assert [occupancy[key] for key in ("blocks", "limits", "shared_bytes_to_save")] == [4, ["shared memory"], 5632]


def test_compare_says_why(ptxlab):
    variants = ("--variant", "free=-DMIN_BLOCKS=1", "--variant", "tight=", "--only", "code")
    why = ptxlab.json("compare", RESOURCES / "launch_bounds_spill.cu", *SM_90, *variants)["comparisons"][0]["why"]
    assert "spills" in why[0] and "0 -> 16 bytes" in why[0] and "then at 30" in why[1]


def test_show_annotates(ptxlab):
    options = ("-k", "halve", "--annotate", "--live", "--schedule", *SM_90)
    text = ptxlab.run("show", ROOT / "examples/shift_vs_divide/shift_vs_divide.cu", *options).stdout
    line = text[text.index("in[i] / 2;") :]
    for phrase in (
        "r8 shifted right by 1, keeping the sign",
        "R2 + the sign bit of R2",
        "5 live",
        "{stall",
        "the parameter n",
    ):
        assert phrase in line


@pytest.mark.gpu
def test_occupancy_is_the_drivers(ptxlab):
    source = "".join(
        (RESOURCES / f"{name}.cu").read_text().replace(" k(", f" {name}(")
        for name in ("seventy_five_variables", "local_array")
    )
    source += 'extern "C" ' + kernel("tiles", "__shared__ int s[5000]; s[i] = in[i]; __syncthreads(); out[i] = s[n];")
    source += 'extern "C" ' + kernel("barriers", 'asm volatile("bar.sync 9;"); out[i] = in[i];')
    ptxlab.nvcc("-cubin", "-arch=native", ptxlab.write("k.cu", source))
    driver = ctypes.CDLL("libcuda.so.1")
    context, module, function, blocks = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int()
    assert (
        driver.cuInit(0)
        == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        == driver.cuCtxSetCurrent(context)
        == 0
    )
    assert driver.cuModuleLoad(ctypes.byref(module), bytes(ptxlab.folder / "k.cubin")) == 0
    for shared in (0, 1000, 9000, 30000, 70000):
        for found in ptxlab.json("explain", "k.cubin", "--shared", shared)["kernels"]:
            assert driver.cuModuleGetFunction(ctypes.byref(function), module, found["symbol"].encode()) == 0
            assert driver.cuFuncSetAttribute(function, 8, shared) == 0
            for point in found["occupancy"]["curve"]:
                query = (ctypes.byref(blocks), function, point["block"], ctypes.c_size_t(shared))
                assert driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(*query) == 0
                assert blocks.value * point["block"] // 32 == point["warps"], (found["name"], shared, point)


def test_accumulators_are_put_down_to_their_array(ptxlab):
    source = """__global__ void product(const float* a, const float* b, float* c, int depth) {
      float sums[8][8] = {}, left[8], right[8];
      int row = threadIdx.x / 16;
      for (int k = 0; k < depth; ++k) {
        for (int i = 0; i < 8; ++i) left[i] = a[(row * 8 + i) * depth + k];
        for (int j = 0; j < 8; ++j) right[j] = b[k * 128 + threadIdx.x % 16 * 8 + j];
        for (int i = 0; i < 8; ++i)
          for (int j = 0; j < 8; ++j)
            sums[i][
                 j] += left[i] * right[j];
      }
      for (int i = 0; i < 64; ++i) c[threadIdx.x * 64 + i] = sums[i / 8][i % 8];
    }"""
    (explained,) = ptxlab.json("explain", ptxlab.write("k.cu", source), "--arch", "sm_90")["kernels"]
    held = {value.get("name"): len(value["registers"]) for value in explained["pressure"]["live_at_peak"]}
    assert held["sums[]"] == 64 and held.get("row", 0) <= 1

"""Faults of the kinds that people ship, and correct kernels that look like them. None needs a GPU."""

import resource
import subprocess

import pytest
from harness import FEW_HEADERS, INDEX, case_pairs, cases, comparer, pair

ON_THE_CPU = ("--only", "results", "--device", "cpu", "--arch", "sm_90")
SAME = {"identical", "proved", "bounded", "tested"}
FAULTY = {"differ", "unsafe"}
FLOATS = "const float* in, float* out, int n"
ROWS = "const float* in, float* out, int width"


def kernels(first, second, parameters="const int* in, int* out, int n", prelude=""):
    return prelude + "".join(
        f"\n__global__ void {name}({parameters}) {{\n{INDEX} int t = threadIdx.x;\n{body}\n}}"
        for name, body in [("a", first), ("b", second)]
    )


def softmax(last, top="-INFINITY"):
    return (
        f"if (i >= n) return; float top = {top}, sum = 0; for (int k = 0; k < 4; ++k) top = fmaxf(top, in[4 * i + k]);"
        f"for (int k = 0; k < 4; ++k) sum += __expf(in[4 * i + k] - top);"
        f"float e = __expf(in[4 * i] - top); out[i] = {last};"
    )


def block_sum(load):
    return (
        f"__shared__ int s[1024]; s[t] = {load}; __syncthreads();"
        "for (int d = blockDim.x / 2; d > 0; d /= 2) { if (t < d) s[t] += s[t + d]; __syncthreads(); }"
        "if (t == 0) out[blockIdx.x] = s[0];"
    )


EACH_COLUMN = (
    "size_t row = (size_t)blockIdx.x * width;for (int c = t; c < {}; c += blockDim.x) out[row + c] = in[row + c];"
).format
SEARCH = (
    "if (i >= n) return; int low = 0, high = n;"
    "while (low < high) {{ int mid = (low + high) / 2; if ({}) low = mid + 1; else high = mid; }} out[i] = low;"
).format
SCAN = "if (i >= n) return; int at = 0; while (at < n && in[at] < keys[i]) ++at; out[i] = at;"
# The verdicts that are right, words that the reason must have, the kernels, and any options.
PAIRS = {
    "a tag that arithmetic destroys": (
        {"differ"},
        "both are NaNs",
        pair("out[i] = in[i] > 0 ? 0 : in[i];", "out[i] = in[i] > 0 ? 0 : __fmul_rn(in[i], n / n);", FLOATS),
    ),
    "NaNs that both compute": (
        {"proved"},
        "",
        pair("out[i] = in[i] + in[i];", "out[i] = __fmul_rn(in[i], 1 + (n > 0));", FLOATS),
    ),
    "padding that one side copies": (
        {"differ"},
        "no member of",
        pair(
            "out[i].c = in[i].c, out[i].x = in[i].x;",
            "((int2*)out)[i] = ((const int2*)in)[i];",
            "const P* in, P* out, int n",
            "struct __align__(8) P { char c; int x; };",
        ),
    ),
    "a union passed by value": (
        {"differ"},
        "",
        pair(
            "out[i] = u.whole;",
            "out[i] = u.low;",
            "U u, long long* out, int n",
            "union U { unsigned low; long long whole; };",
        ),
    ),
    "statics that keep in step": (
        {"proved"},
        "",
        pair(
            "static int calls; if (i == 0) out[0] = calls++;",
            "static int calls; if (i < 1 && i > -n) out[0] = (calls += 1) - 1;",
            "int* out, int n",
        ),
    ),
    "statics that count in other units": (
        {"tested"},
        "",
        pair(
            "static int calls; if (i == 0) out[0] = calls++;",
            "static int calls; if (i == 0) out[0] = calls / 2, calls += 2;",
            "int* out, int n",
        ),
    ),
    "a global that differs once it has grown": (
        {"differ"},
        "",
        pair(
            "if (i == 0) out[0] = g++;",
            "if (i == 0) out[0] = g++ & 0xffff;",
            "int* out, int n",
            "__device__ int g = 1;",
        ),
    ),
    "a count of launches that changes its step": (
        {"differ"},
        "launches in a row",
        pair(
            "if (i == 0) out[0] = h++;",
            "if (i == 0) out[0] = h, h += 1 + (h > 90);",
            "int* out, int n",
            "__device__ int h = 7;",
        ),
    ),
    "one tile is no proof of rounding": (
        {"differ"},
        "",
        kernels(
            *(
                "__shared__ float s[32][33]; int x = blockIdx.x * 32, y = blockIdx.y * 32, r = threadIdx.y;"
                f"s[r][t] = in[(y + r) * n + x + t]; __syncthreads(); out[({p} + r) * n + {q} + t] = s[t][r];"
                for p, q in ("xy", "yx")
            ),
            FLOATS,
        ),
    ),
    "a rare read before the buffer": (
        {"unsafe"},
        "in[-5]",
        pair("out[i] = in[i];", "int x = in[i]; if (x * 77777 == 0x1234567) ((volatile int*)in)[-5]; out[i] = x;"),
    ),
    "a rare read past a stated size": (
        {"unsafe"},
        "outside its",
        pair("out[i] = in[i];", "int x = in[i]; if (x * 77777 == 0x1234567) ((volatile int*)in)[n + 5]; out[i] = x;"),
        "--arg",
        "in=i32[n]",
    ),
    "a tail that vectors drop": (
        {"differ"},
        "a multiple of 8",
        kernels(EACH_COLUMN("width"), EACH_COLUMN("width / 8 * 8"), ROWS),
    ),
    "rows longer than a block": (
        {"differ"},
        "--size 2080",
        kernels(EACH_COLUMN("width"), EACH_COLUMN("min(width, 1024)"), ROWS),
    ),
    "a flag that steers": (
        {"differ"},
        "flip=0",
        pair("out[i] = in[i * (2 - flip)];", "out[i] = in[i];", "const int* in, int* out, int n, bool flip"),
    ),
    "a signed offset that wraps": (
        {"unsafe"},
        "from n = 46341",
        kernels(EACH_COLUMN("width"), EACH_COLUMN("width").replace("size_t row = (size_t)", "int row = "), ROWS),
    ),
    "a lost check for null": (
        {"unsafe"},
        "bias=null",
        pair(
            "out[i] = in[i] + (bias ? bias[i] : 0);",
            "out[i] = in[i] + bias[i];",
            "const int* in, const int* bias, int* out, int n",
        ),
    ),
    "a lost check for an empty slot": (
        FAULTY,
        "slot=-1",
        pair(
            "if (slot[i] >= 0) out[slot[i]] = in[i];",
            "out[slot[i]] = in[i];",
            "const int* in, const int* slot, int* out, int n",
        ),
    ),
    "a stride that wraps": (
        {"unsafe"},
        "stride = ",
        pair(
            "out[i] = in[(size_t)i * stride];", "out[i] = in[i * stride];", "const int* in, int* out, int n, int stride"
        ),
    ),
    "an index in the data that wraps": (
        {"unsafe"},
        "page[i] = ",
        pair(
            "out[i] = in[(size_t)page[i] * 16];",
            "out[i] = in[page[i] * 16];",
            "const int* in, const int* page, int* out, int n",
        ),
    ),
    "an offset that misaligns a vector": (
        {"unsafe"},
        "misaligned",
        pair(
            "out[i] = in[2 * i + offset] + in[2 * i + offset + 1];",
            "int2 v = *(const int2*)(in + 2 * i + offset); out[i] = v.x + v.y;",
            "const int* in, int* out, int n, int offset",
        ),
    ),
    "a block of one warp": (
        SAME,
        "",
        kernels(
            block_sum("in[blockIdx.x * 32 + t]").replace("1024", "32"),
            "int x = in[blockIdx.x * blockDim.x + t]; for (int d = 16; d > 0; d /= 2) x += __shfl_down_sync(~0u, x, d);"
            "if (t == 0) out[blockIdx.x] = x;",
        ),
    ),
    "the same index behind a branch on the data": (
        SAME,
        "",
        kernels(
            "out[i] = in[i];",
            "__shared__ volatile int s[1024]; s[t] = 3; while (s[t] > 0) s[t] = s[t] - 1; out[i] = in[i];",
            "const int* in, int* out",
        ),
    ),
    "a thread for each column": (
        SAME,
        "",
        kernels(EACH_COLUMN("width"), "size_t at = (size_t)blockIdx.x * width + t; out[at] = in[at];", ROWS),
    ),
    "a tile that is copied for a block of fixed size": (
        SAME,
        "",
        kernels(
            "out[i] = in[i ^ 1];",
            "__shared__ int s[256]; auto all = cooperative_groups::this_thread_block();"
            "cooperative_groups::memcpy_async(all, s, in + blockIdx.x * 256, sizeof s); cooperative_groups::wait(all);"
            "out[i] = s[t ^ 1];",
            prelude="#include <cooperative_groups/memcpy_async.h>",
        ),
    ),
    "a maximum that starts at zero": ({"differ"}, "", kernels(softmax("e / sum"), softmax("e / sum", "0"), FLOATS)),
    "a product for a quotient": (
        {"differ"},
        "",
        kernels(softmax("e / sum"), softmax("e * sum"), FLOATS),
    ),
    "a reciprocal for a quotient": (
        {"unknown"},
        "only a GPU",
        kernels(softmax("e / sum"), softmax("e * __frcp_rn(sum)"), FLOATS),
    ),
    "a lost term among float atomics": (
        {"differ"},
        "",
        pair("atomicAdd(out, in[i]);", "if (i % 8 != 3) atomicAdd(out, in[i]);", FLOATS),
    ),
    "partial sums of other shares": (
        {"unknown"},
        "--block",
        kernels(
            block_sum("i < n ? in[i] : 0"),
            block_sum("(j < n ? in[j] : 0) + (j + blockDim.x < n ? in[j + blockDim.x] : 0)").replace(
                "__shared__", "int j = i + blockIdx.x * blockDim.x; __shared__"
            ),
        ),
    ),
    "a block that an assertion asks for": (
        SAME,
        "",
        kernels(
            "if (i < n) out[i] = in[i];",
            "assert(blockDim.x == 96 && n % 2 == 0); int j = blockIdx.x * 96 + t; if (j < n) out[j] = in[j];",
            prelude="#include <cassert>",
        ),
    ),
    "a search of sorted data": (
        SAME,
        "",
        kernels(SCAN, SEARCH("in[mid] < keys[i]"), "const int* in, const int* keys, int* out, int n"),
        "--size",
        "64",
    ),
    "the wrong end of a run": (
        {"differ"},
        "",
        kernels(SCAN, SEARCH("in[mid] <= keys[i]"), "const int* in, const int* keys, int* out, int n"),
        "--size",
        "64",
    ),
    "a buffer in an integer": (
        SAME,
        "",
        pair("out[i] = in[i];", "out[i] = __ldcs(in + i);", "const int* in, int* out, int n, unsigned long long spare"),
        "--arg",
        "spare=i32[4]",
    ),
    "a non-coherent load of what is then replaced": (
        {"tested"},
        "non-coherent",
        pair("out[i] = out[i] * 3;", "out[i] = __ldg(out + i) * 3;", "int* out, int n"),
    ),
    "a generic address cut to 32 bits": (
        {"unsafe"},
        "cvta",
        kernels(
            *(
                "__shared__ int s[256]; s[t] = in[i]; __syncthreads(); int v;"
                f'asm volatile("ld.shared.s32 %0, [%1];" : "=r"(v) : "r"((unsigned){cast}(s + (t ^ 1))) : "memory");'
                "out[i] = v;"
                for cast in ("__cvta_generic_to_shared", "(size_t)")
            )
        ),
    ),
}


def swapped(source):
    return source.replace(" a(", " c(").replace(" b(", " a(").replace(" c(", " b(")


@pytest.fixture(scope="module")
def compared(module_ptxlab):
    pairs = case_pairs("faults") | {name: (source, tuple(options)) for name, (_, _, source, *options) in PAIRS.items()}
    pairs |= {f"swapped {name}": (swapped(pairs[name][0]), pairs[name][1]) for name in SWAPPED}
    comparison = comparer(module_ptxlab, pairs, *ON_THE_CPU, "--proof-time", 3)
    return lambda name: comparison(name)["results"]


SWAPPED = ["field_in_padding", "integer_in_a_float", "row_offset_wrap", "a rare read before the buffer"]
pytestmark = pytest.mark.xdist_group("faults")


@pytest.mark.parametrize("case", cases("faults"), ids=lambda case: case["name"])
def test_the_cases_hold(compared, case):
    results = compared(case["name"])
    assert results["verdict"] in {"equal": SAME, "caveat": SAME, "faulty": FAULTY}.get(
        case["truth"], {case["truth"]}
    ), results
    if results["verdict"] in SAME:
        assert bool(results["caveats"]) == (case["truth"] == "caveat")


@pytest.mark.parametrize("name", PAIRS)
def test_verdict(compared, name):
    verdicts, words, *_ = PAIRS[name]
    results = compared(name)
    assert results["verdict"] in verdicts and words in results.get("reason", ""), results
    assert not results["reordered_sums"]
    assert "per block" not in results.get("reason", "")


@pytest.mark.parametrize("name", SWAPPED)
def test_swapping_the_sides_changes_no_verdict(compared, name):
    assert compared(f"swapped {name}")["verdict"] == compared(name)["verdict"]


def test_limits_are_the_smallest_and_are_named(compared):
    assert "from n = 65537" in compared("row_offset_wrap")["reason"]
    limits = [
        assumption["text"] for assumption in compared("rows_moved_to_x")["assumptions"] if assumption["kind"] == "limit"
    ]
    assert any("at most 65535 blocks along y" in text for text in limits)
    assert "in a block of 96" in compared("vector_after_scalars")["caveats"][0]["message"]
    assert "with width = n" in compared("rows_moved_to_x")["reason"]


def test_a_line_in_a_header_is_named_with_its_file(ptxlab):
    ptxlab.write("put.cuh", "__device__ void put(int* out, int x) {\n  out[0] = x;\n}\n")
    results = ptxlab.compare(pair("out[i] = in[i];", "put(out, in[i]);", prelude='#include "put.cuh"'), *ON_THE_CPU)[
        "results"
    ]
    assert "at line 2 of put.cuh" in results["reason"]


def test_a_cap_on_the_address_space_changes_no_answer(ptxlab):
    source = ptxlab.write("k.cu", pair("out[i] = in[i] + 1;", "out[i] = in[i] + (blockIdx.x != 8000000);"))
    done = subprocess.run(
        [ptxlab.binary, "compare", source, "--device", "cpu", "--arch", "sm_90", "--size", "64K"],
        cwd=ptxlab.folder,
        env={**ptxlab.environment, "NVCC_APPEND_FLAGS": FEW_HEADERS},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30)),
        capture_output=True,
        text=True,
        check=True,
    )
    assert "Not the same function" in done.stdout and "an estimate for" in done.stdout

"""Host functions as the sides of a comparison."""

import pytest
from harness import CASES, cases, kernel, launch_of

FLOATS = "const float* in, float* out, int n"
GRID = "<<<(n + 255) / 256, 256>>>"
KERNELS = (
    "#include <cassert>\n__device__ int tickets;\n"
    + kernel("square", "out[i] = in[i] * in[i];", FLOATS)
    + kernel("cube", "out[i] = in[i] * in[i] * in[i];", FLOATS)
    + kernel("add_all", "atomicAdd(out, in[i]);", FLOATS)
    + kernel("add_backwards", "atomicAdd(out, in[n - 1 - i]);", FLOATS)
    + kernel("divide", "out[i] = in[i] / by;", FLOATS + ", float by")
    + kernel("count", "if (i == 0) out[0] = ++tickets;", FLOATS)
    + kernel("one", "if (i == 0) out[0] = 1;", FLOATS)
    + kernel("cells", "out[i] = in[i % rows];", FLOATS + ", int rows")
)
SQUARE = f"square{GRID}(in, out, n);"
SCRATCH = "float *t, s; cudaMalloc(&t, 4 * n);"
TOTAL = SCRATCH + "cudaMemset(t, 0, 4); {}" + GRID + "(in, t, n); cudaMemcpy(&s, t, 4, cudaMemcpyDeviceToHost);"


def functions(first, second, parameters=FLOATS, returns="void"):
    return f"{returns} a({parameters}) {{ {first} }}\nstatic {returns} b({parameters}) {{ {second} }}"


# The two functions, the verdict on their mathematics or else `unsafe`, and words from the reason.
PAIRS = {
    "returns the same sum": (
        functions(TOTAL.format("add_all") + "return s;", TOTAL.format("add_backwards") + "return s;", returns="float"),
        "tested",
        "",
    ),
    "returns another number": (functions(SQUARE + "return n;", SQUARE + "return n / 2;", returns="int"), "differ", ""),
    "reads back a rounded sum": (
        functions(*[TOTAL.format(name) + f"divide{GRID}(in, out, n, s);" for name in ("add_all", "add_backwards")]),
        "unknown",
        "host reads",
    ),
    "takes host arrays": (
        functions(
            SQUARE,
            f"{SCRATCH} cudaMemcpy(t, in, 4 * n, cudaMemcpyHostToDevice);"
            f" square{GRID}(t, t, n); cudaMemcpy(out, t, 4 * n, cudaMemcpyDeviceToHost);",
        ),
        "bounded",
        "",
    ),
    "takes a stream and a struct": (
        functions(
            "int n = p.n;" + SQUARE,
            "square<<<(p.n + 63) / 64, 64, 0, s>>>(in, out, p.n);",
            "const float* in, float* out, const Size& p, cudaStream_t s",
        ),
        "bounded",
        "",
    ),
    "takes a workspace": (
        f"void a({FLOATS}) {{ {SQUARE} }}\n"
        f"void b({FLOATS}, float* w) {{ square{GRID}(in, w, n); cudaMemcpy(out, w, 4 * n, cudaMemcpyDefault); }}",
        "bounded",
        "",
    ),
    "switches kernels by size": (
        functions(SQUARE, f"if (n < 500000) {SQUARE} else cube{GRID}(in, out, n);"),
        "differ",
        "",
    ),
    "keeps a count": (functions(f"one{GRID}(in, out, n);", f"count{GRID}(in, out, n);"), "differ", "in a second call"),
    "swaps two sides": (
        functions(
            *[f"int n = rows * cols; cells{GRID}(in, out, n, {side});" for side in ("rows", "cols")],
            "const float* in, float* out, int rows, int cols",
        ),
        "differ",
        "=2*n",
    ),
    "states its domain": (
        functions(SQUARE, "assert(n % 256 == 0); square<<<n / 256, 256>>>(in, out, n);"),
        "bounded",
        "Assertion",
    ),
    "reads fresh memory": (functions(SQUARE, f"{SCRATCH} square{GRID}(t, out, n);"), "unsafe", "uninitialised"),
    "overruns its scratch": (
        functions(SQUARE, f"float* t; cudaMalloc(&t, n); square{GRID}(in, t, n); {SQUARE}"),
        "unsafe",
        "outside its 256 bytes",
    ),
    "uses freed memory": (
        functions(SQUARE, f"{SCRATCH} cudaFree(t); square{GRID}(in, t, n); {SQUARE}"),
        "unsafe",
        "freed",
    ),
    "caps its grid": (functions(SQUARE, "square<<<min((n + 255) / 256, 256), 256>>>(in, out, n);"), "differ", ""),
    "leaves nothing behind": (
        functions(*[f"{SCRATCH} {name}{GRID}(in, t, n);" for name in ("square", "cube")]),
        "unknown",
        "nothing to compare",
    ),
    "uses a pointer on the host": (functions(SQUARE, "out[0] = in[0];"), "unknown", "is to device memory"),
    "frees an array": (functions(SQUARE, "cudaFreeMipmappedArray(nullptr);"), "unknown", "cudaFreeMipmappedArray"),
}
CASE_PAIRS = {
    case["name"]: ((CASES / "programs" / f"{case['name']}.cu").read_text(), truth, "")
    for case in cases("programs")
    if case["kind"] == "functions"
    for truth in [{"same": "bounded"}.get(case["truth"], case["truth"])]
}
# There is no proof of what a host does with the data.
CASE_PAIRS["read_back"] = (CASE_PAIRS["read_back"][0], "tested", "")
# The case allows either word for a launch that fails.
CASE_PAIRS["grid_too_tall"] = (CASE_PAIRS["grid_too_tall"][0], "unsafe", "65535 blocks along y")


def compare_all(tool, pairs, *options):
    bodies = [f"namespace c{number} {{\n{source}\n}}" for number, (source, _, _) in enumerate(pairs.values())]
    tool.write(
        "f.cu",
        "\n".join([KERNELS, "struct Size { int n; };", *bodies, "int elsewhere(); int main() { return elsewhere(); }"]),
    )
    chosen = [f"--pair=c{number}::a:c{number}::b" for number in range(len(pairs))]
    return dict(zip(pairs, tool.json("compare", "f.cu", *chosen, *options)["comparisons"], strict=True))


@pytest.mark.parametrize("pairs", [PAIRS, CASE_PAIRS], ids=["kinds", "cases"])
def test_verdicts(ptxlab, pairs):
    found = {}
    for name, comparison in compare_all(ptxlab, pairs, "--only", "results").items():
        results, words = comparison["results"], pairs[name][2]
        reasons = results.get("reason", "") + results["math"]["reason"]
        found[name] = (
            "unsafe" if results["verdict"] == "unsafe" else results["math"]["verdict"],
            words if words in reasons else reasons,
        )
    assert found == {name: tuple(pair[1:]) for name, pair in pairs.items()}


def test_one_function_in_two_files(ptxlab):
    for name, grid in (("old.cu", "(n + 63) / 64"), ("new.cu", "n / 64")):
        ptxlab.write(
            name,
            kernel("twice", "out[i] = 2 * in[i];")
            + f"void run(int* in, int* out, int n) {{ twice<<<{grid}, 64>>>(in, out, n); }}",
        )
    options = ["old.cu", "new.cu", "--pair", "run:run", "--only", "results"]
    comparison = ptxlab.json("compare", *options, "--size", "100", "--arg", "in=7")["comparisons"][0]
    assert comparison["results"]["witness"]["output"] == "out[64]"
    assert launch_of(comparison)["in"] == "int[n]:7"
    assert "make their own launches" in ptxlab.error("compare", *options, "--block", "32")
    assert "no kernel matches 'walk'" in ptxlab.error("compare", "old.cu", "--pair", "walk:run")


def test_kernels_take_the_launch_that_the_source_has(ptxlab):
    comparison = ptxlab.compare(
        kernel("a", "out[i] = in[i];")
        + kernel("b", "out[i] = in[i] + (threadIdx.x > 511);")
        + """#define UP(x, y) (((x) + (y) - 1) / (y))
        void run(int* in, int* out, int count) {
          dim3 block(1024);
          a<<<UP(count, 96), 96>>>(in, out, count);
          b<<<(count + block.x - 1) / block.x, block>>>(in, out, count);
        }""",
        "--only",
        "results",
    )
    assert (launch_of(comparison)["block of a"], launch_of(comparison)["block of b"]) == ("96", "1024")
    assert comparison["results"]["verdict"] == "differ"


@pytest.mark.gpu
def test_only_what_runs_as_one_stream_is_timed(ptxlab):
    both = (
        "cudaStream_t q[2]; for (int i : {0, 1}) cudaStreamCreate(q + i),"
        " square<<<(n + 255) / 256, 256, 0, q[i]>>>(in, i ? t : out, n);"
    )
    pairs = {
        "fused": CASE_PAIRS["fused"],
        "read_back": CASE_PAIRS["read_back"],
        "streams": (functions(SQUARE, SCRATCH + both), "", ""),
    }
    found = compare_all(ptxlab, pairs, "--size", "16K")
    assert [each["results"]["verdict"] for each in found.values()] == ["tested"] * 3
    assert found["fused"]["speed"]["verdict"] == "faster"
    assert "waits for the GPU" in found["read_back"]["speed"]["reason"]
    assert "several streams" in found["streams"]["speed"]["reason"]

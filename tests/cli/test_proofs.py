"""The results verdict without a GPU. Each case is a pair of kernels with its verdict on top."""

import pytest
from harness import INDEX, Ptxlab, case_pairs, cases, comparer, kernel, pair, words

FLOATS = "const float* in, float* out, int n"
WORDS = "const unsigned* in, unsigned* out, int n"
MATRICES = "const float* x, const float* y, float* out, int n"
HALF = "#include <cuda_fp16.h>"
PLANE = "int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;"
ON_THE_CPU = ("--only", "results", "--device", "cpu", "--arch", "sm_90")
STRIDE = "blockDim.x * gridDim.x"


def bodies(first, second, parameters="const int* in, int* out, int n"):
    """Kernels with no index check of their own."""
    return "".join(
        f"__global__ void {name}({parameters}) {{\n{INDEX}\n{body}\n}}\n"
        for name, body in [("a", first), ("b", second)]
    )


def tree_sum(kind, operation="s[t] += s[t + d]"):
    return (
        f"__shared__ {kind} s[256]; int t = threadIdx.x; s[t] = i < n ? in[i] : 0; __syncthreads();\n"
        f"for (int d = 128; d > 0; d /= 2) {{ if (t < d) {operation}; __syncthreads(); }}\n"
        "if (t == 0) out[blockIdx.x] = s[0];"
    )


def shuffle_sum(kind, value="in[i]"):
    return (
        f"__shared__ {kind} s[8]; int t = threadIdx.x; {kind} v = i < n ? {value} : 0;\n"
        "for (int d = 16; d > 0; d /= 2) v += __shfl_down_sync(~0u, v, d);\n"
        "if (t % 32 == 0) s[t / 32] = v; __syncthreads();\n"
        "if (t == 0) { for (int w = 1; w < 8; ++w) v += s[w]; out[blockIdx.x] = v; }"
    )


def dot(term):
    loop = f"float s = 0; for (int k = 0; k < n; ++k) s += {term};"
    return f"{PLANE} if (r >= n || c >= n) return; {loop} out[r * n + c] = s;"


TILED = f"""{PLANE} __shared__ float p[16][16], q[16][16]; int u = threadIdx.x, v = threadIdx.y; float s = 0;
for (int k = 0; k < n; k += 16) {{
  p[v][u] = x[r * n + k + u]; q[v][u] = y[(k + v) * n + c]; __syncthreads();
  for (int j = 0; j < 16; ++j) s += p[v][j] * q[j][u];
  __syncthreads();
}}
out[r * n + c] = s;"""
SUM_OF_PRODUCTS = dot("x[r * n + k] * y[k * n + c]")
HALVE = "out[i] = in[i] / 2;"
BIASED_SHIFT = "int x = in[i]; out[i] = x < 0 ? -(int)((0u - x) >> 1) : x >> 1;"

PAIRS = {
    "signed halves": ("proved", pair(HALVE, BIASED_SHIFT)),
    "assumed sign": ("proved", pair(HALVE, "out[i] = in[i] >> 1;"), "--assume", "in[i] >= 0"),
    "given range": ("proved", pair(HALVE, "out[i] = in[i] >> 1;"), "--arg", "in=0..100"),
    "assumed too little": ("differ", pair(HALVE, "out[i] = in[i] >> 1;"), "--assume", "in[i] < 0 && in[i] > -99"),
    "absolute value": ("proved", pair("out[i] = abs(in[i]);", "out[i] = max(in[i], (int)(0u - in[i]));")),
    "bit count": (
        "proved",
        pair(
            "out[i] = __popc(in[i]);",
            "unsigned x = in[i]; x -= x >> 1 & 0x55555555; x = (x & 0x33333333) + (x >> 2 & 0x33333333);"
            " out[i] = ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;",
            WORDS,
        ),
    ),
    "bit count by loop": (
        "proved",
        pair(
            "out[i] = __popc(in[i] & 255);",
            "unsigned c = 0; for (unsigned x = in[i] & 255; x; x >>= 1) c += x & 1; out[i] = c;",
            WORDS,
        ),
    ),
    "magic remainder": (
        "proved",
        pair(
            "out[i] = in[i] % 10;",
            'unsigned x = in[i], q; asm("div.u32 %0, %1, 10;" : "=r"(q) : "r"(x)); out[i] = x - 10 * q;',
            WORDS,
        ),
    ),
    "wrong magic": ("differ", pair("out[i] = in[i] / 1000;", "out[i] = __umulhi(in[i], 0x10624dd4) >> 6;", WORDS)),
    "float half": (
        "proved",
        pair("out[i] = __fdiv_rn(in[i], 2.0f);", "out[i] = __fmul_rn(in[i], 0.25f + 0.25f * (n > 0));", FLOATS),
    ),
    "a NaN that only one computes": (
        "tested",
        pair("out[i] = fabsf(in[i]);", "out[i] = __int_as_float(__float_as_int(in[i]) & 0x7fffffff);", FLOATS),
    ),
    "negative zero": ("differ", pair("out[i] = fabsf(in[i]);", "out[i] = in[i] < 0 ? -in[i] : in[i];", FLOATS)),
    "one bad float": (
        "differ",
        pair("out[i] = in[i] + 1;", "out[i] = in[i] * 3 == 37.03125f ? 0 : in[i] + 1;", FLOATS),
    ),
    "same approximation": (
        "proved",
        pair("out[i] = __expf(in[i]) * 2;", "float e = __expf(__ldcs(in + i)); out[i] = 2 * e;", FLOATS),
    ),
    "approximate against exact": ("unknown", pair("out[i] = rsqrtf(in[i]);", "out[i] = 1 / sqrtf(in[i]);", FLOATS)),
    "wrong sigmoid": ("differ", pair("out[i] = 1 / (1 + expf(-in[i]));", "out[i] = 1 / (1 + expf(in[i]));", FLOATS)),
    "fused as written": (
        "proved",
        pair(
            "out[i] = in[2 * i] * in[2 * i] - in[2 * i + 1] * in[2 * i + 1];",
            "float y = __ldcs(in + 2 * i + 1); out[i] = fmaf(in[2 * i], in[2 * i], -__fmul_rn(y, y));",
            FLOATS,
        ),
    ),
    "halves in pairs": (
        "proved",
        pair(
            "out[2 * i] = __hadd(in[2 * i], in[2 * i]); out[2 * i + 1] = __hadd(in[2 * i + 1], in[2 * i + 1]);",
            "half2 v = ((half2*)in)[i]; ((half2*)out)[i] = __hadd2(v, v);",
            "const half* in, half* out, int n",
            HALF,
        ),
    ),
    "bytes in words": (
        "proved",
        pair(
            "for (int j = 0; j < 4; ++j) out[4 * i + j] = ~in[4 * i + j];",
            "((unsigned*)out)[i] = ~((const unsigned*)in)[i];",
            "const unsigned char* in, unsigned char* out, int n",
        ),
    ),
    "table": (
        "proved",
        pair(
            "out[i] = squares[in[i] & 3];",
            "out[i] = (in[i] & 3) * (in[i] & 3);",
            prelude="__constant__ int squares[4] = {0, 1, 4, 9};",
        ),
    ),
    "gather": (
        "proved",
        pair(
            "out[i] = in[at[i]] / 2;",
            BIASED_SHIFT.replace("in[i]", "in[at[i]]"),
            "const int* in, const int* at, int* out, int n",
        ),
    ),
    "rare scalar": (
        "differ",
        pair(
            "out[i] = in[i] + k;",
            "out[i] = k * 77777 == 0x1234567 ? 0 : in[i] + k;",
            "const int* in, int* out, int n, int k",
        ),
    ),
    "rare size": ("differ", pair(HALVE, "out[i] = n == 777 ? 0 : in[i] / 2;")),
    "millionth block": ("differ", pair("out[i] = in[i] + 1;", "out[i] = in[i] + (blockIdx.x != 1000000);")),
    "rare overrun": (
        "unsafe",
        pair(
            HALVE,
            "volatile int t[4] = {1, 2, 3, n}; out[i] = in[i] * 77777 == 0x1234567 ? t[in[i] & 15] : in[i] / 2;",
        ),
    ),
    "counting atomics": ("proved", pair("if (in[i] > 0) atomicAdd(out, 1);", "atomicAdd(out, in[i] > 0);")),
    "grid stride": (
        "proved",
        bodies(*(f"for (; i < n; i += {STRIDE}) {{ {body} }}" for body in (HALVE, BIASED_SHIFT))),
    ),
    "unrolled grid stride": (
        "proved",
        bodies(*(f"int s = {STRIDE}; for (; i < n; i += s) {{ {body} }}" for body in (HALVE, BIASED_SHIFT))),
    ),
    "grid stride in place": (
        "proved",
        bodies(
            *(
                f"for (size_t j = i; j < n; j += {STRIDE}) out[j] = {value};"
                for value in ("2 * in[j] + out[j]", "out[j] + 2 * __ldcs(in + j)")
            ),
            "const float* in, float* out, size_t n",
        ),
    ),
    "grid stride or not": ("proved", bodies(f"for (; i < n; i += {STRIDE}) {HALVE}", f"if (i < n) {HALVE}")),
    "rare in a later round": (
        "differ",
        bodies(
            f"for (; i < n; i += {STRIDE}) {HALVE}",
            f"for (int k = 0; i < n; i += {STRIDE}, ++k) out[i] = k == 1 && in[i] * 77777 == 0x1234567 ? 0 :"
            " in[i] / 2;",
        ),
    ),
    "matrix product": (
        "proved",
        bodies(
            *(
                dot(f"x[r * n + k] * {factor}")
                for factor in ("fabsf(y[k * n + c])", "__int_as_float(__float_as_int(y[k * n + c]) & 0x7fffffff)")
            ),
            MATRICES,
        ),
    ),
    "transpose": (
        "proved",
        bodies(
            *(
                f"{PLANE} if (r < n && c < n) out[c * n + r] = {value};"
                for value in ("in[r * n + c]", "__ldcs(in + r * n + c)")
            )
        ),
    ),
    "loop or formula": (
        "bounded",
        pair(
            "unsigned s = 0; for (int k = 0; k < m; ++k) s = s * 3 + in[i]; out[i] = s;",
            "unsigned s = 0;\n#pragma unroll 1\nfor (int k = m; k > 0; --k) s = s * 3 + in[i]; out[i] = s;",
            WORDS + ", int m",
        ),
    ),
    "two a thread": (
        "bounded",
        bodies(f"if (i < n) {HALVE}", "for (int j = 2 * i; j < 2 * i + 2 && j < n; ++j) out[j] = in[j] / 2;"),
    ),
    "tree or shuffles": ("bounded", bodies(tree_sum("unsigned"), shuffle_sum("unsigned"), WORDS), "--block", 256),
    "rare in a block sum": (
        "differ",
        bodies(tree_sum("unsigned"), shuffle_sum("unsigned", "(in[i] * 77777 == 0x1234567 ? 0 : in[i])"), WORDS),
        "--block",
        256,
    ),
    "other terms in a block sum": (
        "bounded",
        bodies(
            tree_sum("int").replace("in[i]", "in[i] / 2"),
            shuffle_sum("int", "(in[i] < 0 ? -(int)((0u - in[i]) >> 1) : in[i] >> 1)"),
        ),
        "--block",
        256,
    ),
    "tiles": ("bounded", bodies(SUM_OF_PRODUCTS, TILED, MATRICES)),
    "scatter": (
        "tested",
        pair(
            "out[at[i]] = in[i] / 2;",
            BIASED_SHIFT.replace("out[i]", "out[at[i]]"),
            "const int* in, const int* at, int* out, int n",
        ),
    ),
    "truth values": (
        "proved",
        pair("out[i] = in[i] ? 5 : 0;", "out[i] = 5 * in[i];", "const bool* in, int* out, int n"),
    ),
    "remainder": (
        "proved",
        pair(
            "out[i] = in[i] % n;",
            'int q; asm("div.s32 %0, %1, %2;" : "=r"(q) : "r"(in[i]), "r"(n)); out[i] = in[i] - q * n;',
        ),
    ),
    "async copy": (
        "bounded",
        bodies(
            *(
                f"__shared__ int s[256]; int t = threadIdx.x; {fill} __syncthreads(); out[i] = s[t ^ 1];"
                for fill in (
                    "s[t] = in[i];",
                    "__pipeline_memcpy_async(s + t, in + i, 4); __pipeline_commit(); __pipeline_wait_prior(0);",
                )
            )
        ).replace("__global__", "#include <cuda_pipeline.h>\n__global__", 1),
    ),
    "rare beside a negative counter": (
        "differ",
        bodies(
            *(
                f"for (int x = i - n; x < 0; x += {STRIDE}) out[x + n] = {value};"
                for value in ("in[x + n]", "in[x + n] * 77777 == 0x1234567 ? 0 : in[x + n]")
            )
        ),
    ),
    "grid that grows slowly": (
        "differ",
        pair(HALVE, "out[i] = blockIdx.x == 1 && in[i] * 77777 == 0x1234567 ? 0 : in[i] / 2;"),
        "--grid",
        "ceil(n/16384)",
    ),
    "scalar in terms of n": (
        "bounded",
        pair("out[i] = in[i];", "out[i] = m == 2 && in[i] * 77777 == 0x1234567 ? 0 : in[i];", WORDS + ", int m"),
        "--arg",
        "m=n/2048",
    ),
    "lost atomic": ("unsafe", pair("atomicAdd(out, in[i]);", "out[0] += in[i];")),
    "neighbour in place": (
        "unsafe",
        pair(
            "out[i] = in[i];",
            "out[i] = in[i]; if (i > 0) out[i - 1] = in[i - 1] + (out[i] != in[i]) + (out[i - 1] == 7);",
        ),
    ),
    "before the start": ("unsafe", pair("out[i] = i > 0 ? in[i - 1] : 0;", "out[i] = in[i - 1];")),
}


def results_of(ptxlab, source, *options):
    return ptxlab.compare(source, *ON_THE_CPU, *options)["results"]


@pytest.fixture(scope="module")
def known(module_ptxlab):
    return comparer(module_ptxlab, case_pairs("pairs"), *ON_THE_CPU)


@pytest.mark.xdist_group("known pairs")
@pytest.mark.parametrize("case", cases("pairs"), ids=lambda case: case["name"])
def test_the_cases_hold(known, case):
    results = known(case["name"])["results"]
    assert results["verdict"] in (words(case["results"], ",") or ["proved", "bounded", "tested"])
    assert case["assumption"] in ["-", *(assumption["kind"] for assumption in results["assumptions"])]
    assert ("witness" in results) == (results["verdict"] == "differ")


def options_of(name):
    verdict, _, *options = PAIRS[name]
    # A slow machine must not change a verdict.
    return ("--proof-time", 60 if verdict not in ("tested", "unknown") else 2, *options)


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory, shared_cache):
    pairs = {name: (case[1], options_of(name)) for name, case in PAIRS.items()}
    return comparer(Ptxlab(tmp_path_factory.mktemp("pairs"), shared_cache), pairs, *ON_THE_CPU)


@pytest.mark.xdist_group("verdicts")
@pytest.mark.parametrize("name", PAIRS)
def test_verdict(verdicts, name):
    results = verdicts(name)["results"]
    assert results["verdict"] == PAIRS[name][0], results


def test_a_stated_size_is_never_varied(ptxlab):
    def results(second):
        source = pair("out[i] = in[i] + n;", second)
        return ptxlab.compare(source, "--arg=n=256", "--only=results", "--device=cpu")["results"]

    same = results("out[i] = in[i] + 256;")
    assert same["verdict"] == "proved" and {"kind": "user", "text": "n is 256"} in same["assumptions"]
    assert results("out[i] = in[i] * 77 == 12345 && i == 200 ? 0 : in[i] + 256;")["witness"]["n"] == 256


def test_a_witness_meets_the_assumptions(ptxlab):
    results = results_of(ptxlab, pair(HALVE, "out[i] = in[i] >> 1;"), "--assume", "in[i] < -4")
    assert [(cell["name"], cell["value"]) for cell in results["witness"]["inputs"]] == [("in[0]", "-5")]


def test_an_assumption_reads_octal_as_c_does(ptxlab):
    results = results_of(ptxlab, pair(HALVE, "out[i] = in[i] >> 1;"), "--assume", "in[i] == 010 - 11")
    assert results["witness"]["inputs"][0]["value"] == "-3"
    assert "octal" in ptxlab.error("compare", "k.cu", "--assume", "in[i] > 09")


def test_assumptions_are_listed_and_must_hold_together(ptxlab):
    results = results_of(ptxlab, pair(HALVE, "out[i] = in[i] >> 1;"), "--assume", "in[i] >= 0")
    assert {"kind": "user", "text": "in[i] >= 0"} in results["assumptions"]
    assert {assumption["kind"] for assumption in results["assumptions"]} == {"user", "launch", "no-alias", "alignment"}
    assert "no input satisfies" in ptxlab.error("compare", "k.cu", "--assume", "in[i] > 3", "--assume", "in[i] < 2")
    assert "there is no argument 'x'" in ptxlab.error("compare", "k.cu", "--assume", "x > 3")
    assert "at column 9" in ptxlab.error("compare", "k.cu", "--assume", "in[i] > ")
    assert results_of(ptxlab, pair(HALVE, "out[i] = in[i] >> 1;"), "--assume", "n == 0")["verdict"] == "unknown"


@pytest.mark.parametrize("missing", [["CVC5"], ["Z3"], ["CVC5", "Z3"]])
def test_either_solver_will_do_and_none_gives_tested(ptxlab, missing):
    ptxlab.environment |= {f"PTXLAB_{name}": "/missing" for name in missing}
    results = results_of(ptxlab, pair(HALVE, BIASED_SHIFT))
    assert results["verdict"] == ("tested" if len(missing) == 2 else "proved")
    assert ("no solver" in results["reason"]) == (len(missing) == 2)


def test_the_time_limit_gives_tested(ptxlab):
    source = pair("out[i] = in[i] / (n | 1) * (n | 1) + in[i] % (n | 1) * (in[i] / 3 < n);", "out[i] = in[i];", WORDS)
    results = results_of(ptxlab, source, "--assume", "in[i] < n", "--proof-time", 0.001)
    assert results["verdict"] == "tested" and "not proved" in results["reason"]


def test_reordered_sums_are_called_that(ptxlab):
    results = results_of(ptxlab, bodies(tree_sum("float"), shuffle_sum("float"), FLOATS), "--block", 256)
    assert results["verdict"] == "differ" and results["reordered_sums"] and results["mismatches"]["max_relative"] < 1e-3
    wrong = results_of(
        ptxlab, bodies(tree_sum("float"), shuffle_sum("float", "in[i] * 1.0000001f"), FLOATS), "--block", 256
    )
    assert wrong["verdict"] == "differ" and not wrong["reordered_sums"]


def test_an_unknown_instruction_is_named(ptxlab):
    results = results_of(ptxlab, pair(HALVE, 'int x; asm("fns.b32 %0, %1, 0, 1;" : "=r"(x) : "r"(in[i])); out[i] = x;'))
    assert results["verdict"] == "unknown" and "fns.b32 at line 10" in results["reason"]


def test_the_reproducer_stands_alone_and_replaces_no_source(ptxlab):
    results_of(ptxlab, pair(HALVE, "out[i] = in[i] >> 1;"), "--reproducer", "show.cu")
    assert "not a reproducer" in ptxlab.error("compare", "k.cu", "--reproducer", "k.cu")
    (ptxlab.folder / "k.cu").unlink()
    assert "out[0] is 0 and -1" in (ptxlab.folder / "show.cu").read_text()
    ptxlab.nvcc("-c", "show.cu")


def test_a_built_file_is_run_and_proved_from_the_ptx_that_it_stores(ptxlab):
    ptxlab.write("k.cu", pair(HALVE, BIASED_SHIFT) + kernel("c", "out[i] = in[i] >> 1;"))
    ptxlab.nvcc("-fatbin", "-arch=sm_90", "k.cu")
    comparisons = ptxlab.json("compare", "k.fatbin", *ON_THE_CPU)["comparisons"]
    assert [each["results"]["verdict"] for each in comparisons] == ["proved", "differ"]
    assert "stored-ptx" in [each["kind"] for each in comparisons[0]["results"]["assumptions"]]


def test_the_same_stored_ptx_says_nothing_of_different_machine_code(ptxlab):
    ptxlab.write("k.cu", kernel("k", "out[i] = in[i] * in[i] - in[0];", "const float* in, float* out, int n"))
    for name, fuses in (("fused", "true"), ("apart", "false")):
        ptxlab.nvcc("-fatbin", "-arch=sm_90", f"-Xptxas=--fmad={fuses}", "k.cu", "-o", f"{name}.fatbin")
    results = ptxlab.json("compare", "fused.fatbin", "apart.fatbin", *ON_THE_CPU)["comparisons"][0]["results"]
    assert results["verdict"] == "unknown" and "only a GPU can tell them apart" in results["reason"]


def test_ptx_for_another_architecture_does_not_stand_for_the_machine_code(ptxlab):
    ptxlab.write("k.cu", pair("out[i] = 1;", "\n#if __CUDA_ARCH__ == 800\nout[i] = 2;\n#else\nout[i] = 1;\n#endif"))
    ptxlab.nvcc("-fatbin", "-gencode=arch=compute_80,code=sm_90", "-gencode=arch=compute_90,code=compute_90", "k.cu")
    results = ptxlab.json("compare", "k.fatbin", *ON_THE_CPU)["comparisons"][0]["results"]
    assert results["verdict"] == "unknown" and "takes PTX" in results["reason"]

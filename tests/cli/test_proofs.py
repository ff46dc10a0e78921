"""The results verdict without a GPU. Each case is a pair of kernels with its verdict on top."""

import pytest
from harness import CASES, INDEX, cases, pair, words

FLOATS = "const float* in, float* out, int n"
WORDS = "const unsigned* in, unsigned* out, int n"
MATRICES = "const float* x, const float* y, float* out, int n"
HALF = "#include <cuda_fp16.h>"
PLANE = "int c = blockIdx.x * blockDim.x + threadIdx.x, r = blockIdx.y * blockDim.y + threadIdx.y;"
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
    return f"{PLANE} if (r >= n || c >= n) return; float s = 0; for (int k = 0; k < n; ++k) s += {term}; out[r * n + c] = s;"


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
    "absolute value": ("proved", pair("out[i] = abs(in[i]);", "int m = in[i] >> 31; out[i] = (in[i] + m) ^ m;")),
    "bit count": (
        "proved",
        pair(
            "out[i] = __popc(in[i]);",
            "unsigned x = in[i]; x -= x >> 1 & 0x55555555; x = (x & 0x33333333) + (x >> 2 & 0x33333333); out[i] = ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;",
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
    "float through double": (
        "proved",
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
            "int t[4] = {1, 2, 3, n}; out[i] = in[i] * 77777 == 0x1234567 ? t[in[i] >> 28 & 7 | 4] : in[i] / 2;".replace(
                "t[in[i] >> 28 & 7 | 4]", "((volatile int*)t)[(in[i] & 7) + 9]"
            ),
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
            f"for (int k = 0; i < n; i += {STRIDE}, ++k) out[i] = k == 1 && in[i] * 77777 == 0x1234567 ? 0 : in[i] / 2;",
        ),
    ),
    "matrix product": ("proved", bodies(SUM_OF_PRODUCTS, dot("__ldg(y + k * n + c) * __ldg(x + r * n + k)"), MATRICES)),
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
    "tiles": ("bounded", bodies(SUM_OF_PRODUCTS, TILED, MATRICES)),
    "scatter": (
        "tested",
        pair(
            "out[at[i]] = in[i] / 2;",
            BIASED_SHIFT.replace("out[i]", "out[at[i]]"),
            "const int* in, const int* at, int* out, int n",
        ),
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
    return ptxlab.compare(source, "--only", "results", "--device", "cpu", "--arch", "sm_90", *options)["results"]


@pytest.mark.parametrize("case", cases("pairs"), ids=lambda case: case["name"])
def test_the_cases_hold(ptxlab, case):
    results = results_of(ptxlab, (CASES / "pairs" / f"{case['name']}.cu").read_text(), *words(case["options"]))
    assert results["verdict"] in (words(case["results"], ",") or ["proved", "bounded", "tested"])
    assert case["assumption"] in ["-", *(assumption["kind"] for assumption in results["assumptions"])]
    assert ("witness" in results) == (results["verdict"] == "differ")


@pytest.mark.parametrize("name", PAIRS)
def test_verdict(ptxlab, name):
    verdict, source, *options = PAIRS[name]
    results = results_of(ptxlab, source, *options)
    assert results["verdict"] == verdict, results

"""Proofs over the reals."""

import float_rewrites
import pytest
from harness import case_pairs, cases, comparer, kernel, pair, prove_alone

ON_THE_CPU = ("--only", "results", "--arch", "sm_90", "--device", "cpu")
PARAMETERS = "const float* in, const float* other, const int* whole, float* out, float scale, int n"
PRELUDE = """#include <cuda_fp16.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>
template <class T> __device__ T hidden(T value) { asm volatile("" : "+r"(*(int*)&value)); return value; }"""
INPUTS = "float x = in[i], y = other[i]; int k = whole[i]; (void)x, (void)y, (void)k;"
SHARED = "__shared__ float cells[64];"


def statements(first, second, prelude=""):
    return pair(f"{INPUTS} {first}", f"{INPUTS} {second}", PARAMETERS, f"{PRELUDE}\n{prelude}")


def values(first, second):
    return statements(f"out[i] = {first};", f"out[i] = {second};")


def looped(start, step, result):
    return f"float {start}; for (int j = 0; j < n; ++j) {{ float v = in[j]; {step} }} out[i] = {result};"


PAIRS = ["half2(x, x * y + x)", "half2(x, x * (y + 1))"]
E4M3 = "float(((const __nv_fp8_e4m3*)whole)[i])"
TOP = "top = -INFINITY"
LOWEST = "top = -3.40282347e38f"
BY_BRANCH = "if (v > top) { sum = sum * expf(top - v) + 1; top = v; } else sum += expf(v - top);"
BY_CHOICES = """bool rises = v >= top; float high = rises ? v : top, low = rises ? top : v;
  sum = (rises ? 1 : sum) + (rises ? sum : 1) * __expf(low - high); top = high;"""


def softmax_against(start, step):
    online = looped(f"{start}, sum = 0", step, "expf(x - top) / sum")
    return statements(looped("sum = 0", "sum += expf(v);", "expf(x) / sum"), online)


SAME = {
    "a running maximum by a branch": softmax_against(TOP, BY_BRANCH),
    "and from the lowest float": softmax_against(LOWEST, BY_BRANCH),
    "a running maximum by choices": softmax_against(LOWEST, BY_CHOICES),
    "a free scalar": values("scale * x + scale * y", "scale * (x + y)"),
    "a third": values("x / 3", "x * (1.f / 3)"),
    "a fast exponential": values("expf(x) / y", "__fdividef(__expf(x), y)"),
    "a sum in an exponent": values("expf(x + y)", "expf(x) * expf(y)"),
    "tanh": values("2 / (1 + expf(-2 * x))", "1 + tanhf(x)"),
    "a logarithm undone": values("expf(x - logf(y))", "expf(x) / y"),
    "the logarithm of a product": values("logf(x * y)", "logf(x) + logf(y)"),
    "and of a quotient": values("log2f(x / y)", "log2f(x) - log2f(y)"),
    "a shifted log-sum-exp": values(
        "logf(expf(x) + expf(y))", "fmaxf(x, y) + logf(expf(x - fmaxf(x, y)) + expf(y - fmaxf(x, y)))"
    ),
    "a root by its inverse": values("sqrtf(x)", "x * rsqrtf(x)"),
    "a root that the compiler folds": values("x / sqrtf(128.f)", "x * rsqrtf(128.f)"),
    "and one written out": values("-x / sqrtf(2.f)", "x * -0.70710678f"),
    "a power": values("powf(x, 3.f)", "x * x * x"),
    "a choice is a maximum": values("x > y ? x * 1 : y", "fmaxf(y, x)"),
    "and an absolute value": values("(x + y < 0 ? -(x + y) : x + y) * 3", "fabsf(y + x) * 3"),
    "a mask": values("x > 0 ? y / 3 : 0", "(x > 0 ? 1.f : 0.f) * y / 3"),
    "integers among floats": values("(k >> 3) * x + (k >> 3) * y", "(k >> 3) * (x + y)"),
    "rounding that was meant": values("floorf(x * y + x)", "floorf(x * (y + 1))"),
    "narrow floats": values("x * y", "float(__nv_bfloat16(x)) * float(half(y))"),
    "8-bit floats": values(f"{E4M3} * x + {E4M3} * y", f"{E4M3} * (x + y)"),
    "a cast to 8 bits": values("float(__nv_fp8_e4m3(x * y + x))", "float(__nv_fp8_e4m3(half(x * (y + 1))))"),
    "a sign bit": values("-(x * y + x)", "__int_as_float(__float_as_int(x * (y + 1)) ^ INT_MIN)"),
    "a branch is a choice": statements(
        "out[i] = x > 0 ? x : scale * (expf(x) - 1);", "if (x > 0) out[i] = x; else out[i] = scale * expm1f(x);"
    ),
    "a store under two conditions": statements(
        "if (x > 0) { if (y / 3 > x) out[i] = x / y; }", "if (x > 0) { if (x < y * (1.f / 3)) out[i] = 1 / y * x; }"
    ),
    "a maximum is a choice": values("fmaxf(x, 0) * y", "x > 0 ? x * y : 0"),
    "a choice of pairs": values(*(f"__high2float(hidden(k > 0 ? {pair} : half2(y, x)))" for pair in PAIRS)),
    "Welford's mean": statements(
        looped("sum = 0", "sum += v;", "sum / n"), looped("mean = 0", "mean += (v - mean) / (j + 1);", "mean")
    ),
    "the lowest float": statements(
        looped(TOP, "top = fmaxf(top, v);", "top"), looped("top = -3.40282347e38f", "top = v > top ? v : top;", "top")
    ),
}
# They differ on inputs that a test might never draw, or do something that the prover must not pass over.
OTHER = {
    "a sum that is not scaled down": softmax_against(TOP, BY_BRANCH.replace("sum * expf(top - v)", "sum")),
    "a maximum that is not kept": softmax_against(LOWEST, BY_BRANCH.replace("top = v;", "if (j < 9) top = v;")),
    "a tie that is left out": softmax_against(TOP, BY_BRANCH.replace("else", "else if (v < top)")),
    "choices the wrong way round": softmax_against("top = 0", BY_CHOICES.replace("? sum : 1", "? 1 : sum")),
    "a minimum for a maximum": values("x > y ? expf(y - x) : 1", "expf(y - fminf(x, y))"),
    "one point": values("x * y", "x == 1.2345f ? 0 : x * y"),
    "a tie": values("x > y ? scale : 1", "x >= y ? scale : 1"),
    "one value of a scalar": values("x * scale", "x * 1.5f"),
    "one integer": values("x * y", "k == 123456789 ? x : x * y"),
    "an atomic behind a branch": statements(
        "out[i] = x * y;", "out[i] = x * y; if (k == 77777) atomicAdd(out + i, 1);"
    ),
    "a store that a branch may skip": statements("out[i] = x / y;", "if (x != 1.2345f) out[i] = x / y;"),
    "the other way of a branch": values("k == 77777 ? x / y : logf(x)", "k == 77777 ? y / x : logf(x)"),
    "a flag that any thread may set": statements("if (i == 0 && x > 9) out[0] = 1;", "if (i < 2 && x > 9) out[0] = 1;"),
    "a guard in its own divisor": values("x > 0 ? scale / hidden(x > 0 ? y : 0) : 0", "scale / y"),
    "a clamp": values("x * y", "fminf(x * y, 1e30f)"),
    "a maximum from zero": statements(
        looped(TOP, "top = fmaxf(top, v);", "top"), looped("top = 0", "top = fmaxf(top, v);", "top")
    ),
    "the logarithm of a sum": values("logf(x + y)", "logf(x) + logf(y)"),
    "logarithms to two bases": values("logf(x * y)", "log2f(x) + log2f(y)"),
    "twice a logarithm": values("logf(x * y)", "logf(x) + 2 * logf(y)"),
    "a root of a square": values("x", "sqrtf(x * x)"),
    "a constant that is 1 in some field": values("x", "x * 0x1p127f"),
    "nearly a third": values("x / 3", "x * 0.3333334f"),
    "nearly a root": values("x / sqrtf(128.f)", "x * 0.0883884f"),
    "the root of another power": values("x / sqrtf(128.f)", "x * rsqrtf(32.f)"),
    "a root for its inverse": values("x * sqrtf(2.f)", "x * rsqrtf(2.f)"),
    "a root of the other sign": values("x * sqrtf(2.f)", "x / -0.70710678f"),
    "nearly log2(e)": values("expf(x)", "exp2f(x * 1.4427f)"),
    "a magic number": values("x * y", "__fadd_rn(x * y, 12582912.f) - 12582912.f"),
    "two roundings": values("floorf(x * y)", "truncf(x * y)"),
    "two 8-bit formats": values(f"{E4M3} * x", E4M3.replace("e4m3", "e5m2") + " * x"),
    "two casts to 8 bits": values("float(__nv_fp8_e4m3(x * y))", "float(__nv_fp8_e5m2(x * y))"),
    "a cast that saturates": values("float(__nv_fp8_e4m3(x * y))", "x * y"),
    "two conversions": values("float(k) * x", "float(unsigned(k)) * x"),
    "a dropped bit": values("x * y", "__int_as_float(__float_as_int(x * y) & ~1)"),
    "a dropped byte": values("x", "__int_as_float(__float_as_int(x) & ~0xff)"),
    "the sign of a zero": values("copysignf(1, -(x - y))", "copysignf(1, y - x)"),
    "an infinite factor": values("x * INFINITY", "INFINITY"),
    "a gather": values("in[k & 7]", "in[k & 3]"),
    "a store left out": statements("out[i] = x * y;", "if (i != 36) out[i] = x * y;"),
    "shared memory that was never set": statements(
        "out[i] = x > 1e9f ? 0 : y;", SHARED + "out[i] = x > 1e9f ? ((volatile float*)cells)[threadIdx.x] : y;"
    ),
    "a lane that is absent": values("x > 1e9f ? 0 : y", "x > 1e9f ? __shfl_sync(1u << i % 32, 0.f * x, i + 1) : y"),
    "a race": statements("if (i == n - 1) out[0] = x;", "out[0] = x;"),
    "what an atomic returns": statements(*["out[i + 1] = atomicAdd(out, x);"] * 2),
    "exchanges": statements(*["atomicExch(out, x);"] * 2),
    "state": statements("out[i] = x;", "out[i] = x + kept[i]; kept[i] = 1;", "__device__ float kept[64];"),
}
LAUNCH = (37, 2, 32, "in=f32[64]", "other=f32[64]", "whole=i32[64]", "out=f32[64]", "n=n")


@pytest.fixture(scope="module")
def answers(module_ptxlab):
    pairs = SAME | OTHER
    return dict(zip(pairs, prove_alone(module_ptxlab, list(pairs.values()), *LAUNCH), strict=True))


@pytest.mark.xdist_group("real proofs")
@pytest.mark.parametrize("name", SAME | OTHER)
def test_the_prover_alone(answers, name):
    assert answers[name].startswith("proved" if name in SAME else "open"), answers[name]


@pytest.mark.xdist_group("real proofs")
def test_a_failed_proof_says_why(answers):
    assert "makes an address from the data at line" in answers["a gather"]
    assert "may use a value that was never set" in answers["shared memory that was never set"]
    assert "no known law turns one side's out[36] into the other's" in answers["a store left out"]


@pytest.mark.parametrize("name", [case["name"] for case in cases("math") if case["proof"] == "yes"][1::3])
def test_real_kernels_are_proved(ptxlab, name):
    math = comparer(ptxlab, {name: case_pairs("math")[name]}, *ON_THE_CPU)(name)["results"]["math"]
    assert math["verdict"] == "bounded" and 0 < math["error_bound"] <= 2**-60 and math["proved_sizes"], math


def test_a_proof_names_what_it_fixed_and_assumed(ptxlab):
    math = ptxlab.compare(
        values("x * scale / 3", "x * (1.f / 3) * scale"), *ON_THE_CPU, "--size=37,64", "--arg=scale=7"
    )["results"]["math"]
    assert math["proved_sizes"] == [37, 64] and "with scale = 7;" in math["reason"]
    assert "0.33333334 stands for 1/3" in [assumption["text"] for assumption in math["assumptions"]]


def test_no_seeded_faulty_rewrite_is_proved(ptxlab):
    rewrites = [float_rewrites.rewrite(number) for number in range(3, 200, 7)]
    truths = [truth.is_same for truth in float_rewrites.oracle(ptxlab.folder, rewrites)]
    proofs = float_rewrites.proofs(ptxlab, rewrites)
    assert {(True, True), (False, False)} <= set(zip(truths, proofs, strict=True))
    assert not [each.number for each, truth, proof in zip(rewrites, truths, proofs, strict=True) if proof > truth]


def test_a_kernel_that_ptxas_refuses_is_judged_and_passes_no_gate(ptxlab):
    staged = "__shared__ volatile float cells[16384]; cells[threadIdx.x] = x + x * y; out[i] = cells[threadIdx.x];"
    command = ("compare", ptxlab.write("k.cu", statements("out[i] = x * (y + 1);", staged)), *ON_THE_CPU, "--size=64")
    report = ptxlab.json(*command)
    assert "too much shared data" in report["cannot_launch"]
    assert report["comparisons"][0]["results"]["math"]["verdict"] == "bounded"
    assert "cannot launch" in ptxlab.run(*command, "--fail-on=math", status=1).stdout


def test_a_scratch_buffer_is_no_result(ptxlab):
    source = kernel("a", "out[i] = in[i] / 3;", "const float* in, float* out, int n") + kernel(
        "b", "kept[i] = in[i] * 2; out[i] = kept[i] * (1.f / 6);", "const float* in, float* out, int n, float* kept"
    )
    options = (*ON_THE_CPU, "--size=64")
    assert "--arg kept=scratch" in ptxlab.compare(source, *options)["results"]["reason"]
    assert ptxlab.compare(source, *options, "--arg=kept=scratch")["results"]["math"]["verdict"] == "bounded"


FUNCTIONS = """#define EACH int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)
__global__ void scale(const float* in, float* out, float by, int n) { EACH out[i] = in[i] * by; }
__global__ void third(const float* in, float* out, float by, int n) { EACH out[i] = in[i] * by / 3; }
__global__ void leak(const float* kept, float* out, int n) { EACH if (out[i] * 3 == 1.2345f) out[i] = kept[i]; }
__global__ void by_table(const float* in, const float* table, float* out, float by, int n) {
  EACH out[i] = in[i] * by * *table;
}
#define GRID <<<(n + 63) / 64, 64>>>
#define FUNCTION(name) void name(const float* in, float* out, float by, int n)
FUNCTION(fused) { third GRID(in, out, by, n); }
FUNCTION(staged) {
  float *copy, *half_done;
  cudaMalloc(&copy, 4 * n), cudaMalloc(&half_done, 4 * n);
  cudaMemcpy(copy, in, 4 * n, cudaMemcpyDeviceToDevice);
  scale GRID(copy, half_done, 1.f / 3, n);
  scale GRID(half_done, out, by, n);
}
FUNCTION(reads_back) {
  float first;
  cudaMemcpy(&first, in, 4, cudaMemcpyDeviceToHost);
  staged(in, out, first == 1.2345f ? 0 : by, n);
}
FUNCTION(uploads) {
  float third = 1.f / 3, *table;
  cudaMalloc(&table, 4), cudaMemcpy(table, &third, 4, cudaMemcpyHostToDevice);
  by_table GRID(in, table, out, by, n);
}
FUNCTION(leaks) { float* kept; cudaMalloc(&kept, 4 * n); staged(in, out, by, n); leak GRID(kept, out, n); }"""


def test_host_functions_are_proved_unless_they_act_on_the_data(ptxlab):
    def math(other):
        return ptxlab.compare(FUNCTIONS, f"--pair=fused:{other}", "--size=100", *ON_THE_CPU)["results"]["math"]

    proof = math("staged")
    assert proof["verdict"] == "bounded" and "with by = 1.5" in proof["reason"], proof
    assert "reads the device's memory on the host" in math("reads_back")["reason"]
    assert math("uploads")["verdict"] != "differ"
    assert math("leaks")["verdict"] != "bounded"


def test_another_kernel_in_the_file_does_not_change_the_build_that_is_proved(ptxlab):
    unused = "float b = other[i + 9999]; (void)b;"
    source = statements(unused + "out[i] = expf(x) / 3;", "out[i] = expf(x) * (1.f / 3);")
    source += kernel("c", "out[i] = in[i] * rsqrtf(128.f) * n;", PARAMETERS)
    assert ptxlab.compare(source, "--pair=a:b", *ON_THE_CPU, "--size=64")["results"]["math"]["verdict"] == "bounded"

"""Is it the same mathematics, and is it as accurate?"""

import re

import float_rewrites
import pytest
from harness import CASES, ROOT, case_pairs, cases, comparer, kernel, pair

ONLY_RESULTS = ("--only", "results", "--arch", "sm_90", "--proof-time", 0)
ON_THE_CPU = (*ONLY_RESULTS, "--device", "cpu")
FLOATS = "const float* in, float* out, int n"
HALVES = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>"


def each(first, second, kind="float", prelude=""):
    """Two ways to make out[i] of x and y."""
    bodies = [f"{kind} x = in[i], y = other[i]; (void)y; out[i] = {text};" for text in (first, second)]
    return pair(*bodies, f"const {kind}* in, const {kind}* other, {kind}* out, int n", prelude)


def summed(body):
    return f"float sum = 0, lost = 0; (void)lost; for (int k = 0; k < 2048; ++k) {{ {body} }} out[i] = sum;"


TERM = "in[(i + k) % n]"
KAHAN = f"float term = {TERM} - lost, next = sum + term; lost = (next - sum) - term; sum = next;"
BY_SWAPPING = (
    "int old = *(volatile int*)out, seen; do seen = old, "
    "old = atomicCAS((int*)out, seen, __float_as_int(__int_as_float(seen) + {})); while (old != seen);"
).format
STRIDING = (
    "{0} sum = 0.f; for (int k = i; k < n; k += blockDim.x * gridDim.x) sum += {0}(in[k]); atomicAdd(out, float(sum));"
).format
ROW_SUM = """__global__ void {}(const float* in, float* out, int n) {{
  float sum = 0;
  for (int k = threadIdx.x; k < {}; k += 32) sum += in[blockIdx.x * n + k];
  atomicAdd(&out[blockIdx.x], sum);
}}
""".format
# The verdict on the mathematics, those on accuracy that are right, the kernels, and any options.
PAIRS = {
    "a magic number rounds": ("differ", "", each("x * y", "__fadd_rn(x * y, 12582912.f) - 12582912.f")),
    "as rintf does": (
        "tested",
        "same",
        each("rintf(x) / 3", "(__fadd_rn(x, 12582912.f) - 12582912.f) * (1.f / 3)"),
    ),
    "floorf is not truncf": ("differ", "", each("floorf(x / 3)", "truncf(x * (1.f / 3))")),
    "a quantising cast": ("differ", "", each("x * y / 7", "(int)(x * y * 4096) / (7 * 4096.f)")),
    "a threshold that rounding crosses": ("tested", "same", each("x / 3 > 1 ? y / 3 : 0", "x > 3 ? y * (1.f / 3) : 0")),
    "shadows that round": ("tested", "same worse", each("2 / (1 + expf(-2 * x))", "1 + tanhf(x)")),
    "a fast intrinsic": ("tested", "same worse unknown", each("expf(x) / y", "__fdividef(__expf(x), y)")),
    "a series is not its function": ("differ", "", each("sinf(x / 64)", "x / 64 - x * x * x / (6 * 64 * 64 * 64)")),
    "a constant exponent": ("tested", "same", each("x * x / 3", "powf(x, 2.f) * (1.f / 3)")),
    "a constant base": ("differ", "", each("powf(2.f, x)", "powf(x, 2.f)")),
    "log1p": ("tested", "worse", each("log1pf(x * x)", "logf(1 + x * x)")),
    "log1p put in": ("tested", "better", each("logf(1 + x * x)", "log1pf(x * x)")),
    "doubles": ("tested", "same", each("x / 3 + y / 3", "(x + y) * (1. / 3)", "double")),
    "a double's twelfth digit": ("differ", "", each("x / 3", "x * 0.333333333333", "double")),
    "packed halves": (
        "tested",
        "same",
        each("__hfma2(x, y, x)", "__hmul2(x, __hadd2(y, __float2half2_rn(1)))", "__half2", HALVES),
    ),
    "packed halves swapped": (
        "differ",
        "",
        each("__hfma2(x, y, x)", "__hfma2(x, y, __lowhigh2highlow(x))", "__half2", HALVES),
    ),
    "a detour through bfloat16": ("tested", "worse", each("x * y", "float(__nv_bfloat16(x)) * y", prelude=HALVES)),
    "the exponential of a half": ("tested", "same", each("expf(float(x) / 32)", "hexp(x / half(32))", "half", HALVES)),
    "Kahan's sum": ("tested", "better", pair(summed(f"sum += {TERM};"), summed(KAHAN), FLOATS), "--size", "37"),
    "an atomic by compare-and-swap": (
        "tested",
        "same",
        pair("atomicAdd(out, in[i] / 3);", BY_SWAPPING("in[i] * (1.f / 3)"), FLOATS),
        *("--size", "37", "--arg", "out=f32[1]:0"),
    ),
    "a range that is kept to": (
        "tested",
        "same",
        each("1 / (1 + expf(-x))", "expf(x) / (expf(x) + 1)"),
        *("--assume", "abs(in[i]) < 20"),
    ),
    "and one that is not given": ("tested", "worse", each("1 / (1 + expf(-x))", "expf(x) / (expf(x) + 1)")),
    "a clamp far out": ("differ", "", each("fminf(x * 2, 65504.f) / 3", "fminf(x * 2, 65000.f) * (1.f / 3)")),
    "a narrow window": ("differ", "", each("x * 1.1f > 448 ? 0 : x / 3", "x * 1.1f > 448.5f ? 0 : x * (1.f / 3)")),
    "a guard near zero": ("differ", "", each("x * x < 1e-12f ? 1 : y / 3", "x * x < 1e-12f ? 2 : y * (1.f / 3)")),
    "one minus a constant": ("tested", "same better worse", each(".99f * x + .01f * y", ".99f * x + (1 - .99f) * y")),
    "constants folded by hand": (
        "tested",
        "same",
        each("x * (1 + tanhf(sqrtf(2 / 3.14159265f) * x))", "x * (1 + tanhf(0.7978846f * x))"),
    ),
    "a shift that is never negative": (
        "tested",
        "worse",
        each(
            "expf(x - fmaxf(x, y)) / (expf(x - fmaxf(x, y)) + expf(y - fmaxf(x, y)))",
            "expf(x - fmaxf(fmaxf(x, y), 0)) / (expf(x - fmaxf(fmaxf(x, y), 0)) + expf(y - fmaxf(fmaxf(x, y), 0)))",
        ),
    ),
    "an index that outgrows a half": ("tested", "worse", each("x * i", "x * float(__int2half_rn(i))", prelude=HALVES)),
    "a narrow sum in a grid-stride loop": (
        "tested",
        "worse",
        pair(STRIDING("float"), STRIDING("__nv_bfloat16"), "const __nv_bfloat16* in, float* out, int n", HALVES),
    ),
    "the last of an odd row": ("differ", "", ROW_SUM("a", "n") + ROW_SUM("b", "n / 2 * 2"), "--grid=n", "--block=32"),
    "the fast power of a negative": ("differ", "", each("fminf(expf(x * x), 99)", "fminf(expf(__powf(x, 2)), 99)")),
    "the fast power of a positive": (
        "tested",
        "same worse unknown",
        each("powf(1 + x * x, y)", "__powf(1 + x * x, y)"),
    ),
    "integers": ("differ", "", pair("out[i] = in[i] / 2;", "out[i] = in[i] >> 1;")),
}


def all_pairs():
    return case_pairs("math") | {name: (source, tuple(options)) for name, (_, _, source, *options) in PAIRS.items()}


def wanted_verdicts():
    accuracies = {"ok": "same better", "worse": "worse", "-": "same better worse unknown"}
    return {
        case["name"]: ("tested" if case["math"] == "same" else "differ", accuracies[case["accuracy"]])
        for case in cases("math")
    } | {name: (math, accuracy) for name, (math, accuracy, *_) in PAIRS.items()}


def check(results, name):
    math, accuracy = wanted_verdicts()[name]
    assert results["math"]["verdict"] == math, (name, results["math"])
    if math == "differ":
        assert results["math"]["witness"]["output"] and results["accuracy"]["verdict"] == "unknown"
    else:
        assert results["accuracy"]["verdict"] in accuracy.split(), (name, results["accuracy"])


@pytest.fixture(scope="module")
def compared(module_ptxlab):
    return comparer(module_ptxlab, all_pairs(), *ON_THE_CPU)


@pytest.mark.xdist_group("floats")
@pytest.mark.parametrize("name", wanted_verdicts())
def test_both_verdicts(compared, name):
    check(compared(name)["results"], name)


@pytest.mark.gpu
def test_both_verdicts_with_the_gpus_own_outputs(ptxlab):
    compare = comparer(ptxlab, all_pairs(), *ONLY_RESULTS)
    for name in wanted_verdicts():
        check(compare(name)["results"], name)


@pytest.mark.xdist_group("floats")
def test_a_loss_of_accuracy_has_its_input_its_errors_and_its_line(compared):
    overflow = compared("softmax_unshifted")["results"]["accuracy"]
    assert re.fullmatch(r"NaN once an input passes 88\.8 \(.*line 2[57]\)", overflow["reason"])
    loss = compared("one_pass_variance")["results"]["accuracy"]
    errors = {family["inputs"]: family for family in loss["errors"]}
    assert errors["ordinary"]["candidate"] < 1e-6 and errors["large mean"]["baseline"] < 1e-2
    # The variance comes out negative, and its root is a NaN.
    assert errors["large mean"]["candidate"] is None and loss["witness"]["output"]


def test_no_seeded_rewrite_is_misjudged(ptxlab):
    outcomes = float_rewrites.check(ptxlab, range(0, 120, 11))
    assert {truth.is_same for _, truth, _ in outcomes} == {True, False}
    for rewrite, truth, results in outcomes:
        assert results["math"]["verdict"] in (("tested", "proved") if truth.is_same else ("differ",)), rewrite.number


def test_gates_headline_and_page(ptxlab):
    source = ptxlab.write("k.cu", each("x * y / 3", "x * y * (1.f / 3)") + PAIRS["log1p"][2].replace("void ", "void l"))
    command = ("compare", source, *ON_THE_CPU, "--size", 64)
    good = ptxlab.run(*command, "--pair=a:b", "--fail-on", "math,accuracy", "--html", "page.html")
    assert "Same mathematics, as accurate" in good.stdout
    assert "Error against the exact result" in (ptxlab.folder / "page.html").read_text()
    ptxlab.run(*command, "--pair=a:b", "--fail-on", "results", status=1)
    ptxlab.run(*command, "--pair=a:la", "--fail-on", "math", status=1)
    ptxlab.run(*command, "--pair=la:lb", "--fail-on", "math")
    assert "Same mathematics, but" in ptxlab.run(*command, "--pair=la:lb", "--fail-on", "accuracy", status=1).stdout
    ptxlab.run(*command, "--pair=la:lb", "--fail-on", "accuracy", "--error-factor", 1e30, "--assume", "in[i] > 0.01")
    assert "--error-factor" in ptxlab.error(*command, "--error-factor", 0.5)


def test_expr_gives_the_worst_error_in_ulps(ptxlab):
    report = ptxlab.json("expr", "x / 3", "x * (1.f / 3)", "--type", "float", *ON_THE_CPU)
    results = report["comparisons"][0]["results"]
    assert (results["math"]["verdict"], results["accuracy"]["verdict"]) == ("tested", "same")
    # A division is rounded once.
    assert 0.3 < max(family["baseline_ulp"] for family in results["accuracy"]["errors"]) <= 0.5
    assert 0.5 < max(family["candidate_ulp"] for family in results["accuracy"]["errors"]) <= 1.25


def test_ptx_alone_gives_no_false_alarm_for_a_library_function(ptxlab):
    ptxlab.nvcc("-ptx", "-arch=sm_90", CASES / "math/swish_by_tanh.cu", "-o", "k.ptx")
    math = ptxlab.json("compare", "k.ptx", *ON_THE_CPU)["comparisons"][0]["results"]["math"]
    assert math["verdict"] == "unknown"


@pytest.mark.gpu
@pytest.mark.parametrize(("text", "verdict"), [("* (1.f / 3)", "tested"), ("* 0.333f", "unknown"), ("/ 2", "differ")])
def test_a_cubin_is_judged_from_real_runs(ptxlab, text, verdict):
    ptxlab.write("k.cu", pair("out[i] = in[i] / 3;", f"out[i] = in[i] {text};", FLOATS))
    ptxlab.nvcc("-cubin", "-arch=native", "k.cu")
    launch = ["--size=4096", "--block=256", "--grid=n/256", "--arg=0=f32[n]", "--arg=1=f32[n]", "--arg=2=n"]
    math = ptxlab.json("compare", "k.cubin", "--only", "results", *launch)["comparisons"][0]["results"]["math"]
    assert math["verdict"] == verdict and "no PTX" in math["reason"]


@pytest.mark.parametrize(
    ("options", "headline"),
    [
        ("--pair three_pass:unshifted", "Same mathematics, but NaN once an input passes 88.8 (line 28)"),
        ("--pair three_pass:online", "Same mathematics, as accurate"),
        ("-k online --variant oops=-DFORGET_TO_RESCALE", "Not the same function"),
    ],
)
def test_the_tutorial_is_true(ptxlab, options, headline):
    source = ROOT / "examples/tutorial/softmax.cu"
    assert headline in ptxlab.run("compare", source, *ON_THE_CPU, "--size", 40, *options.split()).stdout


@pytest.mark.parametrize(("factor", "math"), [(0.25, "tested"), (0.26, "differ")])
def test_a_table_that_no_kernel_changes_is_no_result(ptxlab, factor, math):
    source = "__constant__ float w[2] = {K, 3 * K};" + kernel("k", "out[i] = w[i % 2] * in[i] * F / 3;", FLOATS)
    variants = ("--variant", f"late=-DK=1.f -DF={factor}f", "--variant", "folded=-DK=.25f -DF=1")
    found = ptxlab.compare(source, *variants, *ON_THE_CPU, "--size=64")["results"]["math"]
    assert found["verdict"] == math and (math == "tested" or found["witness"]["output"].startswith("out["))


def test_fast_math_takes_the_power_of_a_negative_by_its_logarithm(ptxlab):
    source = kernel("k", "out[i] = tanhf(0.79f * in[i] + 0.044715f * powf(in[i], 3));", FLOATS)
    math = ptxlab.compare(source, "--variant=fast=--use_fast_math", *ON_THE_CPU, "--size=64")["results"]["math"]
    assert math["verdict"] == "differ" and math["witness"]["candidate"]["value"] == "nan"


def test_a_verdict_from_the_second_build_assumes_defined_behaviour(ptxlab):
    math = ptxlab.compare(each("expf(x) / 3", "expf(x) * (1.f / 3)"), *ON_THE_CPU, "--size=64")["results"]["math"]
    assert "no signed integer overflows" in str(math["assumptions"])


@pytest.mark.parametrize(("name", "fraction_bits", "bias", "finite"), [("e4m3", 3, 7, 127), ("e5m2", 2, 15, 124)])
def test_the_shadow_of_each_8_bit_float_is_its_value(ptxlab, name, fraction_bits, bias, finite):
    def value(code):
        exponent, fraction = divmod(code, 1 << fraction_bits)
        return (fraction / (1 << fraction_bits) + (exponent > 0)) * 2.0 ** (max(exponent, 1) - bias)

    table = ",".join(f"{sign}{value(code)!r}f" if code < finite else "0" for sign in "+-" for code in range(128))
    source = pair(
        f"out[i] = (in[i] & 127) < {finite} ? float(((const __nv_fp8_{name}*)in)[i]) / 3 : 0;",
        "out[i] = table[in[i]] * (1.f / 3);",
        "const unsigned char* in, float* out, int n",
        f"#include <cuda_fp8.h>\n__device__ const float table[] = {{{table}}};",
    )
    math = ptxlab.compare(source, *ON_THE_CPU, "--size=256", "--arg=in=iota")["results"]["math"]
    assert math["verdict"] == "tested" and math["reason"].startswith("without rounding")


@pytest.mark.parametrize("name", ["E4M3", "E5M2"])
def test_the_shadows_cast_to_8_bits_as_the_header_does_from_a_double(ptxlab, name):
    # Every bfloat16 up to 2^29, but the zeros, which have no sign as real numbers.
    # From a double, the header casts with integers.
    x = "float x = __int_as_float((i + 1) << 16) * (in[i] > 0 ? 1 : -1);"
    source = pair(
        f"{x} out[i] = __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_{name}) / 3.f;",
        f"{x} out[i] = __nv_cvt_double_to_fp8(x, __NV_SATFINITE, __NV_{name}) * (1.f / 3);",
        "const int* in, float* out, int n",
        "#include <cuda_fp8.h>",
    )
    math = ptxlab.compare(source, *ON_THE_CPU, "--size=20000", "--proof-time=0")["results"]["math"]
    assert math["verdict"] == "tested" and math["reason"].startswith("without rounding")


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("FP8(x / 3)", "FP8(x * (1.f / 3))", "bounded"),
        ("FP8(x / 3)", "x / 3", "unknown"),
        ("FP8(x / 3)", "FP8(-x / 3)", "differ"),
        ("FP8(x) / 3", "FP8(fminf(x, 416)) * (1.f / 3)", "unknown"),
    ],
)
def test_the_rounding_of_a_cast_to_8_bits_is_not_taken_for_other_mathematics(ptxlab, first, second, verdict):
    source = "#include <cuda_fp8.h>\n#define FP8(x) float(__nv_fp8_e4m3(x))\n" + each(first, second)
    math = ptxlab.compare(source, *ON_THE_CPU, "--size=256", "--proof-time=1")["results"]["math"]
    assert math["verdict"] == verdict
    assert ("code of an infinity" in str(math.get("assumptions"))) == (verdict == "bounded")


def test_the_two_zeros_of_an_8_bit_float_are_no_other_mathematics(ptxlab):
    zero = "float x = in[i], y = in[i ^ 1]; out[i] = __nv_fp8_e4m3((x + y) / {0} - x / {0} - y / {0}).__x;"
    source = pair(zero.format(3), zero.format(7), "const float* in, char* out, int n", "#include <cuda_fp8.h>")
    assert ptxlab.compare(source, *ON_THE_CPU, "--size=256")["results"]["math"]["verdict"] != "differ"

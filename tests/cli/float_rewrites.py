"""Rewrites of float kernels, right and wrong, and an oracle for them that shares no code with ptxlab.

    python3 tests/cli/float_rewrites.py [COUNT]     # the benchmark

Each kernel is first rewritten in ways that should keep its mathematics, and most are then given one slip. Nothing is
taken on trust: the oracle compiles both kernels for this processor with `long double` in place of `float`, and calls
them the same if they agree to 11 digits on six kinds of input.
"""

import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Ptxlab, comparer, prove_alone

# A warp works on each row. SUM(v, term) and MAX(v, term) reduce over i, and EACH(statement) does that for each i.
SOFTMAX = "MAX(top, x[i]) SUM(total, expf(x[i] - top))"
MOMENTS = "SUM(sum, x[i]) float mean = sum / n; SUM(squares, (x[i] - mean) * (x[i] - mean))"
SCORE = "(x[i] * y[0] + y[i] * x[1]) / sqrtf(2.0f)"
KERNELS = {
    "sum": "SUM(total, x[i]) EACH(out[i] = total)",
    "mean": "SUM(total, x[i]) EACH(out[i] = total / n)",
    "dot": "SUM(total, x[i] * y[i]) EACH(out[i] = total)",
    "distance": "SUM(total, (x[i] - y[i]) * (x[i] - y[i])) EACH(out[i] = sqrtf(total))",
    "largest": "MAX(top, fabsf(x[i])) EACH(out[i] = x[i] / (top + 1e-6f))",
    "variance": MOMENTS + " EACH(out[i] = squares / (n - 1))",
    "layer_norm": MOMENTS + " EACH(out[i] = (x[i] - mean) / sqrtf(squares / n + 1e-5f) * y[i])",
    "rms_norm": "SUM(squares, x[i] * x[i]) EACH(out[i] = x[i] / sqrtf(squares / n + 1e-6f) * y[i])",
    "unit_vector": "SUM(squares, x[i] * x[i]) EACH(out[i] = x[i] / fmaxf(sqrtf(squares), 1e-3f))",
    "cosine": "SUM(xy, x[i] * y[i]) SUM(xx, x[i] * x[i]) SUM(yy, y[i] * y[i])"
    " EACH(out[i] = xy / sqrtf(xx * yy + 1e-8f))",
    "softmax": SOFTMAX + " EACH(out[i] = expf(x[i] - top) / total)",
    "log_softmax": SOFTMAX + " EACH(out[i] = x[i] - top - logf(total))",
    "log_sum_exp": SOFTMAX + " EACH(out[i] = top + logf(total))",
    "softmax_gradient": "SUM(inner, x[i] * y[i]) EACH(out[i] = x[i] * (y[i] - inner))",
    "cross_entropy": SOFTMAX + " SUM(loss, y[i] * (logf(total) + top - x[i])) EACH(out[i] = loss / n)",
    "attention": f"MAX(top, {SCORE}) SUM(total, expf({SCORE} - top)) SUM(mix, expf({SCORE} - top) * y[n - 1 - i])"
    " EACH(out[i] = mix / total)",
    "capped_attention": "SUM(total, expf(30.0f * tanhf(x[i] / 30.0f)))"
    " SUM(mix, expf(30.0f * tanhf(x[i] / 30.0f)) * y[i]) EACH(out[i] = mix / total)",
    "matrix_vector": "for (int k = 0; k < 4; ++k) { SUM(total, x[i] * weights[k * n + i])"
    " EACH(if (i % 4 == k) out[i] = total) }",
    "product": "EACH(float total = 0.0f; for (int k = 0; k < 4; ++k) total += x[k] * weights[k * n + i];"
    " out[i] = 0.3f * total + y[i])",
    "convolution": "EACH(float total = 0.0f; for (int k = 0; k < 5; ++k) total += x[(i + k) % n] * y[k];"
    " out[i] = total / 5.0f)",
    "gelu": "EACH(out[i] = 0.5f * x[i] * (1.0f + tanhf(0.79788456f * (x[i] + 0.044715f * x[i] * x[i] * x[i]))))",
    "swiglu": "EACH(out[i] = x[i] / (1.0f + expf(-x[i])) * y[i])",
    "gelu_by_erf": "EACH(out[i] = 0.5f * x[i] * (1.0f + erff(x[i] / sqrtf(2.0f))))",
    "adam": "EACH(out[i] = y[i] - 0.001f * x[i] / (sqrtf(0.999f * y[i] * y[i] + 0.001f * x[i] * x[i]) + 1e-8f))",
}

STRIDED = "for (int i = threadIdx.x; i < n; i += 32)"
SUMS = [
    "float {0} = 0.0f; " + STRIDED + " {0} += {1}; {0} = warp_sum({0});",
    "float {0} = 0.0f; for (int i = 0; i < n; ++i) {0} += {1};",
    "float {0} = 0.0f; for (int i = n - 1; i >= 0; --i) {0} += {1};",
    "float {0} = 0.0f; " + STRIDED + " {0} += {1}; {0} = shared_sum({0});",
    "double wide_{0} = 0.0f; " + STRIDED + " wide_{0} += {1}; float {0} = warp_sum(wide_{0});",
    "float {0} = 0.0f, lost_{0} = 0.0f; for (int i = 0; i < n; ++i) "
    "{{ float term = ({1}) - lost_{0}, next = {0} + term; lost_{0} = (next - {0}) - term; {0} = next; }}",
]
MAXES = [
    "float {0} = -INFINITY; " + STRIDED + " {0} = fmaxf({0}, {1}); {0} = warp_max({0});",
    "float {0} = -INFINITY; for (int i = 0; i < n; ++i) if ({1} > {0}) {0} = {1};",
]
IDENTITIES = [
    (r"\bexpf\(", "__expf("),
    (r"\bexpf\(", "exp_by_two("),
    (r"\btanhf\(", "tanh_by_exp("),
    (r"\blogf\(", "log_by_two("),
    (r"\berff\(", "erf_by_erfc("),
    (r"/ sqrtf\(", "* rsqrtf("),
    (r"/ (total|n)\b", r"* (1.0f / \1)"),
    (r"/ (\d+\.0f)", r"* (1.0f / \1)"),
    (r"\bx\[i\] \* x\[i\]", "powf(x[i], 2.0f)"),
]
SLIPS = [
    (r"i < n", "i < n - 1"),
    (r"i < n", "i < n / 32 * 32"),
    (r"i = 0", "i = 1"),
    (r"i >= 0", "i > 0"),
    (r"k < (\d)", r"k < \1 - 1"),
    (r"\+= (?!32)", "= "),
    (r"= 0\.0f", "= 1e-4f"),
    (r"(?<=[\])f]) \+ (?!k|i\b)", " - "),
    (r"(?<=[\])f]) - (?!1\b|i\b)", " + "),
    (r"/ n\b", "/ (n + 1)"),
    (r"1e-(\d)f", r"2e-\1f"),
    (r" \+ 1e-\df", ""),
    (r"(\d\.\d+)f", r"(\1f * 1.0001f)"),
    (r"x\[i\]", "x[i / 2 * 2]"),
    (r"y\[i\]", "x[i]"),
    (r"x\[i\]", "fmaxf(x[i], -3.9f)"),
    (r"x\[i\]", "fminf(x[i], 50.0f)"),
    (r"-INFINITY", "0.0f"),
    (r" - top", ""),
    (r"\b(warp_sum|shared_sum|warp_max)\(", "("),
    (r"\bwarp_sum\(", "half_warp_sum("),
    (r"\b_*expf\(", "exp2f("),
    (r"\blogf\(", "log2f("),
    (r"\bfabsf\(", "("),
]
HELPERS = """
template <class T> __device__ T half_warp_sum(T v) {
  for (int d = 8; d > 0; d /= 2) v += __shfl_xor_sync(~0u, v, d);
  return v;
}
template <class T> __device__ T warp_sum(T v) { return half_warp_sum(v + __shfl_xor_sync(~0u, v, 16)); }
__device__ float warp_max(float v) {
  for (int d = 1; d < 32; d *= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, d));
  return v;
}
__device__ float shared_sum(float v) {
  __shared__ float parts[32];
  __syncthreads();
  parts[threadIdx.x] = v;
  __syncthreads();
  float total = 0.0f;
  for (int k = 0; k < 32; ++k) total += parts[k];
  return total;
}
__device__ float exp_by_two(float v) { return exp2f(v * 1.4426950408889634074f); }
__device__ float log_by_two(float v) { return log2f(v) * 0.69314718055994530942f; }
__device__ float tanh_by_exp(float v) { return 1.0f - 2.0f / (expf(2.0f * v) + 1.0f); }
__device__ float erf_by_erfc(float v) { return 1.0f - erfcf(v); }
"""
SIZE = 45
BUFFERS = [f"{name}=f32[4*n]" for name in ("in", "weights", "result")]
OPTIONS = [f"--size={SIZE}", "--grid=4", "--block=32", *(f"--arg={buffer}" for buffer in BUFFERS)]

Rewrite = namedtuple("Rewrite", "number name source")


def expanded(text, sum_form, max_form):
    def replace(match):
        name, inner = match.groups()
        if name == "EACH":
            return f"{STRIDED} {{ {inner}; }}"
        return (sum_form if name == "SUM" else max_form).format(*inner.split(", ", 1))

    nested = r"[^()]"
    for _ in range(6):
        nested = rf"(?:[^()]|\({nested}*\))"
    return re.sub(rf"\b(SUM|MAX|EACH)\(({nested}*)\)", replace, text)


def rewrite(number):
    draw = random.Random(number)
    name, text = list(KERNELS.items())[number % len(KERNELS)]
    changed = text
    for pattern, replacement in draw.sample(IDENTITIES, 5):
        changed = re.sub(pattern, replacement, changed)
    changed = expanded(changed, draw.choice(SUMS[1:]), draw.choice(MAXES))
    if draw.random() < 0.78:
        found = [[(match, by) for match in re.finditer(pattern, changed)] for pattern, by in SLIPS]
        match, by = draw.choice(draw.choice([places for places in found if places]))
        changed = changed[: match.start()] + match.expand(by) + changed[match.end() :]
    kernels = [
        f"__global__ void {side}(const float* in, const float* weights, float* result, int n) {{\n"
        "  const float *x = in + blockIdx.x * n, *y = weights + blockIdx.x * n;\n"
        f"  float* out = result + blockIdx.x * n;\n  (void)y;\n  {body}\n}}\n"
        for side, body in (("a", expanded(text, SUMS[0], MAXES[0])), ("b", changed))
    ]
    return Rewrite(number, name, HELPERS + "".join(kernels))


# The threads of a warp take turns, and each runs until it next meets the others.
HOST = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#define __global__
#define __device__
#define __shared__ static
struct { int x; } threadIdx, blockIdx;
ucontext_t scheduler, lanes[32];
int finished;
void __syncthreads() { swapcontext(&lanes[threadIdx.x], &scheduler); }
template <class T> T __shfl_xor_sync(unsigned, T v, int distance) {
  static T held[32];
  held[threadIdx.x] = v;
  __syncthreads();
  v = held[threadIdx.x ^ distance];
  __syncthreads();
  return v;
}
#define __expf expf
#define rsqrtf(v) (1 / sqrtf(v))
#define rsqrtl(v) (1 / sqrtl(v))
#define __expl expl
template <class T> using Kernel = void (*)(const T*, const T*, T*, int);
template <class T> void launch(Kernel<T> kernel, const T* in, T* out) {
  static char stacks[32][1 << 16];
  static Kernel<T> running; static const T* inputs; static T* outputs;
  running = kernel, inputs = in, outputs = out;
  for (int i = 0; i < 4 * N; ++i) out[i] = -77;
  for (blockIdx.x = 0; blockIdx.x < 4; ++blockIdx.x) {
    for (int lane = 0; lane < 32; ++lane) {
      getcontext(&lanes[lane]);
      lanes[lane].uc_stack = {stacks[lane], 0, sizeof stacks[lane]};
      lanes[lane].uc_link = &scheduler;
      makecontext(&lanes[lane], [] { running(inputs, inputs + 4 * N, outputs, N); ++finished; }, 0);
    }
    for (finished = 0; finished < 32;)
      for (threadIdx.x = 0; threadIdx.x < 32; ++threadIdx.x) swapcontext(&scheduler, &lanes[threadIdx.x]);
  }
}
// Whether they are close on inputs from low to high. With `is_scaled`, the tolerance follows the size of the outputs.
template <class T> bool agree(Kernel<T> a, Kernel<T> b, double low, double high, double tolerance, bool is_scaled) {
  T in[8 * N], first[4 * N], second[4 * N], largest = 0;
  for (T& value : in) value = float(low + (high - low) * drand48());
  launch(a, in, first);
  launch(b, in, second);
  for (T value : first) if (isfinite(value)) largest = fmaxl(largest, fabsl(value));
  for (int i = 0; i < 4 * N; ++i)
    if (isfinite(first[i]) &&
        !(fabsl(first[i] - second[i]) <= tolerance * (is_scaled ? largest + 1e-6 : 1 + fabsl(first[i]))))
      return false;
  return true;
}
void judge(Kernel<long double> a, Kernel<long double> b, Kernel<float> c, Kernel<float> d) {
  srand48(1);
  bool is_same = true;
  for (double reach : {1e-5, 0.001, 80.0}) is_same &= agree(a, b, -reach, reach, 1e-11, true);
  // Often enough for the largest value of a row to lie at each end of it.
  for (int round = 0; round < 100 && is_same; ++round) is_same = agree(a, b, -4, 4, 1e-11, true);
  is_same &= agree(a, b, -9, -1, 1e-11, true) && agree(a, b, 1, 2, 1e-11, true);
  printf("%d %d %d\n", is_same, agree(c, d, 0, 1, 1e-2, false), agree(c, d, 0, 1, 1e-4, false));
}
"""

Truth = namedtuple("Truth", "is_same passes_loosely passes_tightly")


def widened(source):
    source = re.sub(r"\b(float|double)\b", "long double", source)
    source = re.sub(r"(\d\.\d*|\de-\d+)f\b", r"\1L", source)
    return re.sub(r"(exp2?|log2?|tanh|erfc?|sqrt|fabs|fmax|fmin|pow)f\(", r"\1l(", source)


def oracle(folder, rewrites):
    parts = [f"#include <initializer_list>\nconstexpr int N = {SIZE};", HOST]
    for each in rewrites:
        parts += [f"namespace w{each.number} {{{widened(each.source)}}}", f"namespace f{each.number} {{{each.source}}}"]
    calls = "".join(f"judge(w{n}::a, w{n}::b, f{n}::a, f{n}::b);" for n, _, _ in rewrites)
    (folder / "oracle.cpp").write_text("\n".join([*parts, f"int main() {{ {calls} }}"]))
    subprocess.run(["g++", "-w", "-o", "oracle", "oracle.cpp"], cwd=folder, check=True)
    lines = subprocess.check_output([folder / "oracle"], text=True).splitlines()
    return [Truth(*(word == "1" for word in line.split())) for line in lines]


def check(tool, numbers):
    """For each rewrite: it, the truth, and ptxlab's results."""
    rewrites = [rewrite(number) for number in numbers]
    pairs = {each.number: (each.source, tuple(OPTIONS)) for each in rewrites}
    compare = comparer(tool, pairs, "--only", "results", "--proof-time", 0, "--device", "cpu")
    truths = oracle(tool.folder, rewrites)
    return [(each, truth, compare(each.number)["results"]) for each, truth in zip(rewrites, truths, strict=True)]


def proofs(tool, rewrites):
    """Whether each is proved, by the prover alone."""
    lines = prove_alone(tool, [each.source for each in rewrites], SIZE, 4, 32, *BUFFERS)
    return [line.startswith("proved") for line in lines]


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 480

    def check_batch(first):
        with tempfile.TemporaryDirectory() as scratch:
            tool = Ptxlab(Path(scratch), Path(scratch, "cache"))
            checked = check(tool, range(first, min(first + 24, count)))
            return zip(checked, proofs(tool, [each for each, _, _ in checked]), strict=True)

    with ThreadPoolExecutor(2) as pool:
        outcomes = [outcome for batch in pool.map(check_batch, range(0, count, 24)) for outcome in batch]
    tally = Counter()
    for (each, truth, results), is_proved in outcomes:
        tally["proved", truth.is_same] += is_proved
        if is_proved != truth.is_same:
            print(f"{each.number} {each.name}: {'FALSELY' if is_proved else 'not'} proved")
        verdict = results["math"]["verdict"]
        alarms = {
            "ptxlab": verdict == "differ",
            "allclose at 1e-2": not truth.passes_loosely,
            "allclose at 1e-4": not truth.passes_tightly,
        }
        tally.update([truth.is_same, *((tool, truth.is_same) for tool, alarm in alarms.items() if alarm)])
        if alarms["ptxlab"] == truth.is_same or verdict == "unknown":
            print(f"{each.number} {each.name}: {verdict}, but is_same is {truth.is_same}. {results['math']['reason']}")
    print(f"{len(KERNELS)} kernels: {tally[False]} faulty and {tally[True]} correct rewrites")
    for tool in alarms:
        print(f"{tool}: {tally[False] - tally[tool, False]} missed, {tally[tool, True]} false alarms")
    print(f"the prover alone: {tally['proved', False]} faulty and {tally['proved', True]} correct ones proved")
    print("target for ptxlab: at most 1% missed, no false alarm, and no false proof")
    return int(tally["ptxlab", True] + tally["proved", False] > 0 or tally["ptxlab", False] < 0.99 * tally[False])


if __name__ == "__main__":
    sys.exit(main())

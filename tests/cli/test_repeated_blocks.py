"""Proofs in which a few blocks stand for the whole grid."""

import random

import pytest
from harness import prove_alone

WAS_CUT = "a few blocks stood for all"
PARAMETERS = "const float* in, float* out"
START = "const unsigned b = blockIdx.x, t = threadIdx.x, i = 32 * b + t; (void)i;"
HIDDEN = '__device__ unsigned hidden(unsigned value) { asm volatile("" : "+r"(value)); return value; }'
BLOCKS = 8


def kernels(first, second):
    return HIDDEN + "".join(
        f"\n__global__ void {name}({PARAMETERS}) {{ {START} {body} }}" for name, body in [("a", first), ("b", second)]
    )


def proofs(ptxlab, pairs, inputs="in=f32[300]"):
    return prove_alone(ptxlab, [kernels(*pair) for pair in pairs], 256, BLOCKS, 32, inputs, "out=f32[300]")


THIRD = "out[i] = in[i] / 3;"
REPEATED = {
    "elements": (THIRD, "out[i] = in[i] * (1.f / 3);"),
    "in reverse": ("out[i] = in[255 - i];", "out[32 * b + 31 - t] = in[224 - 32 * b + t];"),
    "one input for all": ("out[i] = in[t] * 2;", "out[i] = in[t] + in[hidden(t)];"),
    "the index as a number": ("out[i] = in[i] * i + i;", "out[i] = (in[i] + 1) * hidden(i);"),
    "a check that all pass": (THIRD, "if (hidden(i) < 256) " + THIRD),
    "a check that some fail": ("if (i < 250) " + THIRD, "if (i < 250) out[i] = in[i] * (1.f / 3);"),
    "in place": ("out[i] += in[i];", "out[i ^ 1] += in[i ^ 1];"),
}
# These are the same too, but it takes every block to see that.
NOT_REPEATED = {
    "blocks in another order": (THIRD, "out[i ^ 32] = in[i ^ 32] / 3;"),
    "a ragged end": ("if (i < 200) out[i + 100] = in[i] / 3;", "if (i < 200) out[i + 100] = in[i] * (1.f / 3);"),
    "one sum": ("atomicAdd(out, in[i]);", "atomicAdd(out, in[i ^ 1]);"),
}
# In each, block 0 alone does the same on both sides, and nothing wrong.
FAULTY = {
    "the last block": (THIRD, "if (b != 7) " + THIRD),
    "the last thread": (THIRD, "if (i < 255) " + THIRD),
    "another stride": (THIRD, "out[i] = in[i + b] / 3;"),
    "no stride": (THIRD, "out[i] = in[t] / 3;"),
    "a stride for one of two loads": ("out[i] = in[i] + in[i + 1];", "out[i] = in[i] + in[t + 1];"),
    "another number": ("out[i] = i;", "out[i] = i + b;"),
    "a narrow index": ("out[i] = in[i + 1];", "out[i] = in[(unsigned char)(i + 1)];"),
    "past the end": ["out[i] = in[i + 45];"] * 2,
    "before the start": ["out[i] = in[int(100 + t - 32 * b)];"] * 2,
    "stores that overlap": ["out[31 * b + t] = in[i];"] * 2,
    "a load of the next block's store": ["float x = out[i + 32]; out[i] = x * in[i];"] * 2,
    "a misaligned vector": ["out[i] = ((const float2*)(in + b))[t].y * ((const float2*)(in + b))[t].x;"] * 2,
    "shared memory by the block": [
        "__shared__ volatile float s[64]; s[t + 8 * b] = in[i]; out[i] = s[t + 8 * b];",
    ]
    * 2,
    "a longer loop": (THIRD, "out[i] = in[i] / 3; for (unsigned k = 0; k < b; ++k) out[i] *= in[k];"),
}


def test_the_first_block_stands_only_for_those_that_repeat_it(ptxlab):
    pairs = REPEATED | NOT_REPEATED | FAULTY
    for name, answer in zip(pairs, proofs(ptxlab, pairs.values()), strict=True):
        assert (answer.startswith("proved"), WAS_CUT in answer) == (name not in FAULTY, name in REPEATED), (
            name,
            answer,
        )


def test_a_buffer_with_fixed_contents_must_repeat_too(ptxlab):
    (answer,) = proofs(ptxlab, [("out[i] = in[i];", "out[i] = t;")], "in=f32[300]:iota")
    assert answer.startswith("open")


def signed(value):
    return (value + 2**31) % 2**32 - 2**31


NUMBERS = [0, 1, 2, 3, 5, 7, 8, 31, 32, 64, 96, 224, 255, 256, 2**28, 2**29, 2**31, 2**32 - 1, 2**32 - 32, 2**32 - 100]
# As C++ on unsigned numbers, and as Python.
OPERATIONS = {
    "{} + {}": lambda x, y: x + y,
    "{} - {}": lambda x, y: x - y,
    "{} * {}": lambda x, y: x * y,
    "{} & {}": lambda x, y: x & y,
    "{} | {}": lambda x, y: x | y,
    "{} ^ {}": lambda x, y: x ^ y,
    "{} << {} % 32": lambda x, y: x << y % 32,
    "{} >> {} % 8": lambda x, y: x >> y % 8,
    "int({}) >> {} % 8": lambda x, y: signed(x) >> y % 8,
    "{} / max({}, 1u)": lambda x, y: x // max(y, 1),
    "{} % max({}, 1u)": lambda x, y: x % max(y, 1),
    "int({}) / int(max({} % 64, 1u))": lambda x, y: int(signed(x) / max(y % 64, 1)),
    "{} < {}": lambda x, y: x < y,
    "int({}) < int({})": lambda x, y: signed(x) < signed(y),
    "{} == {}": lambda x, y: x == y,
    "min({}, {})": min,
    "max(int({}), int({}))": lambda x, y: max(signed(x), signed(y)),
    "(size_t({}) + {}) >> 32": lambda x, y: x + y >> 32,
    "(ptrdiff_t(int({})) + {}) >> 32": lambda x, y: signed(x) + y >> 32,
    "short({}) + {}": lambda x, y: (x + 2**15) % 2**16 - 2**15 + y,
}


def expression(draw, depth):
    """Its text, in which @ is the block, and its value for a block and a thread."""
    if depth == 0:
        slope, start, step = draw.choice(NUMBERS), draw.choice(NUMBERS), draw.choice([0, 1])
        return f"hidden(@ * {slope}u + {start}u + t * {step})", lambda b, t: (b * slope + start + t * step) % 2**32
    form, operation = draw.choice(list(OPERATIONS.items()))
    (left, x), number = expression(draw, depth - 1), draw.choice(NUMBERS)
    right, y = expression(draw, 0) if draw.random() < 0.3 else (f"hidden({number}u)", lambda b, t: number)
    return f"hidden({form.format(left, right)})", lambda b, t: operation(x(b, t), y(b, t)) % 2**32


@pytest.mark.parametrize("seed", [1])
def test_no_index_is_taken_for_linear_in_the_block_unless_it_is(ptxlab, seed):
    draw = random.Random(seed)
    expressions = [expression(draw, draw.choice([1, 1, 2])) for _ in range(120)]
    pairs = []
    for text, _ in expressions:
        own, first, second = (text.replace("@", block) for block in ("b", "0u", "1u"))
        pairs.append((THIRD, f"out[i] = in[i + ({own} != {first} + b * hidden({second} - {first}))] / 3;"))
    answers = proofs(ptxlab, pairs)
    for (text, at), answer in zip(expressions, answers, strict=True):
        gaps = (at(b, t) - at(0, t) - b * (at(1, t) - at(0, t)) for b in range(BLOCKS) for t in range(32))
        assert answer.startswith("proved") == all(gap % 2**32 == 0 for gap in gaps), (text, answer)
    assert sum(WAS_CUT in answer for answer in answers) > 30 and sum("open" in answer for answer in answers) > 20


PRODUCTS = """__global__ void naive(const float* a, const float* b, float* c, int n) {
  int row = blockIdx.x * 16 + threadIdx.x, column = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n && row < n && column < n; ++k) sum += a[row * n + k] * b[k * n + column];
  if (row < n && column < n) c[row * n + column] = sum;
}
__global__ void tiled(const float* a, const float* b, float* c, int n) {
  __shared__ float left[32][32], right[32][32];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
  float sum = 0;
  for (int start = 0; start < n; start += 32) {
    left[y][x] = a[row * n + start + x], right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 32; k-- > 0;) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}"""


def test_tiles_of_other_sizes_on_swapped_axes(ptxlab):
    launch = ("--grid=naive=n/16,n/16", "--block=naive=16,16", "--grid=tiled=n/32,n/32", "--block=tiled=32,32")
    math = ptxlab.compare(PRODUCTS, *launch, "--size=64", "--only=results", "--device=cpu")["results"]["math"]
    assert math["verdict"] == "bounded" and WAS_CUT in math["reason"], math


def test_a_launch_that_is_too_slow_to_test_is_still_proved(ptxlab):
    launch = ("--grid=naive=n/16,n/16", "--block=naive=16,16", "--grid=tiled=n/32,n/32", "--block=tiled=32,32")
    options = ("--size=1024", "--timeout=0.2", "--proof-time=120", "--only=results", "--device=cpu")
    results = ptxlab.compare(PRODUCTS, *launch, *options)["results"]
    assert (results["verdict"], results["math"]["verdict"]) == ("unknown", "bounded"), results

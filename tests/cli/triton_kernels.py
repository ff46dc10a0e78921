"""FlashAttention and a product with tensor maps, which Triton compiles for sm_90 with no GPU."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def attention(q, k, v, out, n):
    scale = 0.125 * 1.44269504
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    queries = tl.load(q + tl.program_id(0) * 4096 + tile)
    top = tl.full([64], -float("inf"), tl.float32)
    total = tl.zeros([64], tl.float32)
    sums = tl.zeros([64, 64], tl.float32)
    for start in range(0, n, 64):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * 64 + tile)))
        higher = tl.maximum(top, tl.max(scores, 1) * scale)
        weights = tl.math.exp2(scores * scale - higher[:, None])
        fade = tl.math.exp2(top - higher)
        total = total * fade + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + start * 64 + tile), sums * fade[:, None])
        top = higher
    tl.store(out + tl.program_id(0) * 4096 + tile, (sums / total[:, None]).to(tl.float16))


# Only a factor of halves can be read across its rows, so for other types `b` holds the transpose.
@triton.jit
def product(a, b, out, n, DEPTH: tl.constexpr, WIDTH: tl.constexpr, TRANSPOSES: tl.constexpr):
    is_half: tl.constexpr = a.dtype.element_ty == tl.float16
    left = tl.make_tensor_descriptor(a, [n, n], [n, 1], [DEPTH, 64] if TRANSPOSES else [64, DEPTH])
    right = tl.make_tensor_descriptor(b, [n, n], [n, 1], [DEPTH, WIDTH] if is_half else [WIDTH, DEPTH])
    result = tl.make_tensor_descriptor(out, [n, n], [n, 1], [64, WIDTH])
    row, column = tl.program_id(0) * 64, tl.program_id(1) * WIDTH
    sums = tl.zeros([64, WIDTH], tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for start in range(0, n, DEPTH):
        first = left.load([start, row]).T if TRANSPOSES else left.load([row, start])
        second = right.load([start, column]) if is_half else right.load([column, start]).T
        sums = tl.dot(first, second, sums, out_dtype=sums.dtype)
    result.store([row, column], sums.to(out.dtype.element_ty))


def ptx_of(name, kind="fp16", **constants):
    kernel = {"attention": attention, "product": product}[name]
    constants = {"DEPTH": 64, "WIDTH": 64, "TRANSPOSES": False} | constants if name == "product" else {}
    signature = {each: "i32" if each == "n" else f"*{kind}" for each in kernel.arg_names if each not in constants}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
    source = ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants, aligned)
    return triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]

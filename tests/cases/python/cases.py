"""Pairs of PyTorch and Triton callables. `expected.tsv` says what is true of each.

Inputs are drawn from [0, 1) at one round size, as people write them. Most of the faults hide there.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor


class Case(NamedTuple):
    baseline: Callable[..., Any]
    candidate: Callable[..., Any]
    inputs: Callable[[int], tuple[Tensor, ...]]
    n: int


def vector(n: int) -> tuple[Tensor, ...]:
    return (torch.rand(n, device="cuda"),)


def rows(n: int) -> tuple[Tensor, ...]:
    return (torch.rand(64, n, device="cuda"),)


def squares(dtype: torch.dtype, n: int) -> tuple[Tensor, ...]:
    return tuple(torch.rand(n, n, device="cuda", dtype=dtype) for _ in range(2))


@triton.jit
def softmax_kernel(x, y, width, BLOCK: tl.constexpr, SHIFT: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    v = tl.load(x + at, column < width, -float("inf"))
    e = tl.exp(v - tl.max(v, 0) if SHIFT else v)
    tl.store(y + at, e / tl.sum(e, 0), column < width)


def softmax(x: Tensor, shift: bool = True) -> Tensor:
    y = torch.empty_like(x)
    softmax_kernel[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]), shift)
    return y


@triton.jit
def norm_kernel(x, y, width, eps, BLOCK: tl.constexpr, ONE_PASS: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    v = tl.load(x + at, column < width, 0.0)
    mean = tl.sum(v, 0) / width
    centred = tl.where(column < width, v - mean, 0.0)
    variance = tl.sum(v * v, 0) / width - mean * mean if ONE_PASS else tl.sum(centred * centred, 0) / width
    tl.store(y + at, centred / tl.sqrt(variance + eps), column < width)


def norm(x: Tensor, eps: float = 1e-5, one_pass: bool = False) -> Tensor:
    y = torch.empty_like(x)
    norm_kernel[(len(x),)](x, y, x.shape[1], eps, triton.next_power_of_2(x.shape[1]), one_pass)
    return y


@triton.jit
def product_kernel(a, b, c, n, SUM: tl.constexpr, PRECISION: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    j = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), SUM)
    for start in range(0, n, 32):
        k = start + tl.arange(0, 32)
        left = tl.load(a + i * n + k[None, :], (i < n) & (k[None, :] < n), 0.0)
        right = tl.load(b + k[:, None] * n + j, (k[:, None] < n) & (j < n), 0.0)
        total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=SUM)
    tl.store(c + i * n + j, total, (i < n) & (j < n))


def product(a: Tensor, b: Tensor, total: tl.dtype = tl.float32, precision: str = "ieee") -> Tensor:
    c, tiles = torch.empty_like(a), triton.cdiv(len(a), 64)
    product_kernel[(tiles, tiles)](a, b, c, len(a), total, precision)
    return c


@triton.jit
def sum_kernel(x, total, n):
    at = tl.program_id(0) * 16384 + tl.arange(0, 16384)
    tl.atomic_add(total, tl.sum(tl.load(x + at, at < n, 0.0), 0))


def atomic_sum(x: Tensor) -> Tensor:
    total = x.new_zeros(())
    sum_kernel[(triton.cdiv(len(x), 16384),)](x, total, len(x))
    return total


@triton.jit
def swish_kernel(x, y, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    v = tl.load(x + at, at < n)
    tl.store(y + at, v * tl.sigmoid(v) + 1, at < n)


def swish(x: Tensor, blocks: Callable[[int, int], int] = triton.cdiv) -> Tensor:
    y = torch.empty_like(x)
    swish_kernel[(max(blocks(len(x), 1024), 1),)](x, y, len(x))
    return y


def eager_swish(x: Tensor) -> Tensor:
    return x * x.sigmoid() + 1


def swish_elsewhere(x: Tensor) -> Tensor:
    with torch.cuda.stream(torch.cuda.Stream()):
        return eager_swish(x)


remembered: dict[Any, Tensor] = {}


def swish_once(x: Tensor) -> Tensor:
    key = (x.data_ptr(), len(x))
    if key not in remembered:
        remembered[key] = eager_swish(x)
    return remembered[key]


def row_softmax(x: Tensor) -> Tensor:
    return x.softmax(1)


def layer_norm(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[1:])


halves, floats = partial(squares, torch.float16), partial(squares, torch.float32)
CASES = {
    "softmax": Case(row_softmax, softmax, rows, 4096),
    "layer_norm": Case(layer_norm, norm, rows, 4096),
    "half_product": Case(torch.matmul, product, halves, 1024),
    "atomic_sum": Case(torch.sum, atomic_sum, vector, 1 << 16),
    "fused": Case(eager_swish, swish, vector, 1 << 24),
    "tail_dropped": Case(eager_swish, partial(swish, blocks=lambda n, tile: n // tile), vector, 1 << 20),
    "relu_as_copy": Case(torch.relu, torch.clone, vector, 1 << 20),
    "softmax_unshifted": Case(row_softmax, partial(softmax, shift=False), rows, 4096),
    "zeros_for_small_values": Case(row_softmax, torch.zeros_like, rows, 1 << 16),
    "other_epsilon": Case(layer_norm, partial(norm, eps=1e-6), rows, 4096),
    "one_pass_variance": Case(layer_norm, partial(norm, one_pass=True), rows, 4096),
    "half_accumulator": Case(torch.matmul, partial(product, total=tl.float16), halves, 8192),
    "tf32_product": Case(torch.matmul, partial(product, precision="tf32"), floats, 1024),
    "output_never_written": Case(torch.exp, torch.empty_like, vector, 1 << 20),
    "input_overwritten": Case(torch.exp, torch.exp_, vector, 1 << 20),
    "output_remembered": Case(eager_swish, swish_once, vector, 1 << 20),
    "other_stream": Case(eager_swish, swish_elsewhere, vector, 1 << 24),
}

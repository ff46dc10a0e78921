"""The program that recording.py records: it makes one call three times, on new data, and prints how long each took."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch.nn import functional
from triton.tools.tensor_descriptor import TensorDescriptor

Call = tuple[Callable[..., Any], list[tuple[int, ...]], Any]


@triton.jit  # type: ignore[untyped-decorator]
def softmax_kernel(x: tl.tensor, y: tl.tensor, COLUMNS: tl.constexpr) -> None:
    place = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + place)
    powers = tl.exp(row - tl.max(row))
    tl.store(y + place, powers / tl.sum(powers))


@triton.jit  # type: ignore[untyped-decorator]
def product_kernel(a: tl.tensor, b: tl.tensor, c: tl.tensor, depth: tl.tensor, TILE: tl.constexpr) -> None:
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(0, depth, TILE):
        total = tl.dot(a.load([row, step]), b.load([step, column]), total)
    c.store([row, column], total.to(tl.float16))


def triton_softmax(x: torch.Tensor) -> None:
    softmax_kernel[(len(x),)](x, torch.empty_like(x), x.shape[1])


def triton_product(a: torch.Tensor, b: torch.Tensor) -> None:
    maps = [TensorDescriptor.from_tensor(matrix, [64, 64]) for matrix in (a, b, torch.empty_like(a))]
    product_kernel[(len(a) // 64, len(a) // 64)](*maps, len(a), 64)


def cupy_expression(x: torch.Tensor) -> None:
    import cupy

    values = cupy.asarray(x)
    cupy.tanh(values * 2 + 1).sum(axis=1)


def encoder_layer() -> Callable[..., Any]:
    layer: Callable[..., Any] = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True).eval().cuda()
    return layer


def as_graph(call: Callable[..., Any]) -> Callable[..., Any]:
    x = torch.zeros(SQUARE, device="cuda")
    call(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call(x)

    def replay(given: torch.Tensor) -> None:
        x.copy_(given)
        graph.replay()

    return replay


def small_launches(x: torch.Tensor) -> None:
    for _ in range(20_000):
        x.neg_()


SQUARE = (1024, 1024)
CALLS: dict[str, Callable[[], Call]] = {
    "softmax": lambda: (lambda x: x.softmax(1), [SQUARE], torch.float32),
    "layer_norm": lambda: (lambda x: functional.layer_norm(x, [1024]), [SQUARE], torch.float32),
    "sum": lambda: (torch.sum, [SQUARE], torch.float32),
    "sort": lambda: (lambda x: x.flatten().sort(), [SQUARE], torch.float32),
    "matmul": lambda: (torch.matmul, [(2048, 2048)] * 2, torch.bfloat16),
    "attention": lambda: (functional.scaled_dot_product_attention, [(4, 8, 1024, 64)] * 3, torch.float16),
    "conv2d": lambda: (functional.conv2d, [(8, 64, 56, 56), (64, 64, 3, 3)], torch.float16),
    "encoder_layer": lambda: (encoder_layer(), [(8, 256, 512)], torch.float32),
    "triton_softmax": lambda: (triton_softmax, [SQUARE], torch.float32),
    "triton_product": lambda: (triton_product, [SQUARE] * 2, torch.float16),
    "cupy": lambda: (cupy_expression, [SQUARE], torch.float32),
    "graph": lambda: (as_graph(lambda x: (x @ x).softmax(1).sum(0)), [SQUARE], torch.float32),
    "small_launches": lambda: (small_launches, [(32,)], torch.float32),
}


def main() -> None:
    torch.set_grad_enabled(False)
    call, shapes, kind = CALLS[sys.argv[1]]()
    seconds = []
    for _ in range(3):
        inputs = [torch.randn(shape).to(kind).cuda() for shape in shapes]
        start = time.perf_counter()
        call(*inputs)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()

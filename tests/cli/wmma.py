"""A kernel with each form of `wmma`, to run on two devices."""

import random

from harness import npy, npy_values

# The shape, the type in the fragment and in memory, and that of the sums.
SHAPES = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
KINDS = [
    *((shape, "half", "half", sums) for shape in SHAPES for sums in ("float", "half")),
    *((shape, "__nv_bfloat16", "__nv_bfloat16", "float") for shape in SHAPES),
    *((shape, "signed char", "signed char", "int") for shape in SHAPES),
    ((16, 16, 8), "precision::tf32", "float", "float"),
    ((8, 8, 4), "double", "double", "double"),
]
FORMS = [(*kind, *layouts) for kind in KINDS for layouts in (("row", "col", "row"), ("col", "row", "col"))]
SIDE = 32
PLANE = SIDE * SIDE
SOURCE = """#include <mma.h>
#include <cuda_bf16.h>
using namespace nvcuda::wmma;
template <class F> __device__ void show(const F& part, float* held) {
  for (int i = 0; i < part.num_elements; ++i) held[i * 32 + threadIdx.x] = part.x[i];
}
template <int M, int N, int K, class Factor, class Stored, class Sum, class Left, class Right, layout_t order>
__device__ void product(const float* in, float* out, float* held, void* room) {
  Sum* sums = (Sum*)room;
  Stored* factors = (Stored*)(sums + 1024);
  for (int i = threadIdx.x; i < 1024; i += 32)
    sums[i] = in[2048 + i], factors[i] = in[i], factors[1024 + i] = in[1024 + i];
  __syncthreads();
  fragment<matrix_a, M, N, K, Factor, Left> a;
  fragment<matrix_b, M, N, K, Factor, Right> b;
  fragment<accumulator, M, N, K, Sum> c;
  load_matrix_sync(a, factors, 32);
  load_matrix_sync(b, factors + 1024, 32);
  load_matrix_sync(c, sums, 32, order);
  mma_sync(c, a, b, c);
  __syncthreads();
  store_matrix_sync(sums, c, 32, order);
  __syncthreads();
  for (int i = threadIdx.x; i < 1024; i += 32) out[i] = sums[i];
  show(a, held), show(b, held + 512), show(c, held + 1024);
  __syncthreads();
}
__global__ void products(const float* in, float* out, float* held) {
  __shared__ __align__(32) double room[3072];
"""


def run_forms(ptxlab, device):
    """The inputs, each form's sums, and what each lane held."""
    values = random.Random(1).choices(range(-9, 10), k=3 * PLANE)
    calls = [
        f"product<{m}, {n}, {k}, {factor}, {stored}, {sums}, {left}_major, {right}_major, mem_{order}_major>"
        f"(in, out + {number * PLANE}, held + {number * 2 * PLANE}, room);"
        for number, ((m, n, k), factor, stored, sums, left, right, order) in enumerate(FORMS)
    ]
    source = ptxlab.write("wmma.cu", "\n".join([SOURCE, *calls, "}"]))
    options = f"--arch sm_90 --block 32 --grid 1 --arg out=f32[{len(FORMS) * PLANE}]:0 --save out=out.npy"
    options += f" --arg held=f32[{len(FORMS) * 2 * PLANE}]:0 --save held=held.npy"
    inputs = ptxlab.write("in.npy", npy("f", values))
    run = ptxlab.json("run", source, "--device", device, "--arg", f"in=@{inputs}", *options.split())["run"]
    assert run["outcome"] == "finished", run
    return values, npy_values(ptxlab.folder / "out.npy", "f"), npy_values(ptxlab.folder / "held.npy", "f")


def results_by_form(ptxlab, device):
    _, out, held = run_forms(ptxlab, device)
    return {
        str(form): out[number * PLANE : (number + 1) * PLANE] + held[number * 2 * PLANE : (number + 1) * 2 * PLANE]
        for number, form in enumerate(FORMS)
    }

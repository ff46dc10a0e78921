"""Proofs of the same bits, for kernels with instructions that no solver follows."""

import pytest
from harness import DATA, comparer

ON_THE_CPU = ("--only=results", "--device=cpu", "--arch=sm_90a")
PRELUDE = """#include <cuda/ptx>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
using namespace cuda::ptx;"""
PARAMETERS = "const float* in, float* out"
BY_THREADS = "__shared__ float s[64]; int t = threadIdx.x; s[t] = in[t]; __syncthreads();"
IN_BULK = """__shared__ alignas(16) float s[64]; __shared__ uint64_t full; int t = threadIdx.x;
  if (t == 0) mbarrier_init(&full, 1);
  __syncthreads();
  if (t == 0) {
    mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &full, 256);
    cp_async_bulk(space_cluster, space_global, s, in, 256, &full);
  }
  while (!mbarrier_try_wait_parity(&full, 0));"""
LAUNCH = ("--grid=1", "--block=64", "--size=64", "--arg=in=f32[64]", "--arg=out=f32[64]")
# Wrong on one input, which a test does not draw.
RARE = "__float_as_int(x) * 0x9e3779b9u == 12345"

SAME = {
    "a product": ("out[t] = x * y + x;", "out[t] = y * x + x;"),
    "approximations": ["out[t] = __expf(x) / y;"] * 2,
    "a branch on the data": ["if (x > y) out[t] = sqrtf(x);"] * 2,
    "integer atomics": ["atomicAdd((int*)out, __float_as_int(x) >> 3);"] * 2,
}
OTHER = {
    "one value": ("out[t] = x;", f"out[t] = {RARE} ? y : x;"),
    "a sum in another order": ("out[t] = x + y + 1;", f"out[t] = {RARE} ? x + 1 + y : x + y + 1;"),
    "another format": [f"((short*)out)[t] = {RARE} ? __{to}_as_short(x) : 0;" for to in ("half", "bfloat16")],
    "another rounding": [f"out[t] = {RARE} ? __fmul_r{mode}(x, y) : 0;" for mode in "nz"],
    "a quotient turned over": [f"out[t] = {RARE} ? {quotient} : 0;" for quotient in ("x / y", "y / x")],
    "an approximation of a constant": [
        f'float r = 3; asm("rcp.{mode}.f32 %0, %0;" : "+f"(r)); out[t] = {RARE} ? r : 0;' for mode in ("rn", "approx")
    ],
    "float atomics": [f"atomicAdd(out, {RARE} ? x : 0);"] * 2,
}


def sides(first, second):
    return PRELUDE + "".join(
        f"\n__global__ void {name}({PARAMETERS}) {{ {start} float x = s[t], y = s[63 - t]; (void)y; {body} }}"
        for name, start, body in [("a", BY_THREADS, first), ("b", IN_BULK, second)]
    )


@pytest.fixture(scope="module")
def results(module_ptxlab):
    pairs = {name: (sides(*bodies), LAUNCH) for name, bodies in (SAME | OTHER).items()}
    compare = comparer(module_ptxlab, pairs, *ON_THE_CPU, "--proof-time=2")
    return lambda name: compare(name)["results"]


@pytest.mark.xdist_group("same operations")
@pytest.mark.parametrize("name", SAME | OTHER)
def test_a_tile_that_comes_by_a_bulk_copy(results, name):
    found = results(name)
    assert (found["verdict"] == "bounded") == (name in SAME), found
    assert name in OTHER or "proxy fences" in str(found["assumptions"])


def test_blocks_that_exchange_values_in_other_ways(ptxlab):
    instances = [f"template __global__ void {name}<0>(const int*, int*);" for name in ("pull", "push_async")]
    source = "\n".join([(DATA / "clusters.cu").read_text(), *instances])
    launch = ("--grid=8", "--block=64", "--size=512", "--arg=in=i32[512]", "--arg=out=i32[512]")
    found = ptxlab.compare(source, *launch, *ON_THE_CPU)["results"]
    assert found["verdict"] == "bounded" and "has a scope" in str(found["assumptions"]), found


FRAGMENTS = """#include <mma.h>
using namespace nvcuda::wmma;
template <int WAY> __global__ void product(const half* a, const half* b, float* c) {
  __shared__ alignas(32) half staged[512];
  for (int i = threadIdx.x; WAY > 0 && i < 512; i += 32) staged[i] = a[i];
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  bool is_reversed = WAY == 2;
  for (int k : {256 * is_reversed, 256 * !is_reversed}) {
    load_matrix_sync(left, (WAY > 0 ? staged : a) + k, 16), load_matrix_sync(right, b + k, 16);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c, sum, 16, mem_row_major);
}
template __global__ void product<0>(const half*, const half*, float*);
template __global__ void product<1>(const half*, const half*, float*);
template __global__ void product<2>(const half*, const half*, float*);"""


@pytest.mark.parametrize("way", [1, 2])
def test_tensor_cores_give_the_same_bits_only_in_the_same_order(ptxlab, way):
    # With zeros no test shows the order, and this proof is for all values.
    buffers = ("--arg=a=f16[512]:0..0", "--arg=b=f16[512]", "--arg=c=f32[256]")
    launch = ("--pair", f"product<0>:product<{way}>", "--grid=1", "--block=32", "--size=1", "--proof-time=1")
    found = ptxlab.compare(FRAGMENTS, *launch, *buffers, *ON_THE_CPU)["results"]
    assert ("chance of an error" in found["reason"]) == (way == 1), found
    assert found["math"]["verdict"] == "bounded"


def test_a_pipeline_of_wgmma_against_itself_with_a_later_release(ptxlab):
    source = (DATA / "pipeline.cu").read_text() + "template __global__ void pipeline<none>(const half*, float*);"
    later = source.replace("if (FAULT != early_release) release();", "__syncwarp(); __threadfence_block(); release();")
    files = (ptxlab.write("a.cu", source), ptxlab.write("b.cu", later))
    launch = ("--block=160", "--grid=1", "--size=1", "--arg=in=f16[6912]", "--arg=out=f32[512]")
    found = ptxlab.json("compare", *files, *launch, *ON_THE_CPU)["comparisons"][0]["results"]
    assert found["verdict"] == "bounded", found

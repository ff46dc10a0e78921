"""`wgmma`, `mbarrier` and bulk copies."""

import random

import hopper
import pytest
from harness import DATA, doctor, npy, npy_values
from recording import digests, recorded

ON_THE_CPU = ("--device=cpu", "--arch=sm_90a")
FAULTS = {
    "no_wait": ("race", "without waiting for that copy"),
    "wrong_parity": ("race", "of the shared tiles"),
    "too_few_bytes": ("race", "reads byte 2048"),
    "too_many_bytes": ("divergent-barrier", "never ends"),
    "early_release": ("race", "of the shared tiles"),
    "no_release_wait": ("undefined", "arrives at an mbarrier"),
    "no_barrier": ("race", "of the shared full"),
    "early_reuse": ("race", "still uses byte 0 of the shared staged"),
}
# For n = 128. Triton keeps the tensor maps in a buffer that follows the kernel's own parameters.
LAUNCHES = {
    "attention": [*(f"--arg={index}=f16[64*n]" for index in range(4)), "--arg=4=n"],
    "product": [*(f"--arg={index}=f16[n*n]" for index in range(3)), "--arg=3=n", "--arg=4=u32[384]:scratch"],
}


PIPELINE = ("--block=160", "--grid=1", "--arg=out=f32[512]")


@pytest.fixture
def hopper_gpu():
    if doctor()["devices"][0]["capability"] != 90:
        pytest.skip("needs sm_90")


@pytest.mark.parametrize("family", hopper.FAMILIES)
def test_the_interpreter_gives_what_was_recorded(ptxlab, family):
    ours = digests(hopper.run_family(ptxlab, family, "cpu"))
    assert len(set(ours.values())) == len(hopper.FAMILIES[family])
    assert [form for form in ours if ours[form] != recorded()[form]] == []


@pytest.mark.gpu
@pytest.mark.parametrize("family", hopper.FAMILIES)
def test_the_interpreter_gives_what_this_gpu_does(ptxlab, hopper_gpu, family):
    ours, theirs = (hopper.run_family(ptxlab, family, device) for device in ("cpu", 0))
    assert [form for form in ours if ours[form] != theirs[form]] == []


MMA_OF_FP8 = """__global__ void k(const unsigned* a, const unsigned* b, float* out) {
  int row = threadIdx.x / 4, k = threadIdx.x % 4;
  a += 8 * row + k, b += 8 * row + k, out += 8 * row + 2 * k;
  asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(out[0]), "+f"(out[1]), "+f"(out[64]), "+f"(out[65])
      : "r"(a[0]), "r"(a[64]), "r"(a[4]), "r"(a[68]), "r"(b[0]), "r"(b[4]));
}"""


@pytest.mark.parametrize("device", ["cpu", pytest.param(0, marks=pytest.mark.gpu)])
def test_a_product_of_8_bit_floats_is_exact_while_its_sums_are_short(ptxlab, device, request):
    if device != "cpu":
        request.getfixturevalue("hopper_gpu")
    a, b = (random.Random(count).choices(range(-3, 4), k=count) for count in (16 * 32, 8 * 32))
    launch = [ptxlab.write("k.cu", MMA_OF_FP8), "--grid=1", "--block=32"]
    for name, values, codes in [("a", a, hopper.FP8["e4m3"]), ("b", b, hopper.FP8["e5m2"])]:
        content = bytes(codes[abs(value)] | (value < 0) << 7 for value in values)
        launch.append(f"--arg={name}=@{ptxlab.write(name + '.npy', npy('I', memoryview(content).cast('I')))}")
    hopper.finished(ptxlab, device, *launch, "--arg=out=f32[128]:5")
    expected = [5 + sum(a[32 * i + k] * b[32 * j + k] for k in range(32)) for i in range(16) for j in range(8)]
    assert npy_values(ptxlab.folder / "out.npy", "f") == expected
    for addend, is_exact in [(5, True), (100_001, False)]:
        run = ptxlab.json("run", *launch, f"--arg=out=f32[128]:{addend}", *ON_THE_CPU)["run"]
        assert ("inexact" not in run) == is_exact


def pipeline_source(ptxlab, *faults):
    instances = "".join(f"template __global__ void pipeline<{fault}>(const half*, float*);\n" for fault in faults)
    return ptxlab.write("pipeline.cu", (DATA / "pipeline.cu").read_text() + instances)


@pytest.mark.parametrize("device", ["cpu", pytest.param(0, marks=pytest.mark.gpu)])
def test_a_producer_and_a_consumer_give_the_product(ptxlab, device, request):
    if device != "cpu":
        request.getfixturevalue("hopper_gpu")
    values = random.Random(2).choices(range(-3, 4), k=6 * 72 * 16)
    ptxlab.write("in.npy", npy("e", values))
    hopper.finished(ptxlab, device, pipeline_source(ptxlab, "none"), *PIPELINE, "--arg=in=@in.npy")

    # The tiles are made of blocks of 8 x 8.
    def at(row, k):
        return values[k // 16 * 72 * 16 + row // 8 * 128 + k % 16 // 8 * 64 + row % 8 * 8 + k % 8]

    places = [(t // 32 * 16 + t % 32 // 4 + i // 2 * 8, t % 4 * 2 + i % 2) for t in range(128) for i in range(4)]
    expected = [sum(at(row, k) * at(64 + column, k) for k in range(96)) for row, column in places]
    assert npy_values(ptxlab.folder / "out.npy", "f") == expected


def test_each_mistake_in_their_pipeline_is_found(ptxlab):
    source = pipeline_source(ptxlab, *FAULTS)
    for number, (kind, words) in enumerate(FAULTS.values(), 1):
        run = ptxlab.json("run", source, "-k", f"*){number}>", *PIPELINE, "--arg=in=f16[6912]", *ON_THE_CPU)["run"]
        assert run["hazard"]["kind"] == kind and words in run["reason"], run


def test_the_barrier_of_the_standard_library(ptxlab):
    source = """#include <cuda/barrier>
struct alignas(64) Options { int shift; };
__global__ void k(const int* in, int* out, const __grid_constant__ Options options) {
  __shared__ alignas(16) int tile[64];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  if (threadIdx.x == 0) init(&barrier, 64);
  __syncthreads();
  if (threadIdx.x == 40) cuda::memcpy_async(tile, in, cuda::aligned_size_t<16>(sizeof tile), barrier);
  barrier.arrive_and_wait();
  out[threadIdx.x] = tile[(threadIdx.x + options.shift) % 64];
}"""
    buffers = ("--arg=in=i32[64]:iota", "--arg=out=i32[64]", "--arg=options.shift=5", "--save=out=out.npy")
    run = ptxlab.json("run", ptxlab.write("k.cu", source), "--block=64", "--grid=1", *buffers, *ON_THE_CPU)["run"]
    assert run["outcome"] == "finished" and "inexact" not in run, run
    assert npy_values(ptxlab.folder / "out.npy", "i") == [(index + 5) % 64 for index in range(64)]


def triton_file(ptxlab, name, monkeypatch, *options, **constants):
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(ptxlab.folder / "triton"))
    from triton_kernels import ptx_of

    return ptxlab.write("triton.ptx", ptx_of(name, *options, **constants))


# Triton lays its tiles out for a GPU, so a wrong swizzle or stride here would scramble the product.
@pytest.mark.parametrize(
    ("kind", "code", "depth", "width", "transposes"),
    [
        ("fp16", "e", 16, 16, False),
        ("fp16", "e", 32, 32, True),
        ("fp16", "e", 64, 128, True),
        ("fp32", "f", 32, 32, False),
        ("i8", "b", 64, 32, False),
    ],
)
def test_tiles_as_triton_lays_them_out(ptxlab, monkeypatch, kind, code, depth, width, transposes):
    n = 80
    a, b = (random.Random(seed).choices(range(-1, 2), k=n * n) for seed in (1, 2))
    kernel = triton_file(ptxlab, "product", monkeypatch, kind, DEPTH=depth, WIDTH=width, TRANSPOSES=transposes)
    assert "wgmma" in (ptxlab.folder / kernel).read_text()
    files = [
        f"--arg={index}=@{ptxlab.write(f'{index}.npy', npy(code, values))}" for index, values in enumerate([a, b, a])
    ]
    launch = ("--block=128", "--shared=128K", f"--grid=2,{-(-n // width)}", f"--arg=3={n}", "--arg=4=u32[960]:scratch")
    run = ptxlab.json("run", kernel, *launch, *files, "--save=arg2=out.npy", *ON_THE_CPU)["run"]
    assert run["outcome"] == "finished", run
    rows = [a[row::n] if transposes else a[row * n : (row + 1) * n] for row in range(n)]
    columns = [b[column::n] if kind == "fp16" else b[column * n : (column + 1) * n] for column in range(n)]
    expected = [sum(x * y for x, y in zip(row, column, strict=True)) for row in rows for column in columns]
    assert npy_values(ptxlab.folder / "out.npy", code) == expected


# One block each, and two rounds of its loop.
@pytest.mark.parametrize("name", LAUNCHES)
def test_triton_is_proved_the_same_mathematics_as_a_naive_kernel(ptxlab, monkeypatch, name):
    sides = (DATA / "naive_for_triton.cu", triton_file(ptxlab, name, monkeypatch), "-k", name)
    launch = ("--size=128", "--grid=1", "--block=64", "--block=triton.ptx=128", "--shared=triton.ptx=64K")
    report = ptxlab.json("compare", *sides, *launch, *LAUNCHES[name], "--only=results", "--proof-time=60", *ON_THE_CPU)
    assert report["comparisons"][0]["results"]["math"]["verdict"] == "bounded"


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "grid", "output", "gap"), [("attention", "2", 3, 2**-9), ("product", "2,2", 2, 0)])
def test_triton_gives_on_the_interpreter_what_it_does_on_this_gpu(
    ptxlab, hopper_gpu, monkeypatch, name, grid, output, gap
):
    launch = (triton_file(ptxlab, name, monkeypatch), "--size=128", "--grid", grid, "--block=128", "--shared=64K")
    outputs = []
    for device in (0, "cpu"):
        run = ptxlab.json("run", *launch, *LAUNCHES[name], f"--save=arg{output}=out.npy", "--device", device)["run"]
        assert run["outcome"] == "finished", run
        outputs.append(npy_values(ptxlab.folder / "out.npy", "e"))
    # The softmax rests on approximate instructions.
    assert len(set(outputs[0])) > 1000 and outputs[1] == pytest.approx(outputs[0], rel=0, abs=gap)


HELPERS = """#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/ptx>
#include <cooperative_groups.h>
#pragma nv_diag_suppress static_var_with_dynamic_init
using namespace cuda::ptx;
#define KERNEL(name) template <bool BUG> __global__ void name(const int* in, int* out)
#define START __shared__ alignas(16) int s[64]; __shared__ uint64_t full, empty; int t = threadIdx.x; \\
  if (t == 0) mbarrier_init(&full, 1), mbarrier_init(&empty, 1); __syncthreads()
__device__ void wait(uint64_t* barrier, int parity) { while (!mbarrier_try_wait_parity(barrier, parity)); }
__device__ void load(int* to, const int* from, uint64_t* barrier) {
  mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, barrier, 256);
  cp_async_bulk(space_cluster, space_global, to, from, 256, barrier);
}
"""
IDIOMS = {
    "in_place": """START; if (t == 0) load(s, out, &full);
      __syncthreads(); if (BUG) out[t] = 1; wait(&full, 0); out[t] = s[t];""",
    "release_after_a_shuffle": """START;
      for (int round = 0; round < 2; ++round) {
        if (t == 32) wait(&empty, round ^ 1), load(s, in, &full);
        if (t >= 32) continue;
        wait(&full, round);
        int v = s[t];
        out[t] = BUG ? v : __shfl_xor_sync(~0u, v, 1);
        if (t == 0) mbarrier_arrive(&empty);
      }""",
    "a_fence_after_a_relaxed_wait": """START; if (t == 0) load(s, in, &full);
      while (!mbarrier_try_wait_parity(sem_relaxed, scope_cta, &full, 0));
      if (!BUG) fence(sem_acquire, scope_cta);
      out[t] = s[t];""",
    "the_target_of_a_store": """START; s[t] = in[t]; fence_proxy_async(); __syncthreads();
      if (t == 0) {
        cp_async_bulk(space_global, space_shared, out, s, 256);
        cp_async_bulk_commit_group();
        BUG ? cp_async_bulk_wait_group_read(n32_t<0>()) : cp_async_bulk_wait_group(n32_t<0>());
      }
      __syncthreads(); out[t] += 1;""",
    "small_copies_on_a_barrier": """START; __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
      if (t == 0) init(&barrier, 64);
      __syncthreads();
      cuda::memcpy_async(s + t, in + t, cuda::aligned_size_t<4>(4), barrier);
      if (!BUG) barrier.arrive_and_wait();
      out[t] = s[t];""",
    "a_pipeline": """START; __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
      auto block = cooperative_groups::this_thread_block();
      auto stages = cuda::make_pipeline(block, &state);
      stages.producer_acquire(); cuda::memcpy_async(block, s, in, sizeof s, stages); stages.producer_commit();
      if (BUG) out[t] = s[63 - t];
      stages.consumer_wait(); out[t] += s[63 - t]; stages.consumer_release();""",
}


def test_idioms_of_the_standard_library_and_their_faulty_twins(ptxlab):
    kernels = [f"KERNEL({name}) {{ {body} }}" for name, body in IDIOMS.items()]
    twins = [f"{name}<{bug}>" for name in IDIOMS for bug in ("false", "true")]
    instances = [f"template __global__ void {twin}(const int*, int*);" for twin in twins]
    ptxlab.environment["NVCC_APPEND_FLAGS"] = ""
    source = ptxlab.write("k.cu", "\n".join([HELPERS, *kernels, *instances]))
    launch = ("--grid=1", "--block=64", "--arg=in=i32[64]", "--arg=out=i32[64]:zeros", *ON_THE_CPU)
    for twin in twins:
        run = ptxlab.json("run", source, "-k", twin, *launch)["run"]
        assert run["outcome"] == ("unsafe" if "true" in twin else "finished"), (twin, run.get("reason"))

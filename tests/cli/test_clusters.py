"""Blocks that work together: clusters and cooperative launches."""

import random

import pytest
from harness import DATA, doctor, launch_of, npy, npy_values

ON_THE_CPU = ("--device=cpu", "--arch=sm_90a")
VALUES = random.Random(5).sample(range(100_000), 512)
NEXT_IN_CLUSTER = [VALUES[i - i % 256 + (i + 64) % 256] for i in range(512)]
CLUSTER_SUMS = [sum(VALUES[i - i % 256 + i % 64 + 64 * rank] for rank in range(4)) for i in range(512)]
# What each gives, and for each of its faults the hazard and some words of the report.
KERNELS = {
    "pull": (
        NEXT_IN_CLUSTER,
        [
            ("race", "of the shared s"),
            ("undefined", "may have ended"),
            ("out-of-bounds", "block 4 of"),
            *[("race", "")] * 2,
        ],
    ),
    "push": (
        NEXT_IN_CLUSTER,
        [("undefined", "may not have started"), ("race", "of the shared s"), ("undefined", "may not have started")],
    ),
    "push_async": (
        NEXT_IN_CLUSTER,
        [("race", "of the shared s"), ("divergent-barrier", "never ends"), ("undefined", "in another block")],
    ),
    "push_in_bulk": (NEXT_IN_CLUSTER, [("undefined", "may end before"), ("undefined", "in another block")]),
    "add_atomically": (
        CLUSTER_SUMS,
        [("race", "of the shared s"), ("undefined", "may have ended"), ("race", "scope of its cluster")],
    ),
    "add_multicast": (CLUSTER_SUMS, [("race", "of the shared s"), ("divergent-barrier", "never ends")]),
    "rotate_grid": (
        VALUES[192:] + VALUES[:192],
        [("race", "out["), ("race", "out["), ("divergent-barrier", "barrier of the grid"), ("race", "volatile")],
    ),
}
GROUPS = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n"


@pytest.fixture
def run(ptxlab):
    instances = [
        f"template __global__ void {name}<{bug}>(const int*, int*);"
        for name, (_, faults) in KERNELS.items()
        for bug in range(len(faults) + 1)
    ]
    source = ptxlab.write("k.cu", "\n".join([(DATA / "clusters.cu").read_text(), *instances]))
    launch = ("--grid=8", "--block=64", f"--arg=in=@{ptxlab.write('in.npy', npy('i', VALUES))}", "--arg=out=i32[512]")
    return lambda *options, status=0: ptxlab.json("run", source, *launch, "-k", *options, status=status)["run"]


@pytest.mark.parametrize("way", ["--device=cpu", "--no-checks", pytest.param("--device=0", marks=pytest.mark.gpu)])
def test_blocks_exchange_their_values(ptxlab, run, way):
    if way == "--device=0" and doctor()["devices"][0]["capability"] != 90:
        pytest.skip("needs sm_90")
    options = ("--arch=sm_90a", way) if "device" in way else (*ON_THE_CPU, way)
    for name, (expected, _) in KERNELS.items():
        done = run(f"{name}<0>", *options, "--save=out=out.npy")
        assert done["outcome"] == "finished", (name, done.get("reason"))
        assert npy_values(ptxlab.folder / "out.npy", "i") == expected, name


def test_each_fault_is_found(run):
    for name, (_, faults) in KERNELS.items():
        for bug, (kind, words) in enumerate(faults, 1):
            done = run(f"{name}<{bug}>", *ON_THE_CPU)
            assert done["outcome"] == "unsafe", (name, bug, done.get("reason"))
            assert done["hazard"]["kind"] == kind and words in done["hazard"]["message"], (name, bug, done["hazard"])


def test_the_registers_of_a_cluster_on_three_axes(ptxlab):
    source = (
        GROUPS
        + """__global__ void k(unsigned* out) {
          __shared__ int s;
          auto c = cg::this_cluster();
          out += 11 * (blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z));
          for (dim3 at : {c.block_index(), dim3(__clusterIdx())}) *out++ = at.x, *out++ = at.y, *out++ = at.z;
          *out++ = c.block_rank(), *out++ = c.num_blocks(), *out++ = __clusterGridDimInClusters().x;
          int* other = c.map_shared_rank(&s, 5);
          asm("" : "+l"(other));
          *out++ = c.query_shared_rank(other), *out++ = 2 * __isClusterShared(other) + __isShared(other);
        }"""
    )
    launch = (ptxlab.write("k.cu", source), "--grid=6,2,4", "--block=1", "--arg=out=u32[528]", *ON_THE_CPU)
    assert "give --cluster" in ptxlab.json("run", *launch, status=None)["run"]["reason"]
    assert ptxlab.json("run", *launch, "--cluster=2x2x2", "--save=out=out.npy")["run"]["outcome"] == "finished"
    expected = []
    for z, y, x in ((z, y, x) for z in range(4) for y in range(2) for x in range(6)):
        rank = x % 2 + y % 2 * 2 + z % 2 * 4
        expected += [x % 2, y % 2, z % 2, x // 2, y // 2, z // 2, rank, 8, 3, 5, 2 + (rank == 5)]
    assert npy_values(ptxlab.folder / "out.npy", "I") == expected
    for wrong in ("0", "17", "4,4,2", "4x4x2", "n"):
        assert f"--cluster {wrong}: write up to three numbers" in ptxlab.error("run", *launch, "--cluster", wrong)


SCALED = (
    GROUPS
    + """#define EACH for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    __global__ void plain(const float* x, float* y, int n) { EACH y[i] = 3 * x[i] + x[0]; }
    template <int FIRST> __global__ void in_phases(const float* x, float* y, int n) {
      EACH y[i] = x[i] + x[i];
      cg::this_grid().sync();
      EACH y[n - 1 - i] += x[n - 1 - i] + x[FIRST];
    }
    template __global__ void in_phases<0>(const float*, float*, int);
    template __global__ void in_phases<1>(const float*, float*, int);
    __global__ void __cluster_dims__(2) swapped(const float* x, float* y, int n) {
      __shared__ float s[256];
      auto cluster = cg::this_cluster();
      int i = blockIdx.x * 256 + threadIdx.x;
      if (i < n) s[threadIdx.x] = x[i] + x[0];
      cluster.sync();
      i ^= 256;
      if (i < n) y[i] = 2 * x[i] + *cluster.map_shared_rank(s + threadIdx.x, cluster.block_rank() ^ 1);
      cluster.sync();
    }"""
)


@pytest.mark.parametrize(
    ("other", "math"), [("in_phases<0>", "bounded"), ("swapped", "bounded"), ("in_phases<1>", "differ")]
)
def test_the_launch_is_guessed_and_the_mathematics_proved(ptxlab, other, math):
    comparison = ptxlab.compare(SCALED, "--pair", f"plain:{other}", *ON_THE_CPU)
    assert comparison["results"]["math"]["verdict"] == math, comparison["results"]
    assert ("min(" in launch_of(comparison).get(f"grid of {other}", "")) == (other != "swapped")
    assert "nor wait for each other" in comparison["speed"]["reason"]


@pytest.mark.parametrize(
    ("body", "grid"),
    [
        ("int i = cg::this_grid().thread_rank(); if (i < n) y[i] = x[i] + threadIdx.x;", "ceil(n/256)"),
        (
            """for (int r = blockIdx.y * blockDim.y + threadIdx.y; r < n; r += gridDim.y * blockDim.y)
              for (int c = blockIdx.x * blockDim.x + threadIdx.x; c < n; c += gridDim.x * blockDim.x)
                y[r * n + c] = x[r * n + c];
            cg::this_grid().sync();""",
            "min(ceil(n/16),8),min(ceil(n/16),8)",
        ),
    ],
)
def test_the_axes_that_only_cooperative_groups_read_are_left_out(ptxlab, body, grid):
    source = ptxlab.write("k.cu", f"{GROUPS} __global__ void k(const int* x, int* y, int n) {{ {body} }}")
    done = ptxlab.json("run", source, "--size=512", *ON_THE_CPU)["run"]
    assert (done["outcome"], launch_of(done)["grid"]) == ("finished", grid)


def test_a_grid_that_cannot_run_at_once_is_refused(run):
    assert "must all run at once" in run("rotate_grid<0>", *ON_THE_CPU, "--grid=6000", status=None)["reason"]


PROGRAM = (
    GROUPS
    + r"""#include <cstdio>
    __global__ void last_first(int* p) {
      if (threadIdx.x == 0) p[blockIdx.x] = blockIdx.x;
      cg::this_grid().sync();
      if (cg::this_grid().thread_rank() == 0) p[8] = p[gridDim.x - 1];
    }
    __global__ void count(int* p) { if (blockIdx.x == 0) p[9] = cg::this_cluster().num_blocks(); }
    int main() {
      int* p;
      cudaMallocManaged(&p, 44);
      void* arguments[] = {&p};
      cudaLaunchCooperativeKernel((void*)last_first, 8, 32, arguments);
      bool is_refused = cudaLaunchCooperativeKernel((void*)last_first, 9000, 32, arguments) ==
                        cudaErrorCooperativeLaunchTooLarge;
      cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
      cluster.val.clusterDim = {4, 1, 1};
      cudaLaunchConfig_t launch{8, 1, 0, nullptr, &cluster, 1};
      cudaLaunchKernelEx(&launch, count, p);
      launch.gridDim = 6;
      is_refused &= cudaLaunchKernelEx(&launch, count, p) != cudaSuccess;
      cudaFuncSetAttribute(count, cudaFuncAttributeRequiredClusterWidth, 2);
      count<<<8, 1>>>(p + 1);
      cudaDeviceSynchronize();
      printf("gives %d %d %d %d\n", p[8], p[9], p[10], is_refused);
    }"""
)


def test_a_program_makes_both_kinds_of_launch_and_its_recording_keeps_them(ptxlab):
    done = ptxlab.run("record", "-o", "r", ptxlab.write("p.cu", PROGRAM), *ON_THE_CPU)
    assert "gives 7 4 2 1" in done.stdout + done.stderr
    ptxlab.run("run", "r", "--device=cpu", "--fail-on=results,unknown")

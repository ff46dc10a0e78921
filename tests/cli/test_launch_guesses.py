"""The guesses are made, and printed, with or without a GPU."""

import pytest
from harness import INDEX, launch_of

ROW = "int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;"
KERNELS = {
    "strided": (
        "const int* in, int* out, int n",
        f"{INDEX} if (i < n) out[i] = in[4 * i + 3] * K;",
        {"grid": "ceil(n/256)", "in": "int[4*n]:random", "out": "int[n]:poison"},
    ),
    "vectorised": (
        "const float* in, float* out, int n",
        f"{INDEX} if (i < n / 4) {{ float4 v = ((const float4*)in)[i]; v.x *= K; ((float4*)out)[i] = v; }}",
        {"grid": "ceil(n/1024)", "in": "float[n]:random"},
    ),
    "clamped": (
        "const int* in, int* out, int nbins, int n",
        f"{INDEX} if (i < n) atomicAdd(out + min(max(in[i], 0), nbins - 1), K);",
        {"nbins": "16"},
    ),
    "roles": (
        "const float* in, const int* index, float* out, size_t count, int stride, int divisor",
        f"{INDEX} if (i < count) out[i * stride] = in[index[i]] * (i / divisor) * K;",
        {"count": "the size n", "stride": "1", "divisor": "7", "index": "int[n]:permutation"},
    ),
    "halo": (
        "const float* in, float* out, int n",
        """__shared__ float s[20][20]; int c = threadIdx.x, r = threadIdx.y;
        int x = blockIdx.x * 16 + c - 2, y = blockIdx.y * 16 + r - 2;
        s[r][c] = x >= 0 && x < n && y >= 0 && y < n ? in[y * n + x] : 0; __syncthreads();
        if (c >= 2 && c < 18 && r >= 2 && r < 18 && x < n && y < n)
          out[y * n + x] = s[r - 2][c - 2] * K + s[r + 2][c + 2];""",
        {"block": "20,20"},
    ),
    "halo_of_a_volume": (
        "const float* in, float* out, int n",
        """__shared__ float s[10][10][10]; int c = threadIdx.x, r = threadIdx.y, p = threadIdx.z;
        int x = blockIdx.x * 8 + c, y = blockIdx.y * 8 + r, z = blockIdx.z * 8 + p, at = (z * n + y) * n + x;
        bool inside = x < n && y < n && z < n; s[p][r][c] = inside ? in[at] : 0; __syncthreads();
        if (c < 8 && r < 8 && p < 8 && inside) out[at] = s[p][r][c] * K + s[p + 2][r + 2][c + 2];""",
        {"block": "10,10,10"},
    ),
    "one_thread": (
        "const int* in, int* out, int n",
        "int sum = 0; for (int j = 0; j < n; ++j) sum += in[j] * K; *out = sum;",
        {"grid": "1", "block": "1", "in": "int[n]:random", "out": "int[1]:poison"},
    ),
    "reduction": (
        "const int* in, int* out, unsigned n",
        """extern __shared__ int s[]; unsigned t = cooperative_groups::this_thread_block().thread_rank();
        unsigned i = blockIdx.x * blockDim.x * 2 + t;
        s[t] = (i < n ? in[i] : 0) + (i + blockDim.x < n ? in[i + blockDim.x] : 0); __syncthreads();
        for (unsigned d = blockDim.x / 2; d; d /= 2) { if (t < d) s[t] += s[t + d]; __syncthreads(); }
        if (t == 0) out[blockIdx.x] = s[0] * K;""",
        {"grid": "ceil(n/512)", "block": "256", "shared": "1024 bytes", "out": "int[ceil(n/512)]:poison"},
    ),
    "tiled_transpose": (
        "float* out, const float* in, int width",
        """__shared__ float tile[32][33]; int x = threadIdx.x, y = threadIdx.y;
        for (int j = 0; j < 32; j += 8) tile[y + j][x] = in[(blockIdx.y * 32 + y + j) * width + blockIdx.x * 32 + x];
        __syncthreads();
        for (int j = 0; j < 32; j += 8)
          out[(blockIdx.x * 32 + y + j) * width + blockIdx.y * 32 + x] = tile[x][y + j] * K;""",
        {"grid": "ceil(n/32),ceil(n/32)", "block": "32,8", "in": "float[n*n]:random"},
    ),
    "diagonal_order": (
        "float* out, int width",
        """int column = (blockIdx.x + blockIdx.y) % gridDim.x;
        out[(blockIdx.x * 16 + threadIdx.y) * width + column * 16 + threadIdx.x] = K;""",
        {"grid": "ceil(n/16),ceil(n/16)", "block": "16,16"},
    ),
    "matrix_product": (
        "const __half* a, const __half* b, float* c, int rows, int cols, int depth",
        f"""{ROW} if (x >= cols || y >= rows) return; float sum = 0;
        for (int k = 0; k < depth; ++k) sum += float(a[y * depth + k]) * float(b[k * cols + x]);
        c[y * cols + x] += sum * K;""",
        {"a": "__half[n*n]:random", "c": "float[n*n]:random", "depth": "the size n"},
    ),
    "by_value": (
        "View view, unsigned* bins",
        f"{INDEX} if (i < view.length) atomicAdd(bins + view.bytes[i], K);",
        {
            "view.bytes": "unsigned char[n]:random",
            "view.length": "the size n",
            "bins": "unsigned int[max(n,64K)]:zeros",
        },
    ),
}
SOURCE = """#include <cooperative_groups.h>
#include <cuda_fp16.h>
struct View { const unsigned char* bytes; int length; };
""" + "".join(f"__global__ void {name}({parameters}) {{ {body} }}\n" for name, (parameters, body, _) in KERNELS.items())
OPTIONS = ("--variant", "two=-DK=2", "--variant", "three=-DK=3", "--only", "speed", "--device", "cpu")


def test_guesses(ptxlab):
    comparisons = ptxlab.json("compare", ptxlab.write("k.cu", SOURCE), *OPTIONS, "--arch", "sm_80")["comparisons"]
    found = {c["baseline"]: launch_of(c) for c in comparisons}
    for name, (_, _, expected) in KERNELS.items():
        assert {subject: found[name].get(subject) for subject in expected} == expected, name
    assert all(choice["guessed"] and choice["option"] for c in comparisons for choice in c["launch"])

    overrides = ("--block", "two=64", "--grid", "n/8", "--arg", "0=u32[8*n]:0..5", "--arg", "n=4096")
    comparison = ptxlab.json("compare", "k.cu", "-k", "strided", *OPTIONS, "--arch", "sm_80", *overrides)[
        "comparisons"
    ][0]
    given = {choice["subject"]: choice["value"] for choice in comparison["launch"] if not choice["guessed"]}
    assert given == {"grid": "n/8", "block of two": "64", "in": "u32[8*n]:0..5", "n": "4096"}


STENCILS = f"""#define KERNEL(name) __global__ void name(const int* in, int* out, int n)
#define AT(i) ((i) >= 0 && (i) < n ? in[i] : 0)
#define T int(threadIdx.x)
KERNEL(plain) {{ {INDEX} if (i < n) out[i] = AT(i - 3) + AT(i + 3); }}
#define OVERLAPPING(tile) __shared__ int t[tile + 6]; int i = blockIdx.x * tile + T - 3; t[T] = AT(i); \\
  __syncthreads(); if (T >= 3 && T < tile + 3 && i < n) out[i] = t[T - 3] + t[T + 3];
KERNEL(tile_122) {{ OVERLAPPING(122) }}
KERNEL(tile_250) {{ OVERLAPPING(250) }}
KERNEL(tile_256) {{ OVERLAPPING(256) }}
#define WITH_EDGES(cells, threads) __shared__ int t[cells]; {INDEX} t[T + 3] = AT(i); int far = i + threads; \\
  if (T < 3) t[T] = AT(i - 3), t[T + threads + 3] = AT(far); __syncthreads(); if (i < n) out[i] = t[T] + t[T + 6];
KERNEL(threads_100) {{ WITH_EDGES(106, 100) }}
KERNEL(no_room_for_edges) {{ WITH_EDGES(256, blockDim.x) }}"""


@pytest.mark.parametrize(
    ("name", "block", "tile"),
    [("tile_122", 128, 122), ("tile_250", 256, 250), ("tile_256", 262, 256), ("threads_100", 100, 100)],
)
def test_a_stencil_gets_the_block_and_grid_of_its_tile(ptxlab, name, block, tile):
    comparison = ptxlab.compare(STENCILS, f"--pair={name}:plain", "--only=results", "--device=cpu", "--proof-time=0")
    launch = launch_of(comparison)
    assert launch.get(f"block of {name}", launch.get("block")) == str(block)
    assert launch[f"grid of {name}"] == f"ceil(n/{tile}+1)"
    assert comparison["results"]["verdict"] in ("tested", "bounded"), comparison["results"]


def test_no_block_is_made_up_to_fit_an_array_that_is_too_small(ptxlab):
    launch = launch_of(ptxlab.compare(STENCILS, "--pair=plain:no_room_for_edges", "--only=results", "--device=cpu"))
    assert launch.get("block of no_room_for_edges", launch.get("block")) in ("256", "128")


@pytest.mark.parametrize(("grid", "keyword"), [(132, "for"), (1056, "for"), (4096, "if")])
def test_buffers_fit_a_grid_that_does_not_follow_the_size(ptxlab, grid, keyword):
    head = "for (; i < n; i += gridDim.x * blockDim.x)" if keyword == "for" else "if (i < n)"
    source = f"__global__ void k(const int* in, int* out, int n) {{ {INDEX} {head} out[i] = in[i] * K; }}"
    launch = launch_of(ptxlab.compare(source, *OPTIONS, "--arch=sm_80", f"--grid={grid}", "--block=128"))
    assert (launch["in"], launch["out"]) == ("int[n]:random", "int[n]:poison")


@pytest.mark.no_gpu
def test_without_a_gpu_kernels_are_interpreted_and_their_time_estimated(ptxlab):
    source = "__global__ void a(int* p) { *p = 1; }\n__global__ void b(int* p) { *p = 2; }"
    comparison = ptxlab.compare(source)
    assert (comparison["results"]["verdict"], comparison["speed"]["source"]) == ("differ", "estimated")
    assert "no GPU" in comparison["speed"]["warnings"][0]
    ptxlab.run("compare", "k.cu", "--fail-on", "unknown", status=1)
    ptxlab.run("compare", "k.cu", "--fail-on", "results", status=1)
    ptxlab.run("compare", "k.cu", "--fail-on", "slower,spills")
    assert "--device 0" in ptxlab.error("compare", "k.cu", "--device", "0")

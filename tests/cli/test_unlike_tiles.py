"""Two kernels whose blocks take different shares of the data: the guesses alone must not make them differ."""

import pytest


def tripled(tile, extra=""):
    return f"int i = blockIdx.x * {tile} + t; out[i] = in[i] * 3 {extra};"


def staged(tile, value):
    return f"""__shared__ int s[1024]; int b = blockIdx.x * {tile}; s[t] = in[b + t]; __syncthreads();
               out[b + t] = {value};"""


def reversed_in(tile, extra=""):
    return staged(tile, f"s[{tile} - 1 - t] {extra}")


def reversed_in_pairs(block):
    return f"""int b = blockIdx.x * 2 * {block}, last = b + 2 * {block} - 1;
               out[b + t] = in[last - t]; out[b + t + {block}] = in[last - t - {block}];"""


def transposed(tile):
    return f"int x = blockIdx.x * {tile} + t, y = blockIdx.y * {tile} + threadIdx.y; out[x * n + y] = in[y * n + x];"


ANY_BLOCK = tripled("blockDim.x")
CHECKED = "int i = blockIdx.x * blockDim.x + t; if (i < n) out[i] = in[i] * 3;"
THREE_A_THREAD = "for (int k = 0; k < 3; ++k) { int i = (blockIdx.x * 3 + k) * blockDim.x + t; out[i] = in[i] * 3; }"
FOUR_A_THREAD_OF_192 = "for (int k = 0; k < 4; ++k) { int i = blockIdx.x * 768 + k * 192 + t; out[i] = in[i] * 3; }"


def results_of(ptxlab, first, second, *options):
    source = "".join(
        f"__global__ void {name}(const int* in, int* out, int n) {{ int t = threadIdx.x; {body} }}\n"
        for name, body in (("a", first), ("b", second))
    )
    return ptxlab.compare(source, "--proof-time", 0, *options)["results"]


@pytest.mark.parametrize(
    ("first", "second", "step"),
    [
        (ANY_BLOCK, tripled(192), 768),
        (tripled(512), ANY_BLOCK, 512),
        (CHECKED, tripled(192), 192),
        (ANY_BLOCK, THREE_A_THREAD, 768),
        (CHECKED, FOUR_A_THREAD_OF_192, 768),
        (transposed(16), transposed(24), 48),
    ],
)
def test_sizes_fill_the_tiles_of_both_sides(ptxlab, first, second, step):
    results = results_of(ptxlab, first, second)
    assert results["verdict"] == "tested"
    assert {size % step for size in results["sizes"]} == {0}


@pytest.mark.parametrize("grids", [["a=n/256"], ["a=n/256", "b=n/192"]])
def test_sizes_fill_the_tiles_of_given_grids(ptxlab, grids):
    options = [word for grid in grids for word in ("--grid", grid)]
    assert results_of(ptxlab, ANY_BLOCK, tripled(192), *options)["verdict"] == "tested"


def test_a_size_that_the_grids_round_differently_gives_no_verdict(ptxlab):
    results = results_of(ptxlab, ANY_BLOCK, tripled(192), "--size", 1000)
    assert results["verdict"] == "unknown"
    assert "a multiple of 768" in results["reason"]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (reversed_in("blockDim.x"), reversed_in(128), ["--block", "128"]),
        (reversed_in(192), reversed_in("blockDim.x"), ["--block", "192"]),
        (reversed_in("blockDim.x"), reversed_in(100), ["--block", "100"]),
        (reversed_in_pairs("blockDim.x"), reversed_in(256), ["--block", "a=128", "--block", "b=256"]),
    ],
)
def test_a_difference_that_other_blocks_remove_names_them(ptxlab, first, second, options):
    results = results_of(ptxlab, first, second)
    assert (results["verdict"], results["math"]["verdict"]) == ("unknown", "unknown")
    assert " ".join(options) in results["reason"].replace("'", "")
    assert results_of(ptxlab, first, second, *options)["verdict"] == "tested"


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (ANY_BLOCK, tripled(192, "+ (t == 190)"), []),
        (reversed_in("blockDim.x"), reversed_in(128, "+ (t == 5)"), []),
        (reversed_in(128), reversed_in(192), []),
        # Only at a size that is no power of two, whatever the block.
        (
            "int i = blockIdx.x * blockDim.x + t; out[i] = in[(i + 1) % n];",
            "int i = blockIdx.x * 192 + t; out[i] = in[(i + 1) & (n - 1)];",
            [],
        ),
        (reversed_in("blockDim.x"), reversed_in(128), ["--block", "a=256", "--block", "b=128"]),
    ],
)
def test_a_difference_that_no_guess_made_stands(ptxlab, first, second, options):
    assert results_of(ptxlab, first, second, *options)["verdict"] == "differ"


def test_a_race_that_no_guess_made_stands(ptxlab):
    racing = reversed_in(128).replace("__syncthreads();", "")
    assert results_of(ptxlab, reversed_in("blockDim.x"), racing)["verdict"] == "unsafe"


def test_idle_blocks_do_not_hide_that_both_sides_overflow(ptxlab):
    source = """__global__ void k(const float* in, float* out, int n) {
      int x = blockIdx.x * SIDE + threadIdx.x, y = blockIdx.y * SIDE + threadIdx.y;
      if (x < n && y < n) out[y * n + x] = in[y * n + x];
    }"""
    sides = ("--variant=a=-DSIDE=16", "--variant=b=-DSIDE=8", "--block=a=16,16", "--block=b=8,8")
    options = ("--grid=ceil(n/8),ceil(n/8)", "--only=results", "--device=cpu", "--arch=sm_90", "--proof-time=0")
    results = ptxlab.compare(source, *sides, *options)["results"]
    assert results["verdict"] == "tested" and "overflows" in str(results["assumptions"])

"""Two kernels whose blocks take different shares of the data: the guesses alone must not make them differ."""

import pytest


def tripled(tile, extra=""):
    return f"int i = blockIdx.x * {tile} + t; out[i] = in[i] * 3 {extra};"


def staged(tile, value):
    return f"""__shared__ int s[1024]; int b = blockIdx.x * {tile}; s[t] = in[b + t]; __syncthreads();
               out[b + t] = {value};"""


def reversed_in(tile, extra=""):
    return staged(tile, f"s[{tile} - 1 - t] {extra}")


def transposed(tile):
    return f"int x = blockIdx.x * {tile} + t, y = blockIdx.y * {tile} + threadIdx.y; out[x * n + y] = in[y * n + x];"


ANY_BLOCK = tripled("blockDim.x")
CHECKED = "int i = blockIdx.x * blockDim.x + t; if (i < n) out[i] = in[i] * 3;"
THREE_A_THREAD = "for (int k = 0; k < 3; ++k) { int i = (blockIdx.x * 3 + k) * blockDim.x + t; out[i] = in[i] * 3; }"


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
    ],
)
def test_sizes_fill_the_tiles_of_both_sides(ptxlab, first, second, step):
    results = results_of(ptxlab, first, second)
    assert results["verdict"] == "tested"
    assert {size % step for size in results["sizes"]} == {0}


def test_a_size_that_the_grids_round_differently_gives_no_verdict(ptxlab):
    results = results_of(ptxlab, ANY_BLOCK, tripled(192), "--size", 1000)
    assert results["verdict"] == "unknown"
    assert "a multiple of 768" in results["reason"]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        (reversed_in("blockDim.x"), reversed_in(128), ["--block", "128"]),
        (reversed_in(192), reversed_in("blockDim.x"), ["--block", "192"]),
        (transposed(16), transposed(24), ["--block", "a=16,16", "--block", "b=24,24"]),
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
        (reversed_in("blockDim.x"), reversed_in(128), ["--block", "a=256", "--block", "b=128"]),
    ],
)
def test_a_difference_that_no_guess_made_stands(ptxlab, first, second, options):
    assert results_of(ptxlab, first, second, *options)["verdict"] == "differ"

"""`wmma` in each shape and type, against products that Python computes."""

import itertools

import pytest
from recording import digests, recorded
from wmma import FORMS, PLANE, SIDE, results_by_form, run_forms


def at(layout, row, column):
    return row * SIDE + column if layout == "row" else column * SIDE + row


def test_every_form_gives_the_product(ptxlab):
    values, out, _ = run_forms(ptxlab, "cpu")
    for number, ((m, n, k), *_, left, right, order) in enumerate(FORMS):
        wanted = values[2 * PLANE :]
        for row, column, inner in itertools.product(range(m), range(n), range(k)):
            wanted[at(order, row, column)] += values[at(left, row, inner)] * values[PLANE + at(right, inner, column)]
        assert out[number * PLANE : (number + 1) * PLANE] == wanted, FORMS[number]


def test_each_lane_holds_what_was_recorded(ptxlab):
    ours = digests(results_by_form(ptxlab, "cpu"))
    assert [form for form in ours if ours[form] != recorded()[form]] == []


@pytest.mark.gpu
def test_each_lane_holds_what_it_does_on_this_gpu(ptxlab):
    assert run_forms(ptxlab, "cpu") == run_forms(ptxlab, 0)


def test_a_stored_fragment_may_be_read_by_its_own_warp_but_by_no_other(ptxlab):
    source = ptxlab.write(
        "k.cu",
        """#include <mma.h>
using namespace nvcuda::wmma;
__global__ void k(float* out) {
  __shared__ __align__(32) float tile[256];
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, threadIdx.x + 1);
  if (threadIdx.x < 32) store_matrix_sync(tile, sums, 16, mem_row_major);
  out[threadIdx.x] = tile[threadIdx.x];
}""",
    )
    runs = [ptxlab.json("run", source, "--device=cpu", "--grid=1", "--block", threads)["run"] for threads in (32, 64)]
    assert runs[0]["outcome"] == "finished" and runs[1]["hazard"]["kind"] == "race"


def test_a_fragment_that_starts_between_two_of_a_lanes_vectors_is_misaligned(ptxlab):
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(const float* in, float* out, int start) {
      fragment<accumulator, 16, 16, 16, float> tile;
      load_matrix_sync(tile, in + start, 16, mem_row_major);
      store_matrix_sync(out, tile, 16, mem_row_major);
    }"""
    launch = (ptxlab.write("k.cu", source), "--grid=1", "--block=32", "--arg=in=f32[300]", "--arg=out=f32[256]")
    runs = [ptxlab.json("run", *launch, f"--arg=start={start}", "--device=cpu")["run"] for start in (8, 1)]
    assert runs[0]["outcome"] == "finished" and runs[1]["hazard"]["kind"] == "misaligned"

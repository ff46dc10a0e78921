"""Files, source text and compiled Triton kernels, on the interpreter."""

import _thread
import threading

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

import ptxlab

ON_CPU = {"device": "cpu"}


def source(body, name="k", kind="int"):
    return f"""extern "C" __global__ void {name}(const {kind}* in, {kind}* out, int n) {{
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) {body};
    }}"""


def results_of(report):
    return report.to_dict()["comparisons"][0]["results"]


def integers(n):
    return np.arange(n, dtype="i4"), np.zeros(n, "i4"), n


def test_run_leaves_its_results_in_strided_arrays():
    whole = np.zeros((50, 3), "i4")
    report = ptxlab.run(
        source("out[i] = 3 * in[i]"), inputs=(np.arange(100, dtype="i4")[::-2], whole[:, 1], 50), **ON_CPU
    )
    assert report.to_dict()["run"]["outcome"] == "finished"
    assert whole[:, 1].tolist() == list(range(297, 0, -6)) and not whole[:, ::2].any()


def test_a_null_pointer_does_not_shift_the_results():
    a, b = np.zeros(8, "i4"), np.zeros(8, "i4")
    text = (
        "__global__ void k(const int* bias, int* a, int* b) { a[threadIdx.x] = bias ? *bias : 1; b[threadIdx.x] = 2; }"
    )
    ptxlab.run(text, inputs=(None, a, b), grid=1, block=8, **ON_CPU)
    assert (a == 1).all() and (b == 2).all()


def test_run_takes_bfloat16():
    x, y = np.arange(8).astype(ml_dtypes.bfloat16), np.zeros(8, ml_dtypes.bfloat16)
    ptxlab.run(
        "#include <cuda_bf16.h>\n" + source("out[i] = in[i] * in[i]", kind="__nv_bfloat16"), inputs=(x, y, 8), **ON_CPU
    )
    assert (y == x * x).all()


def test_inputs_give_shapes_and_other_values_are_tried_too(tmp_path):
    halve = tmp_path / "halve.cu"
    halve.write_text(source("out[i] = in[i] / 2"))
    report = ptxlab.compare(
        halve, source("out[i] = in[i] >> 1"), inputs=integers, sizes=[256], only="results", **ON_CPU
    )
    assert results_of(report)["verdict"] == "differ" and report.has_any("results")
    tail = source("out[i] = i < n / 4 * 4 ? in[i] / 2 : 0")
    # The solver would find a witness first, at a size of its own choice.
    report = ptxlab.compare(halve, tail, inputs=integers, sizes=[256], only="results", proof_time=0, **ON_CPU)
    assert results_of(report)["witness"]["n"] == 255


def test_options_are_those_of_the_command_line():
    both = source("out[i] = in[i] / 2", "a") + source("out[i] = in[i] >> SHIFT", "b")
    options = {"pair": "a:b", "flags": ["-DSHIFT=1"], "block": (64, 1), "only": ["code", "results"], **ON_CPU}
    assert results_of(ptxlab.compare(both, assume="in[i] >= 0", **options))["verdict"] == "proved"
    with pytest.raises(ptxlab.Error, match="SHIFT"):
        ptxlab.compare(both)
    with pytest.raises(ptxlab.Error, match="missing.cu"):
        ptxlab.explain("missing.cu")


def test_tune_takes_its_parameters_as_a_dict():
    report = ptxlab.tune(
        source("out[i] = SHIFTS ? in[i] >> 1 : in[i] / 2"),
        params={"SHIFTS": [True, False], "block": [32, (64, 1)]},
        baseline={"SHIFTS": False},
        inputs=(np.arange(-32, 32, dtype="i4"), np.zeros(64, "i4"), 64),
        **ON_CPU,
    )
    assert [point["status"] for point in report.to_dict()["points"]] == ["rejected"] * 2 + ["kept"] * 2


def test_ctrl_c_stops_a_command():
    endless = source("for (long long step = 0; step < 1ll << 50; ++step) ((volatile int*)out)[i] += in[i]")
    threading.Timer(1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        ptxlab.run(endless, timeout=60, max_steps=1 << 60, **ON_CPU)


@triton.jit
def softmax(x, y, n, SHIFTS: tl.constexpr):
    column = tl.arange(0, 128)
    row = tl.load(x + column, column < n, -float("inf"))
    powers = tl.exp(row - tl.max(row) if SHIFTS else row)
    tl.store(y + column, powers / tl.sum(powers), column < n)


def compiled(shifts):
    kernel = triton.compiler.ASTSource(
        softmax, {"x": "*fp32", "y": "*fp32", "n": "i32", "SHIFTS": "constexpr"}, {"SHIFTS": shifts}
    )
    return triton.compile(kernel, target=GPUTarget("cuda", 90, 32))


def test_a_triton_kernel_for_sm_90_with_no_gpu():
    shifted, unshifted = compiled(True), compiled(False)
    x, y = np.linspace(-3, 3, 100, dtype="f4"), np.zeros(100, "f4")
    ptxlab.run(shifted, inputs=(x, y, 100), grid=1, **ON_CPU)
    assert y == pytest.approx(np.exp(x) / np.exp(x).sum(), rel=1e-5)

    results = results_of(ptxlab.compare(shifted, unshifted, inputs=(x, y, 100), grid=1, only="results", **ON_CPU))
    assert (results["math"]["verdict"], results["accuracy"]["verdict"]) == ("bounded", "worse"), results
    (kernel,) = ptxlab.explain(shifted).to_dict()["kernels"]
    assert (kernel["name"], kernel["arch"]) == ("softmax", "sm_90a") and kernel["registers"] > 0
    assert ptxlab.diff(shifted, unshifted).has_any("code") and not ptxlab.diff(shifted, shifted).has_any("code")

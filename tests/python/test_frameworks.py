"""PyTorch, Triton and CuPy callables, on a GPU."""

import csv
import runpy
from pathlib import Path

import pytest

import ptxlab

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("no GPU", allow_module_level=True)
triton = pytest.importorskip("triton")
tl = triton.language
pytestmark = pytest.mark.xdist_group("gpu")

FOLDER = Path(__file__).parents[1] / "cases/python"
CASES = runpy.run_path(str(FOLDER / "cases.py"))["CASES"]
ROWS = list(csv.DictReader((FOLDER / "expected.tsv").read_text().splitlines(), delimiter="\t"))
# Where shadows can follow the candidate, they tell other mathematics from a loss of accuracy.
MATHEMATICS = {"other_epsilon": "differ", "softmax_unshifted": "tested", "one_pass_variance": "tested"}


def compare(baseline, candidate, inputs=CASES["fused"].inputs, n=1 << 14, **options):
    report = ptxlab.compare(baseline, candidate, inputs=inputs, sizes=[n], **options)
    print(report)
    return report.to_dict()["comparisons"][0]


def is_caught(comparison):
    results = comparison["results"]
    return (
        results["verdict"] == "unsafe"
        or results["math"]["verdict"] == "differ"
        or results["accuracy"]["verdict"] == "worse"
    )


def passes(comparison):
    return not is_caught(comparison) and comparison["results"]["math"]["verdict"] == "tested"


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["name"])
def test_known_pairs(row):
    comparison = compare(*CASES[row["name"]])
    math = comparison["results"]["math"]["verdict"]
    assert is_caught(comparison) if row["truth"] == "faulty" else passes(comparison)
    assert math == MATHEMATICS.get(row["name"], math)
    assert math != "differ" or "same mathematics" not in row["note"]
    assert row["speed"] == "-" or comparison["speed"]["verdict"] in row["speed"].split(",")


@triton.jit
def scale(x, y, n, MASKS: tl.constexpr, STRIDE: tl.constexpr):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + at.to(tl.int64) * STRIDE, 2 * tl.load(x + at, at < n if MASKS else None), at < n)


def doubled(x, masks=True, stride=1):
    y = torch.empty_like(x)
    scale[(triton.cdiv(len(x), 256),)](x, y, len(x), masks, stride)
    return y


def test_a_harmless_looking_overrun_is_found_in_a_kernel_that_was_loaded_before():
    doubled(torch.rand(97, device="cuda"), masks=False)
    results = compare(doubled, lambda x: doubled(x, masks=False))["results"]
    assert results["verdict"] == "unsafe" and "outside its 97 elements" in results["reason"]


def test_the_same_kernels_are_named_and_not_called_faster():
    comparison = compare(torch.sigmoid, lambda x: x.sigmoid())
    assert (comparison["code"]["verdict"], comparison["speed"]["verdict"]) == ("identical", "same-code")
    assert "elementwise" in comparison["code"]["changes"][0] and comparison["speed"]["points"][0]["wall"]
    other_scalar = compare(lambda x: x * 2, lambda x: x * 3)
    assert other_scalar["code"]["verdict"] == "identical" and is_caught(other_scalar)


def test_work_that_moves_to_the_host_is_not_faster():
    comparison = compare(lambda x: (x * x).sum(), lambda x: x.new_tensor(sum(value * value for value in x.tolist())))
    assert comparison["speed"]["verdict"] != "faster"


def test_an_isolated_fault_leaves_the_gpu_usable():
    results = compare(doubled, lambda x: doubled(x, stride=1 << 32), isolate=True)["results"]
    assert results["verdict"] == "unsafe" and "illegal" in results["reason"]
    assert torch.ones(4, device="cuda").sum() == 4


def test_a_module_and_its_weights_run_in_float64():
    layer = torch.nn.Linear(256, 64).cuda()
    comparison = compare(
        layer, lambda x: (x[:, None] * layer.weight).sum(2) + layer.bias, lambda n: torch.rand(n, 256).cuda(), 512
    )
    assert passes(comparison) and comparison["results"]["accuracy"]["errors"] and layer.weight.dtype == torch.float32


def test_a_module_in_training_mode_is_left_as_it_was():
    norm = torch.nn.BatchNorm1d(64).cuda()
    compare(lambda x: norm(x), lambda x: norm(x), CASES["softmax"].inputs, 64)
    assert not norm.running_mean.any() and norm.num_batches_tracked == 0


def test_attention_in_bfloat16_and_a_backward_pass():
    def naive(q, k, v):
        return ((q.float() @ k.float().mT / 8).softmax(-1) @ v.float()).to(q.dtype)

    def heads(n):
        return tuple(torch.randn(2, n, 4, 64, device="cuda", dtype=torch.bfloat16).transpose(1, 2) for _ in range(3))

    assert passes(compare(naive, torch.nn.functional.scaled_dot_product_attention, heads, 256))

    def gradient(x):
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad((leaf * leaf).sum(), leaf)[0]

    assert passes(compare(gradient, doubled))


@triton.jit
def rms_norm(x, weight, y, n, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * n + column, column < n, 0.0).to(tl.float32)
    size = tl.rsqrt(tl.sum(row * row) / n + 1e-6)
    tl.store(y + tl.program_id(0) * n + column, row * size * tl.load(weight + column, column < n), column < n)


def triton_rms_norm(x, weight):
    y = torch.empty_like(x)
    rms_norm[(len(x),)](x, weight, y, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return y


def llama_rms_norm(x, weight):
    wide = x.to(torch.float32)
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


@triton.jit
def elementwise(x, y, n, WHICH: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + at, at < n)
    if WHICH == "gelu":
        value = 0.5 * value * (1 + tl.erf(value * 0.7071067811865476))
    elif WHICH == "silu":
        value = value / (1 + tl.exp(-value))
    else:
        value = tl.where(value > 20, value, tl.log(1 + tl.exp(value)))
    tl.store(y + at, value, at < n)


def in_triton(which):
    def function(x):
        y = torch.empty_like(x)
        elementwise[(triton.cdiv(len(x), 1024),)](x, y, len(x), which)
        return y

    return function


def with_weights(kind):
    return lambda n: (torch.randn(32, n, device="cuda", dtype=kind), torch.rand(n, device="cuda", dtype=kind))


def with_labels(n):
    return torch.randn(128, n, device="cuda"), torch.randint(n, (128,), device="cuda")


functional = torch.nn.functional
ROWS_OF = CASES["softmax"].inputs
MORE_HONEST = {
    "rms norm in bfloat16": (llama_rms_norm, triton_rms_norm, with_weights(torch.bfloat16), 2048),
    "rms norm in float": (llama_rms_norm, triton_rms_norm, with_weights(torch.float32), 2048),
    "two Triton kernels": (
        triton_rms_norm,
        lambda x, weight: triton_rms_norm(x, torch.ones_like(weight)) * weight,
        with_weights(torch.float32),
        512,
    ),
    "gelu": (functional.gelu, in_triton("gelu")),
    "silu": (functional.silu, in_triton("silu")),
    "cross entropy": (
        functional.cross_entropy,
        lambda x, label: -x.log_softmax(1).gather(1, label[:, None]).mean(),
        with_labels,
        1000,
    ),
    "running sum": (
        lambda x: x.cumsum(1),
        lambda x: torch.cat([x[:, :9].cumsum(1), x[:, 9:].cumsum(1) + x[:, :9].sum(1, True)], 1),
        ROWS_OF,
        1000,
    ),
    "largest": (lambda x: x.argmax(1), lambda x: x.topk(1).indices[:, 0], ROWS_OF, 1000),
    "in place": (lambda x: x.mul_(3).add_(x), lambda x: x.mul_(6)),
}


@pytest.mark.parametrize("name", MORE_HONEST)
def test_more_honest_pairs(name):
    assert passes(compare(*MORE_HONEST[name]))


def test_an_approximation_is_another_function():
    assert is_caught(compare(lambda x: functional.gelu(x, approximate="tanh"), in_triton("gelu")))
    assert is_caught(compare(functional.softplus, in_triton("softplus")))


def test_fp8_and_cupy():
    def to_fp8(x, limit=448):
        return x.clamp(-limit, limit).to(torch.float8_e4m3fn)

    assert passes(compare(lambda x: to_fp8(x / 3), lambda x: to_fp8(x * (1 / 3))))
    assert is_caught(compare(to_fp8, lambda x: to_fp8(x, 240)))
    cupy = pytest.importorskip("cupy")
    fused = cupy.ElementwiseKernel("T x", "T y", "y = x * x + 1", "fused")
    comparison = compare(lambda x: x * x + 1, fused, lambda n: cupy.random.rand(n, dtype="f4"), 1 << 22)
    assert passes(comparison) and comparison["speed"]["verdict"] == "faster"
    assert is_caught(compare(cupy.exp, cupy.empty_like, lambda n: cupy.random.rand(n, dtype="f4")))


def test_the_profiler_works_afterwards():
    compare(torch.exp, torch.exp)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        torch.ones(4, device="cuda").exp()
        torch.cuda.synchronize()
    assert any("elementwise" in event.name for event in profile.events())
    assert passes(compare(torch.exp, torch.exp))

"""`record` on a real GPU. The recorded program checks its own results, so the recorder cannot have spoilt them."""

import importlib.util
import sys

import pytest
from harness import DATA, ROOT, doctor, launch_of

pytestmark = pytest.mark.gpu
SOURCE = DATA / "gpu_program.cu"
EXAMPLE = ROOT / "examples/training_step"


@pytest.fixture(autouse=True)
def all_headers(ptxlab):
    ptxlab.environment["NVCC_APPEND_FLAGS"] = ""


def counts(report):
    program = report["run"]["program"]
    assert program.get("exit_status", 0) == 0, report["run"]["printed"]
    return [program[key] for key in ("launches", "launches_kept", "launches_reproduced")]


@pytest.mark.parametrize("flags", [(), ("--default-stream=per-thread", "-rdc=true")], ids=["plain", "linked"])
def test_each_way_of_launching_replays_bit_for_bit(ptxlab, flags):
    capability = doctor()["devices"][0]["capability"]
    ptxlab.nvcc(f"-arch=sm_{capability}", SOURCE, "-o", "program", *flags)
    ways = ["pointers", "constant", "graph", "cooperative"] + ["cluster"] * (capability >= 90)
    report = ptxlab.json("record", "-o", "r", "--exec", " && ".join(f"./program {way}" for way in ways))
    kernels = len(ways) + 1
    assert counts(report) == [3 * kernels, kernels, kernels], report["notes"]
    assert counts(ptxlab.json("run", "r", "--device", 0)) == [kernels, 0, kernels]
    if not flags:
        on_cpu = ptxlab.json("run", "r", "--device", "cpu", "-k", "by_*", "-k", "added", "-k", "doubled")
        assert counts(on_cpu) == [4, 0, 4]


def test_a_texture_is_not_taken_for_a_faithful_replay(ptxlab):
    ptxlab.nvcc("-arch=native", SOURCE, "-o", "program")
    report = ptxlab.json("record", "-o", "r", "--exec", "./program texture")
    assert counts(report) == [3, 1, 0] and "by_texture" in report["notes"][0]
    ptxlab.write(
        "new.cu",
        "__global__ void by_texture(cudaTextureObject_t, int* out) { out[blockIdx.x * 128 + threadIdx.x] = 0; }",
    )
    (comparison,) = ptxlab.json("compare", "r", "new.cu")["comparisons"]
    assert comparison["results"]["verdict"] == "unknown" and "texture" in comparison["results"]["reason"]


def test_a_program_from_source_keeps_its_names(ptxlab):
    def run(*arguments):
        return ptxlab.run(*arguments, "--json", "-", NVCC_APPEND_FLAGS="")

    assert '"launches_reproduced": 2' in run("record", "-o", "r", SOURCE, "--args", "graph").stdout
    (comparison,) = ptxlab.json("compare", "r", "r", "--pair", "added:doubled")["comparisons"]
    assert comparison["results"]["verdict"] == "differ" and {"in", "out"} <= set(launch_of(comparison))


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no PyTorch and Triton")
def test_the_training_step_example_gets_every_verdict(ptxlab):
    ptxlab.run("record", "-o", "r", "--exec", f"{sys.executable} {EXAMPLE / 'train.py'}")
    report = ptxlab.json("compare", "r", EXAMPLE / "rms_norm.cu", "--grid", 128, "--block", "32,4", "--on", "local")
    (comparison,) = report["comparisons"]
    results = comparison["results"]
    assert results["verdict"] == "differ" and results["math"]["verdict"] in ("tested", "bounded")
    assert results["accuracy"]["verdict"] in ("same", "better")
    assert comparison["speed"]["source"] == "measured" and 0 < comparison["recorded"]["share"] < 1


SOFTMAX = """
__global__ void softmax(float* out, const float* in, int rows, int stride, int columns, const bool*, int, bool) {
  size_t start = (size_t)blockIdx.x * stride;
  float most = -INFINITY, sum = 0;
  for (int i = threadIdx.x; i < columns; i += 32) most = fmaxf(most, in[start + i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, lanes));
  for (int i = threadIdx.x; i < columns; i += 32) sum += expf(in[start + i] - most);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  for (int i = threadIdx.x; i < columns - DROPPED; i += 32) out[start + i] = expf(in[start + i] - most) * (1 / sum);
}"""


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="no PyTorch")
def test_a_kernel_of_pytorch_is_judged_with_no_ptx_of_it(ptxlab):
    # The recorded output buffer already holds the right answer, which must not hide a missing store.
    ptxlab.write("s.py", "import torch\nx = torch.randn(64, 500, device='cuda')\nfor _ in range(3): x.softmax(1)")
    ptxlab.run("record", "-o", "r", "--exec", f"{sys.executable} s.py", "-k", "softmax*", "--skip", 2)
    options = ("--pair", "softmax_warp_forward:softmax", "--grid", 64, "--block", 32, "--only", "results", "--")
    for dropped, verdicts in [(0, ("tested", "unknown")), (1, ("differ", "unknown"))]:
        report = ptxlab.json("compare", "r", ptxlab.write("new.cu", SOFTMAX), *options, f"-DDROPPED={dropped}")
        results = report["comparisons"][0]["results"]
        assert results["verdict"] == "differ" and results["math"]["verdict"] in verdicts, results


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no PyTorch and Triton")
def test_a_second_recording_brings_its_own_launches(ptxlab):
    ptxlab.write(
        "t.py",
        """import sys, torch, triton, triton.language as tl
@triton.jit
def scale(x, y, n, FACTOR: tl.constexpr, TILE: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    tl.store(y + i, tl.load(x + i, i < n) * FACTOR, i < n)
x, tile = torch.arange(5000, dtype=torch.int32).cuda(), int(sys.argv[1])
for factor in (3, int(sys.argv[2])):
    scale[(triton.cdiv(5000, tile),)](x, torch.empty_like(x), 5000, factor, tile, num_warps=tile // 128)
""",
    )
    for name, arguments in [("old", "256 5"), ("new", "1024 7")]:
        ptxlab.run("record", "-o", name, "--exec", f"{sys.executable} t.py {arguments}")
    comparisons = ptxlab.json("compare", "old", "new", "--only", "results")["comparisons"]
    assert [each["results"]["verdict"] for each in comparisons] == ["tested", "differ"]

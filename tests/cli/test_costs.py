"""`expr`, `probe`, and what is estimated without a GPU."""

import json

import pytest
from harness import CASES, DATA, ROOT, pair

ON_THE_CPU = ("--device", "cpu", "--arch", "sm_90")
BANKS = [CASES / "pairs/bank_padding.cu", "--only", "speed", "--block", 1024, "--size", "1M", "--device", "cpu"]


def test_expressions_are_compared_and_their_costs_estimated(ptxlab):
    report = ptxlab.json("expr", "x / 2", "x >> 1", *ON_THE_CPU)
    costs = [(k["name"], k["cost"]["source"], round(k["latency_cycles"])) for k in report["kernels"]]
    assert costs == [("x / 2", "estimated", 8), ("x >> 1", "estimated", 4)]
    assert [k["results_per_clock"] for k in report["kernels"]] == pytest.approx([32, 64], rel=0.05)
    comparison = report["comparisons"][0]
    assert [(cell["name"], cell["value"]) for cell in comparison["results"]["witness"]["inputs"]] == [("x", "-1")]
    assert (comparison["speed"]["source"], comparison["speed"]["verdict"]) == ("estimated", "inconclusive")
    assumed = ptxlab.json("expr", "x / 2", "x >> 1", "--assume", "x >= 0", "--only", "results", *ON_THE_CPU)
    assert assumed["comparisons"][0]["results"]["verdict"] == "proved"
    saved = ptxlab.write("saved.json", json.dumps(report))
    assert json.loads(ptxlab.run("report", saved, "--json", "-").stdout) == report


def test_variables_headers_and_a_probe_that_folds(ptxlab):
    header = ptxlab.write("mine.cuh", "__device__ float twice(float v) { return v + v; }")
    options = ["--type", "float", "--var", "count_of:short", "--include", header, "--proof-time", 0, *ON_THE_CPU]
    report = ptxlab.json("expr", "twice(x) + count_of", "count_of + 2 * x", "1.5f", *options)
    assert [parameter["type"] for parameter in report["kernels"][0]["parameters"][:2]] == [
        "const short*",
        "const float*",
    ]
    assert (
        "latency_cycles" not in report["kernels"][2]
        and "without its variables" in report["kernels"][2]["cost"]["remark"]
    )


def test_an_integer_and_a_float_are_compared_by_value(ptxlab):
    report = ptxlab.json("expr", "x", "(float)x", "--only", "results", *ON_THE_CPU)
    assert report["comparisons"][0]["results"]["verdict"] == "differ" and "x is i32" in report["notes"][0]


def test_one_block_does_not_stand_for_unlike_ones(ptxlab):
    slow = "int x = in[i]; for (int k = 0; k < (blockIdx.x == 0 ? 999 : 0); ++k) x = x * x + k; out[i] = x;"
    speed = ptxlab.compare(pair("out[i] = in[i];", slow), "--only", "speed", "--size", "1M", *ON_THE_CPU)["speed"]
    assert speed["verdict"] == "not-measured"


def test_accesses_that_ptxas_joins_do_not_conflict(ptxlab):
    fill = "__shared__ int s[1024]; for (int k = 0; k < 4; ++k) s[threadIdx.x * 4 + k] = in[i] + k; __syncthreads();"
    source = ptxlab.write("k.cu", pair(fill + "out[i] = s[threadIdx.x];", "out[i] = 0;"))
    assert ptxlab.json("explain", source, "-k", "a", "--block", 256)["kernels"][0]["findings"] == []


def test_accesses_that_ptxas_saves_are_no_cause(ptxlab):
    array = "int a[32], v = in[i]; for (int k = 0; k < 32; ++k) a[k] = v; atomicAdd(out, a[(i * 7 + n) & 31]);"
    speed = ptxlab.compare(pair("atomicAdd(out, in[i]);", array), "--only=speed", "--size=1M", *ON_THE_CPU)["speed"]
    assert speed["points"] and "update one address" not in str(speed) and "L1" not in str(speed)


def test_bad_expressions_get_clear_errors(ptxlab):
    assert "5 variables" in ptxlab.error("expr", "a + b + c", "d + e")
    assert "is not a type" in ptxlab.error("expr", "x", "x + 1", "--type", "real")
    assert "NAME:TYPE" in ptxlab.error("expr", "x", "x + 1", "--var", "x")
    assert "x +* 1" in ptxlab.error("expr", "x", "x +* 1", *ON_THE_CPU)


def test_a_bank_conflict_is_estimated_and_named(ptxlab):
    speed = ptxlab.json("compare", *BANKS)["comparisons"][0]["speed"]
    assert (speed["source"], speed["verdict"]) == ("estimated", "faster")
    conflict, change = speed["causes"]
    assert conflict == "a: 32-way bank conflict, line 8"
    assert change == "a makes 16.5x as many passes through shared memory as b, 97% of them at line 8"
    assert "estimated to be" in ptxlab.run("compare", *BANKS).stdout
    # An estimate is no ground for failing a build.
    ptxlab.run("compare", *BANKS, "--pair", "b:a", "--fail-on", "slower")


def test_another_architecture_gets_the_counts(ptxlab):
    speed = ptxlab.json("compare", *BANKS, "--arch", "sm_80")["comparisons"][0]["speed"]
    assert speed["verdict"] == "not-measured" and "no profile of sm_80" in speed["reason"]
    assert "33 passes through shared" in speed["causes"][0]


def test_explain_lists_conflicts_and_uncoalesced_accesses(ptxlab):
    def findings(*arguments):
        kernels = ptxlab.json("explain", *arguments)["kernels"]
        return [[(finding["kind"], finding["line"]) for finding in kernel["findings"]] for kernel in kernels]

    assert findings(BANKS[0], "--block", 1024) == [[("bank-conflict", 8)], []]
    assert findings(ptxlab.write("k.cu", pair("out[i] = in[i];", "out[i] = in[32 * i];"))) == [
        [],
        [("uncoalesced", 10)],
    ]


def test_profiles_of_format_1_open_and_others_are_refused(ptxlab):
    speed = ptxlab.json("compare", *BANKS, "--profile", DATA / "profile_format_1.json")["comparisons"][0]["speed"]
    assert speed["verdict"] == "faster"
    assert "not a profile" in ptxlab.error("compare", *BANKS, "--profile", ptxlab.write("p.json", "{}"))
    assert "reads up to format 1" in ptxlab.error(
        "compare", *BANKS, "--profile", ptxlab.write("p.json", '{"format": 2}')
    )


@pytest.mark.no_gpu
def test_probe_needs_a_gpu(ptxlab):
    assert "no GPU" in ptxlab.error("probe")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("first", "second", "kind", "verdict", "count", "ulp"),
    [
        ("x / 2", "x >> 1", "int", "differ", 2**30, None),
        ("x / 2", "x * 0.5f", "float", "proved", 0, None),
        ("x", "x == 1.2345f ? nextafterf(x, 2) : x", "float", "differ", 1, 1),
    ],
)
def test_every_input_is_tried(ptxlab, first, second, kind, verdict, count, ulp):
    results = ptxlab.json("expr", first, second, "--type", kind, "--only", "results", "--proof-time", 0)["comparisons"][
        0
    ]["results"]
    assert results["verdict"] in (verdict, "identical") and results["exhaustive"]
    assert (results["mismatches"]["count"], results["mismatches"].get("max_ulp")) == (count, ulp)


@pytest.mark.gpu
def test_probe_names_what_it_ran_and_saves_a_profile(ptxlab):
    rows = {row["form"]: row for row in ptxlab.json("probe", "--save", "p.json")["profile"]["instructions"]}
    assert len(rows) >= 60 and "nothing" not in [row["sass"] for row in rows.values()]
    assert (rows["popc.b32"]["sass"], rows["popc.b32"]["pipe"]) == ("POPC", "XU")
    arch = f"sm_{json.loads((ptxlab.folder / 'p.json').read_text())['device']['capability']}"
    assert ptxlab.json("compare", *BANKS, "--profile", "p.json", "--arch", arch)["comparisons"][0]["speed"]["points"]


@pytest.mark.gpu
def test_an_expression_of_the_thread_is_not_settled_by_its_variables(ptxlab):
    report = ptxlab.json("expr", "x", "x + (blockIdx.x == 99999)", "--only", "results", "--proof-time", 0)
    results = report["comparisons"][0]["results"]
    assert (results["verdict"], results["exhaustive"]) == ("tested", False)


def test_results_of_unlike_types_are_compared_by_value(ptxlab):
    for first, second, verdicts in [
        ("x", "(unsigned long long)x", {"differ"}),
        ("x", "(double)x", {"differ"}),
        ("x & 255", "(double)(x & 255)", {"identical", "proved"}),
    ]:
        report = ptxlab.json("expr", first, second, "--type", "long long", "--only", "results", "--device", "cpu")
        assert report["comparisons"][0]["results"]["verdict"] in verdicts
        assert any("common type" in note for note in report["notes"])


def test_no_confident_estimate_where_two_blocks_take_turns(ptxlab):
    """On an H200, `tiled` takes about as long as `naive`, and `padded` under 0.6 of that."""
    arguments = (
        "--pair",
        "naive:tiled",
        "--pair",
        "tiled:padded",
        "--size",
        "2K",
        "--only",
        "speed",
        "--device",
        "cpu",
    )
    report = ptxlab.json("compare", ROOT / "examples/tutorial/transpose.cu", *arguments)
    assert [each["speed"]["verdict"] for each in report["comparisons"]] == ["inconclusive", "faster"]


def test_no_confident_estimate_where_scattered_atomics_may_meet(ptxlab):
    """On an H200 both take the same time, and 47 times what one block suggests for the first."""
    source = """__global__ void a(const int* in, int* bins, int n) {
      atomicAdd(bins + in[blockIdx.x * blockDim.x + threadIdx.x], 1);
    }
    __global__ void b(const int* in, int* bins, int n) {
      int4 four = ((const int4*)in)[blockIdx.x * blockDim.x + threadIdx.x];
      for (int bin : {four.x, four.y, four.z, four.w}) atomicAdd(bins + bin, 1);
    }"""
    launch = ("--size=1M", "--grid=n/256", "--block=a=256", "--block=b=64", "--arg=in=0..255", "--arg=bins=i32[256]:0")
    speed = ptxlab.compare(source, *launch, "--only=speed", "--device=cpu")["speed"]
    assert (speed["source"], speed["verdict"]) == ("estimated", "inconclusive") and speed["points"][0]["ratio"] > 2

"""`tune`. The race is run on the stand-in driver, whose clock counts work, and on a GPU where there is one."""

import csv
import io
import json
import re

import pytest
from harness import BINARY, INDEX, ROOT, launch_of, wait_until

ON_THE_CPU = ("--device=cpu", "--arch=sm_90")
SUMS = """#ifndef UNUSED
#define UNUSED 0
#endif
static_assert(TILE != 48, "no power of two");
__global__ void sums(const float* in, float* out, int n) {
  __shared__ float tile[TILE];
  int t = threadIdx.x, i = blockIdx.x * TILE + t;
  tile[t] = i < n ? in[i] : 0;
  if (WAY != 2) __syncthreads();
  float other = tile[t ^ 1];
  if (i < n) out[i] = WAY == 1 ? (other + tile[t]) * 3 : WAY == 3 ? other * 3 + tile[t] : other * 3 + tile[t] * 3;
}"""
LAUNCH = ("--block=TILE", "--grid=ceil(n/TILE)", "--size=256")


def tune(ptxlab, source, *options, status=0):
    return ptxlab.json("tune", ptxlab.write("k.cu", source), *options, status=status)


def fates(report):
    return {point["name"]: (point["status"], point["reason"]) for point in report["points"]}


def assert_fates(report, expected):
    found = fates(report)
    assert list(found) == list(expected)
    for name, (status, words) in expected.items():
        assert found[name][0] == status and words in found[name][1], (name, found[name])


def test_each_point_is_kept_or_set_aside_with_its_reason(ptxlab):
    space = ("--param=TILE=32,48,64,2048", "--param=WAY=0,1,2,3,4", "--where=WAY == 0 || TILE == 64")
    report = tune(ptxlab, SUMS, *space, *LAUNCH, *ON_THE_CPU, "--fail-on=math", status=1)
    assert_fates(
        report,
        {
            "TILE=32 WAY=0": ("kept", "the baseline"),
            "TILE=48 WAY=0": ("rejected", 'does not compile: static assertion failed with "no power of two"'),
            "TILE=64 WAY=0": ("kept", "the same bits"),
            "TILE=64 WAY=1": ("kept", "the same mathematics"),
            "TILE=64 WAY=2": ("rejected", "unsafe"),
            "TILE=64 WAY=3": ("rejected", "other mathematics: at n = 256, out["),
            "TILE=64 WAY=4": ("duplicate", "as TILE=64 WAY=0"),
            "TILE=2048 WAY=0": ("rejected", "does not launch"),
        },
    )
    assert report["points"][2]["parameters"] == {"TILE": "64", "WAY": "0"} and report["tuning"]["winners"] == []
    assert launch_of(report["points"][2])["block of TILE=64 WAY=0"] == "64"

    saved = ptxlab.write("saved.json", json.dumps(report))
    assert "8 points: 3 kept, 1 duplicate, 4 rejected; not timed." in ptxlab.run("report", saved).stdout
    assert "Registers by TILE" in ptxlab.run("report", saved, "--html", "-").stdout
    rows = list(csv.DictReader(io.StringIO(ptxlab.run("report", saved, "--csv", "-").stdout)))
    assert [(row["TILE"], row["status"]) for row in rows] == [
        (point["parameters"]["TILE"], point["status"]) for point in report["points"]
    ]


def test_the_baseline_is_the_first_sound_point_or_the_one_named(ptxlab):
    options = ("--param=TILE=2048,64", "--param=WAY=2,3,0,1,4", "--where=TILE == 64 || WAY == 3", *LAUNCH, *ON_THE_CPU)
    report = tune(ptxlab, SUMS, *options)
    assert report["tuning"]["baseline"] == "TILE=64 WAY=3" and "may be the wrong one" in " ".join(report["notes"])
    assert fates(report)["TILE=64 WAY=4"][0] == "rejected"
    statuses = [point["status"] for point in tune(ptxlab, SUMS, *options, "--baseline=WAY=4")["points"]]
    assert statuses == ["rejected"] * 3 + ["duplicate", "kept", "kept"]
    assert "cannot be used. At TILE=64 WAY=2: unsafe" in ptxlab.error("tune", "k.cu", *options, "--baseline=WAY=2")


TEMPLATE = f"""template <class Sum, int STEP, bool UP = (2 > 1), class In = int>
__global__ void __launch_bounds__(256) count(const In* in, int* out, int n) {{
  {INDEX}
  Sum sum = 0;
  for (int k = 0; k < 4; k += STEP) sum += i < n ? in[i] * STEP : 0;
  if (i < n) out[i] = sum;
}}
template __global__ void count<long, 4>(const int*, int*, int);"""


@pytest.mark.parametrize("kernel", [(), ("-k", "count<Sum, STEP, true>")])
def test_template_arguments_and_blocks(ptxlab, kernel):
    space = ("--param=Sum=unsigned,short", "--param=STEP=1,3", "--param=block=64,512")
    where = ("--where=Sum == unsigned || STEP == 1", "--where=block < 512 || (STEP == 1 && Sum != short)")
    assert_fates(
        tune(ptxlab, TEMPLATE, *kernel, *space, *where, "--size=256", *ON_THE_CPU),
        {
            "Sum=unsigned STEP=1 block=64": ("kept", "the baseline"),
            "Sum=unsigned STEP=1 block=512": ("rejected", "its launch bound is 256"),
            "Sum=unsigned STEP=3 block=64": ("rejected", "other mathematics"),
            "Sum=short STEP=1 block=64": ("rejected", "other mathematics"),
        },
    )


HOSTED = f"""#define FIXED 1
__global__ void scale(const float* in, float* out, int n) {{ {INDEX} if (i < n) out[i] = in[i] / 3 * FIXED; }}
void run(const float* in, float* out, int n) {{
  scale<<<(n + THREADS - 1 - SHORT) / THREADS, THREADS>>>(in, out, n);
}}"""


def test_flags_and_a_macro_that_only_the_written_launch_uses(ptxlab):
    space = ("--param=THREADS=64,128", "--param=MATH=,-prec-div=false", "--param=FIXED=1,2", "--param=SHORT=0")
    report = tune(ptxlab, HOSTED, *space, "--only=code", *ON_THE_CPU)
    assert [point["status"] for point in report["points"]] == ["kept", "duplicate"] * 4
    assert "FIXED changes neither the code nor the launch that is listed. A #define" in " ".join(report["notes"])


EITHER_DEVICE = pytest.mark.parametrize(
    "device", [ON_THE_CPU, pytest.param((), marks=pytest.mark.gpu)], ids=["cpu", "gpu"]
)


@EITHER_DEVICE
def test_a_host_function(ptxlab, device):
    report = tune(ptxlab, HOSTED, "-k", "run", "--param=THREADS=64", "--param=SHORT=0,1", "--size=129", *device)
    assert [point["status"] for point in report["points"]] == ["kept", "rejected"]
    assert bool(report["tuning"]["winners"]) == (not device)


def test_templates_of_a_host_function_in_a_namespace(ptxlab):
    source = f"""namespace outer::inner {{ namespace {{
      template <int STEP> __global__ void k(const int* in, int* out, int n) {{
        {INDEX} if (i < n) out[i] = in[i / STEP];
      }}
    }}
    template <int STEP> void run(const int* in, int* out, int n) {{ k<STEP><<<(n + 63) / 64, 64>>>(in, out, n); }}
    }}"""
    for kernel in [(), ("-k", "run")]:
        report = tune(ptxlab, source, *kernel, "--param=STEP=1,1<<1", "--size=64", *ON_THE_CPU)
        assert [point["status"] for point in report["points"]] == ["kept", "rejected"]


FLAWED = f"""__global__ void k(const float* in, float* out, int n) {{
  {INDEX}
  if (WAY != 1 && i >= n) return;
  while (WAY == 2 && ((volatile float*)in)[i] != 12345) {{}}
  out[i] = in[i] * (WAY == 4 ? 3.001f : 3) * in[WAY == 5 ? i & 255 : threadIdx.x];
}}"""


@pytest.mark.parametrize(
    ("ways", "options", "expected"),
    [
        ("1,0", ("--size=256",), ("kept", "the same bits")),
        ("2,0", ("--size=256", "--max-steps=100000"), ("kept", "the baseline")),
        ("0,4", ("--size=256", "--rtol=0.01"), ("kept", "within the tolerance")),
        ("0,5", (), ("kept", "the same bits")),
        ("0,5", ("--size=256", "--", "-DWAY=4"), ("kept", "the same bits")),
    ],
)
def test_a_right_point_is_not_rejected(ptxlab, ways, options, expected):
    point = tune(ptxlab, FLAWED, f"--param=WAY={ways}", "--block=256", *ON_THE_CPU, *options)["points"][1]
    assert point["status"] == expected[0] and expected[1] in point["reason"], point["reason"]


def test_a_hazard_of_the_baseline_alone_rejects_no_other_point(ptxlab):
    source = """__global__ void k(const char* in, char* out, size_t n) {
      size_t i = INDEX(blockIdx.x) * blockDim.x + threadIdx.x;
      if (i < n) out[i] = in[i];
    }"""
    point = tune(ptxlab, source, "--param=INDEX=unsigned,size_t", *ON_THE_CPU)["points"][1]
    assert point["status"] == "kept" and "since the baseline is unsafe" in point["reason"]


def test_a_point_names_its_guessed_block_and_may_be_given_another(ptxlab):
    source = """__global__ void k(const int* in, int* out, int n) {
      __shared__ int s[THREADS];
      int t = threadIdx.x, i = blockIdx.x * THREADS + t;
      s[t] = i < n ? in[i] : 0;
      __syncthreads();
      if (i < n) out[i] = s[t ^ 1];
    }"""
    options = ("--param=THREADS=32,64,16", "--size=256", *ON_THE_CPU)
    assert_fates(
        tune(ptxlab, source, *options),
        {
            "THREADS=32": ("kept", "the baseline"),
            "THREADS=64": ("kept", "in blocks of 64 (guess; --block)"),
            "THREADS=16": ("kept", "not known to be right"),
        },
    )
    status, reason = fates(tune(ptxlab, source, *options, "--block=THREADS=16=16"))["THREADS=16"]
    assert status == "kept" and reason.startswith("the same bits") and "guess" not in reason


def test_a_grid_of_no_blocks_at_one_size_is_no_launch(ptxlab):
    options = ("--param=TILE=32,128", "--param=WAY=0", "--block=TILE", "--grid=n/TILE", "--size=64,128", *ON_THE_CPU)
    assert fates(tune(ptxlab, SUMS, *options))["TILE=128 WAY=0"] == (
        "rejected",
        "does not launch: at n = 64 its grid is 0",
    )


@EITHER_DEVICE
def test_a_recording_is_the_baseline(ptxlab, device):
    main = """int main() {
      float *in, *out;
      cudaMallocManaged(&in, 512), cudaMallocManaged(&out, 512);
      for (int i = 0; i < 128; ++i) in[i] = i;
      sums<<<4, 32>>>(in, out, 128);
    }"""
    ptxlab.run("record", "-o", "r", ptxlab.write("p.cu", f"{SUMS}\n{main}"), *ON_THE_CPU, "--", "-DTILE=32", "-DWAY=0")
    space = ("--param=TILE=32,64", "--param=WAY=3,0", "--block=TILE", "--grid=n/TILE")
    report = ptxlab.json("tune", "r", ptxlab.write("k.cu", SUMS), *space, *device[:1])
    assert [point["status"] for point in report["points"]] == ["rejected", "kept"] * 2
    assert bool(report["tuning"]["winners"]) == (not device)


def test_an_interrupted_search_goes_on_where_it_was_unless_its_inputs_changed(ptxlab):
    cache = ptxlab.folder / "cache"
    ptxlab.environment["PTXLAB_CACHE_DIR"] = str(cache)
    # The solver keeps each point busy for all of its time.
    source = f"""__global__ void k(const unsigned* in, unsigned* out, int n) {{
      {INDEX} if (i < n) out[i] = WAY == 0 ? in[i] % 1021 : (in[i] / 2 % 1021 * 2 + in[i] % 2 + 1021 * WAY) % 1021;
    }}"""
    command = ("tune", ptxlab.write("k.cu", source), "--param=WAY=0,1,2,3", "--size=64", *ON_THE_CPU, "--json", "-")

    def verdicts():
        return [file for file in cache.rglob("*") if file.is_file() and b'{"verdict":' in file.read_bytes()]

    process = ptxlab.start(*command)
    wait_until(lambda: len(verdicts()) >= 2)
    process.terminate()
    process.wait()
    kept = {file: file.stat().st_ino for file in verdicts()}

    def run(*options):
        return json.loads(ptxlab.start(*command, *options).communicate()[0])

    assert [point["status"] for point in run()["points"]] == ["kept"] * 4
    assert len(verdicts()) == 4 and kept == {file: file.stat().st_ino for file in kept}
    run("--arg=in=0..9", "--where=WAY < 2")
    assert len(verdicts()) == 6


def test_the_baseline_and_a_twin_may_be_far_apart_among_many_points(ptxlab):
    # More than are taken from the compiler at once, on two cores.
    source = f"static_assert(A >= 13); __global__ void k(float* out) {{ {INDEX} out[i] = A % 14; }}"
    report = tune(ptxlab, source, "--param=A=" + ",".join(map(str, range(28))), "--only=code", *ON_THE_CPU)
    assert [point["status"] for point in report["points"]] == ["rejected"] * 13 + ["kept"] * 14 + ["duplicate"]
    assert report["tuning"]["baseline"] == report["points"][-1]["same_as"] == "A=13"


@pytest.mark.parametrize(
    ("head", "types"),
    [
        ("void k(const float* __restrict__ in, float* out)", ["float", "float"]),
        ("\n#if IS_WHOLE(REAL)\n#define float int\n#endif\nvoid k(float* in, float* out)", ["float", "int"]),
        ("void k(const REAL* in, REAL* out)", ["float", "int"]),
        ("void k(\n#if IS_WHOLE(REAL)\nint\n#else\nfloat\n#endif\n* in, REAL* out)", ["float", "int"]),
        (
            "\n#if IS_WHOLE(REAL)\nvoid k(int* in, int* out)\n#else\nvoid k(float* in, float* out)\n#endif",
            ["float", "int"],
        ),
    ],
)
def test_each_point_has_its_own_names_and_types(ptxlab, head, types):
    source = f"""#define WHOLE_int 1
    #define JOIN(a, b) a##b
    #define IS_WHOLE(type) JOIN(WHOLE_, type)
    extern "C" __global__ {head}
    {{ {INDEX} out[i] = in[i] + REAL(1.5); }}"""
    report = tune(ptxlab, source, "--param=REAL=float,int", "--only=code", *ON_THE_CPU)
    for kernel, wanted in zip(report["kernels"], types, strict=True):
        assert kernel["parameters"][0]["name"] == "in" and wanted in kernel["parameters"][0]["type"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "tune needs a parameter"),
        (("--param=TILE",), "write it as NAME=V1,V2"),
        (("--param=TILE=1,,2",), "a value is empty"),
        (("--param=TILE=1,-O2",), "'1' is no flag"),
        (("--param=n=1,2",), "n is the size"),
        (("--param=A=1", "--param=A=2"), "already a parameter named A"),
        (("--param=A=1,2", "--where=B > 1"), "--where, at A=1: in 'B > 1': 'B' is not known"),
        (("--param=A=1,2", "--where=A > 2"), "no point meets"),
        (("--param=A=1,2", "--baseline=A=3"), "no point has these values"),
        (("--param=block=32,64", "--block=32"), "already gives its shape"),
        (("--param=A=1,2", "--block=A=3=64"), "no point has this name"),
        (("--param=A=1,2", "--arg=n=64*A"), "cannot depend on A"),
        ([f"--param={name}=0,1,2,3,4,5,6,7,8,9" for name in "ABCDE"], "more than 10000 points"),
        (("--param=A=1,2",), "no point compiles. At A=1, nvcc failed"),
    ],
)
def test_bad_input(ptxlab, options, words):
    assert words in ptxlab.error("tune", ptxlab.write("k.cu", SUMS), *options, *ON_THE_CPU)


# The stand-in knows these kernels by name.
HALVES = f"""enum {{ is_halve_slowly, is_quarter, is_halve }};
#define JOIN(a, b) a##b
#define WAY(name) JOIN(is_, name)
extern "C" __global__ void NAME(const int* in, int* out, int n) {{
  {INDEX}
  for (int round = 0; i < n && round < (WAY(NAME) == is_halve_slowly ? 300 : 1); ++round)
    ((volatile int*)out)[i] = in[i] / (WAY(NAME) == is_quarter ? 4 : 2);
}}"""


@pytest.mark.parametrize("driver", ["stand-in", "relay", pytest.param("real", marks=pytest.mark.gpu)])
def test_the_race_is_won_by_the_fastest_that_is_right(ptxlab, driver):
    if driver != "real":
        ptxlab.environment["LD_LIBRARY_PATH"] = str(BINARY.parent / "stand-in")
    space = ("--param=NAME=halve_slowly,quarter,halve", "--param=block=128,256", "--size=256,512")
    report = tune(ptxlab, HALVES, *space, *(("--on", "local") if driver == "relay" else ()), "--threshold=20")
    assert [point["status"] for point in report["points"]] == ["kept"] * 2 + ["rejected"] * 2 + ["kept"] * 2
    assert "not checked further" in report["points"][1]["reason"] and report["points"][4]["results"]["device"] == "gpu"
    for n, winner in zip((256, 512), report["tuning"]["winners"], strict=True):
        assert {winner["name"], *winner["ties"]} == {"NAME=halve block=128", "NAME=halve block=256"}
        assert (winner["n"], winner["verdict"]) == (n, "faster") and winner["high"] < 0.7
        assert "as many sectors as NAME=halve block=" in " ".join(winner["causes"])
    assert "in a tie with 1 other" in ptxlab.run("report", ptxlab.write("r.json", json.dumps(report))).stdout


def race_on_the_stand_in(ptxlab, names, *options):
    ptxlab.environment["LD_LIBRARY_PATH"] = str(BINARY.parent / "stand-in")
    source = f'#include "{ROOT}/tests/driver/tuned.cuh"\n'
    return tune(ptxlab, source, f"--param=NAME={names}", "--block=256", *options)


def test_a_point_that_goes_wrong_only_at_the_size_of_the_race_is_not_said_to_agree(ptxlab):
    # The tests' own sizes stop before a million of these.
    report = race_on_the_stand_in(ptxlab, "wide_third,wide_third_with_nans", "--arg=in=f64[2*n]", "--max-time=0.01")
    assert re.match("not known to be right: .* n = 1M", report["points"][1]["reason"])


def test_a_point_is_not_dropped_for_its_time_on_the_screens_data(ptxlab):
    report = race_on_the_stand_in(ptxlab, "copy_slowly,copy_slowly_if_negative", "--size=256")
    assert report["tuning"]["winners"][0]["name"] == "NAME=copy_slowly_if_negative"
    assert report["tuning"]["winners"][0]["ties"] == []

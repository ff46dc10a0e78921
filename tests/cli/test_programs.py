"""Whole programs on the stand-in runtime, and their recordings."""

import json
import struct
import subprocess

import pytest
from harness import CASES, DATA, cases, kernel, launch_of

PRELUDE = "#include <cassert>\n#include <cstdio>\n#include <cstdlib>\n"
KERNELS = kernel("twice", "out[i] = 2 * in[i];") + kernel("check", "assert(in[i] == 1);")
SET_UP = """int *in, *out, n = 100, on_host[100] = {};
  cudaMalloc(&in, 400);
  cudaMalloc(&out, 400);
  cudaStream_t first, second, loose; cudaEvent_t done; cudaEventCreate(&done);
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaStreamCreateWithFlags(&loose, cudaStreamNonBlocking);"""
READY = "cudaMemcpy(in, on_host, 400, cudaMemcpyHostToDevice);"
WRITE, READ = "twice<<<1, 128, 0, {}>>>(in, out, n);".format, "twice<<<1, 128, 0, {}>>>(out, in, n);".format

CAPTURE = (
    f"{READY} cudaGraph_t graph; cudaGraphExec_t instance; cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);"
)
FORK = "cudaEventRecord(done, first); cudaStreamWaitEvent(second, done);"
JOIN = "cudaEventRecord(done, second); cudaStreamWaitEvent(first, done);"
END = "cudaStreamEndCapture(first, &graph)"
REPLAY = f"""{END}; cudaGraphInstantiate(&instance, graph);
  for (auto on : {{loose, first}}) cudaGraphLaunch(instance, on);"""

# What main() goes on to do, and the hazard with words from its message.
FINDINGS = [
    (f"{READY} {WRITE('first')} {READ('second')}", "race", "on another stream"),
    (f"{READY} {WRITE('loose')} cudaMemcpy(on_host, out, 400, cudaMemcpyDeviceToHost);", "race", "the copy at line"),
    (f"cudaMemset(in, 0, 400); {WRITE('loose')}", "race", "which the memset at line"),
    (f"{READY} cudaMemcpy(out, in, 400, cudaMemcpyDeviceToDevice); {READ('loose')}", "race", "which the copy at line"),
    (f"cudaMemset2DAsync(in, 40, 0, 40, 10, loose); {WRITE('loose')}", None, ""),
    (
        f"{READY} cudaEventRecord(done, first); {WRITE('first')} cudaStreamWaitEvent(second, done); {READ('second')}",
        "race",
        "nothing orders",
    ),
    (
        f"{READY} {WRITE('first')} cudaEventRecord(done, first); cudaStreamWaitEvent(second, done); {READ('second')}",
        None,
        "",
    ),
    (f"{READY} {WRITE('first')} {READ(0)} {WRITE('second')}", None, ""),
    (f"{READY} {WRITE('loose')} cudaStreamSynchronize(loose); {READ('second')}", None, ""),
    (f"{READY} twice<<<1, 64, 0, first>>>(in, out, 50); twice<<<1, 64, 0, second>>>(in, out + 50, 50);", None, ""),
    (f"{CAPTURE} {FORK} {WRITE('first')} {READ('second')} {JOIN} {REPLAY}", "race", "nothing orders"),
    (
        f"""{CAPTURE} {FORK} {WRITE("first")} cudaLaunchHostFunc(first, [](void*) {{}}, nullptr);
        cudaMemcpyAsync(on_host, in, 4, cudaMemcpyDefault, first);
        cudaLaunchHostFunc(second, [](void*) {{}}, nullptr); cudaLaunchHostFunc(second, [](void*) {{}}, nullptr);
        cudaMemsetAsync(out, 0, 400, second); {JOIN} {REPLAY}""",
        "race",
        "nothing orders",
    ),
    (
        f"""{CAPTURE} {WRITE("first")} {END}; cudaGraph_t outer; cudaGraphNode_t node; cudaGraphCreate(&outer, 0);
        cudaGraphAddChildGraphNode(&node, outer, nullptr, 0, graph);
        for (auto on : {{first, second}}) cudaGraphInstantiate(&instance, outer), cudaGraphLaunch(instance, on);""",
        "race",
        "nothing orders",
    ),
    (
        f"""{CAPTURE} {WRITE("first")} {REPLAY} cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
        cudaMemsetAsync(in, 0, 400, first); {END}; cudaGraphExecUpdateResultInfo why;
        if (cudaGraphExecUpdate(instance, graph, &why) != cudaErrorGraphExecUpdateFailure) return 1;""",
        None,
        "",
    ),
    (f"{CAPTURE} {WRITE('first')} {FORK} {READ('second')} {JOIN} {REPLAY}", None, ""),
    (f"{CAPTURE} {WRITE('first')} {END}; {READ(0)}", "uninitialised", "in the launch of twice"),
    (f"{CAPTURE} {FORK} {WRITE('second')} if ({END} != cudaErrorStreamCaptureUnjoined) return 1;", None, ""),
    (
        f"""{CAPTURE} cudaMemsetAsync(in, 1, 400, first); {WRITE("first")}
        cudaMemcpyAsync(in, out, 400, cudaMemcpyDefault, first); {REPLAY}
        cudaMemcpy(on_host, in, 400, cudaMemcpyDefault); if (on_host[99] != 0x02020202) return 1;""",
        None,
        "",
    ),
    (WRITE(0), "uninitialised", "in the launch of twice"),
    (f"{READY} twice<<<1, 128>>>(in, out, 99); {READ(0)}", "uninitialised", "thread 99"),
    (f"cudaMemcpy(out, in, 400, cudaMemcpyDeviceToDevice); {READ(0)}", "uninitialised", ""),
    (f"{READY} twice<<<1, 128>>>(in, out, 101);", "out-of-bounds", "byte 400 of in, outside its 400 bytes"),
    (f"{READY} cudaFree(out); {WRITE(0)}", "out-of-bounds", "out, which has been freed"),
    ("cudaMemset(out + 1, 0, 400);", "out-of-bounds", "400 bytes from byte 4 of out"),
    ("cudaMemcpy(on_host, in, 400, cudaMemcpyHostToDevice);", "out-of-bounds", "none of the device's allocations"),
    ("cudaFree(in); cudaFree(in);", "undefined", "frees in again"),
    (f"{READY} twice<<<1, 2048>>>(in, out, n); cudaDeviceSynchronize();", "rejected", "nothing checks"),
    (f"{READY} twice<<<1, 128, 50000>>>(in, out, n);", "rejected", "cudaFuncSetAttribute"),
    (
        f"{READY} twice<<<0, 128>>>(in, out, n); if (cudaGetLastError() != cudaErrorInvalidConfiguration) return 1;",
        None,
        "",
    ),
]
ENDINGS = {
    "array": "cudaFreeMipmappedArray(nullptr);",
    "allocates": f"{CAPTURE} cudaMalloc(&in, 4);",
    "waits": f"{CAPTURE} cudaStreamSynchronize(first);",
    "forgets its stream": f"{CAPTURE} {WRITE(0)}",
    "status": 'puts("giving up"); return 3;',
    "crash": "return *in;",
    "assertion": f"{READY} check<<<1, 128>>>(in, out, n); return cudaDeviceSynchronize() == cudaErrorAssert ? 0 : 1;",
}


@pytest.fixture(scope="module")
def run_case(module_ptxlab):
    bodies = [body for body, _, _ in FINDINGS] + list(ENDINGS.values())
    switch = "\n".join(f"  case {number}: {{ {body} }} break;" for number, body in enumerate(bodies))
    module_ptxlab.write(
        "p.cu", f"{PRELUDE}{KERNELS}int main(int, char** v) {{\n{SET_UP}\nswitch (atoi(v[1])) {{\n{switch}\n}} }}"
    )

    def run(body, *options, status=0):
        return module_ptxlab.json("run", "p.cu", "--args", bodies.index(body), *options, status=status)["run"]

    return run


@pytest.mark.parametrize(("body", "kind", "words"), FINDINGS, ids=range(len(FINDINGS)))
@pytest.mark.xdist_group("programs")
def test_findings_in_a_program(run_case, body, kind, words):
    run = run_case(body, "--fail-on", "results", status=1 if kind else 0)
    assert run.get("hazard", {}).get("kind") == kind
    assert words in run.get("reason", "")


@pytest.mark.xdist_group("programs")
@pytest.mark.parametrize("ending", ["allocates", "waits", "forgets its stream"])
def test_a_call_that_would_spoil_a_capture_stops_the_program(run_case, ending):
    assert "spoils" in run_case(ENDINGS[ending], status=2)["reason"]


def test_how_a_program_ends(run_case):
    assert "calls cudaFreeMipmappedArray at line" in run_case(ENDINGS["array"], status=2)["reason"]
    run = run_case(ENDINGS["status"], "--fail-on", "results", status=1)
    assert (run["program"]["exit_status"], run["printed"]) == (3, "giving up\n")
    assert "signal 11" in run_case(ENDINGS["crash"])["program"]["failure"]
    program = run_case(ENDINGS["assertion"])["program"]
    assert (program["exit_status"], program["failure"]) == (0, "a kernel failed an assertion")


def test_a_program_of_two_files_with_every_kind_of_memory(ptxlab):
    ptxlab.write(
        "kernels.cu",
        """#include <cstdio>
        #include <thread>
        __constant__ int scale = 1;
        __device__ int calls;
        __managed__ int total = 5;
        static __global__ void add(const int* in, int* out) {
          out[threadIdx.x] = in[threadIdx.x] * scale;
          atomicAdd(&total, out[threadIdx.x]);
          if (threadIdx.x == 0 && ++calls == 2) printf("from the kernel\\n");
        }
        void work(int factor) {
          int *pinned, *managed, count;
          std::thread([&] { cudaMallocHost(&pinned, 16); }).join();
          cudaMallocManaged(&managed, 16);
          for (int i = 0; i < 4; ++i) pinned[i] = i;
          cudaMemcpyToSymbol(scale, &factor, 4);
          for (int round = 0; round < 3; ++round) add<<<1, 4>>>(pinned, managed);
          printf("before the wait\\n");
          cudaMemcpyFromSymbol(&count, calls, 4);
          printf("%d %d %d\\n", managed[3], total, count);
        }""",
    )
    ptxlab.write("main.cpp", "#include <cstdlib>\nvoid work(int);\nint main(int, char** v) { work(atoi(v[1])); }")
    run = ptxlab.json("run", "main.cpp", "kernels.cu", "--args", "10")["run"]
    assert run["printed"] == f"before the wait\nfrom the kernel\n30 {5 + 3 * 60} 3\n"


@pytest.mark.parametrize(
    "case", [case for case in cases("programs") if case["kind"] == "main"], ids=lambda case: case["name"]
)
def test_recorded_cases(ptxlab, case):
    source = CASES / "programs" / f"{case['name']}.cu"
    ptxlab.run("record", "--device", "cpu", "-o", "R", source)
    results = ptxlab.json("compare", "R", source, "--pair", "a:b", "--only", "results")["comparisons"][0]["results"]
    assert results["verdict"] == {"same": "tested", "differ": "differ"}[case["truth"]]


STEP = """__device__ float bias = {bias};
__global__ void activate({parameters}) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = {value} + bias;
}}
__global__ void clear(float* out) {{ out[threadIdx.x] = {cleared}; }}
"""
MAIN = """int main() {
  float *in, *out, values[300];
  for (int i = 0; i < 300; ++i) values[i] = i / 100.f;
  cudaMalloc(&in, sizeof values), cudaMalloc(&out, sizeof values);
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  for (int round = 0; round < 5; ++round) activate<<<3, 128>>>(in, out, 300);
  activate<<<1, 64>>>(in, out, 50);
  clear<<<1, 32>>>(out);
}
"""


def step(value="in[i] / (1 + expf(-in[i]))", bias=1, parameters="const float* in, float* out, int n", cleared=0):
    return STEP.format(value=value, bias=bias, parameters=parameters, cleared=cleared)


@pytest.fixture
def recorded(ptxlab):
    """Of step() and MAIN, as format 1 stores it."""
    return ptxlab.write("R", (DATA / "recording_format_1").read_bytes())


def test_a_recording_from_a_gpu_replays_without_one(ptxlab):
    program = ptxlab.json("run", DATA / "recording_format_2", "--device", "cpu")["run"]["program"]
    assert (program["launches"], program["launches_reproduced"]) == (4, 4)


def test_a_recording_keeps_one_launch_of_each_shape(ptxlab):
    ptxlab.write("step.cu", step() + MAIN)
    program = ptxlab.json("record", "--device", "cpu", "-o", "R", "step.cu", "-k", "activate")["run"]["program"]
    assert (program["launches"], program["launches_kept"]) == (7, 2)
    comparisons = ptxlab.json("compare", "R", "step.cu")["comparisons"]
    assert [(each["recorded"]["launches"], each["speed"]["verdict"]) for each in comparisons] == [
        (5, "same-code"),
        (1, "same-code"),
    ]
    assert "not a recording" in ptxlab.error("record", "-o", "step.cu", "step.cu")


def test_candidates_in_a_recorded_launch(ptxlab, recorded):
    candidates = [
        step("in[i] * (1 / (1 + expf(-in[i])))", parameters="float* out, size_t n, const float* in"),
        step(bias=2),
        step("fabsf(in[i]) / (1 + expf(-in[i]))"),
        step(parameters="const float* in, float* out, int n, int extra"),
        step("in[i + 1]"),
    ]
    answers = []
    for source in candidates:
        report = ptxlab.json("compare", recorded, ptxlab.write("new.cu", source), "-k", "activate", "--only", "results")
        answers.append(report["comparisons"][0]["results"])
    assert [answer["math"]["verdict"] for answer in answers] == ["bounded", "differ", "differ", "unknown", "unknown"]
    assert answers[1]["reason"].startswith("it shows on the recorded data")
    assert answers[2]["reason"].startswith("on the recorded data they agree")
    assert "int extra, for which the recording has no value" in answers[3]["reason"]
    assert answers[4]["verdict"] == "unsafe"


def test_a_recording_holds_what_sets_its_launches_apart(ptxlab):
    def source(fields, start, step, in_place, bounds):
        return (
            f"struct P {{ int {fields}; }};\n__constant__ int start = {start};\n"
            "__global__ void reordered(int* out, P p) { *out = p.a - p.b; }\n"
            "__global__ void set_by_host(int* out) { *out = start; }\n"
            f"__global__ void stepped(int* out, int step) {{ *out = {step}; }}\n"
            f"__global__ void in_place(const volatile int* in, int* out) {{ {in_place} }}\n"
            f"__global__ void {bounds} bounded(int* out) {{ out[threadIdx.x] = 7; }}\n"
        )

    main = """int main() {
      int *in, *out, zero = 0;
      cudaMalloc(&in, 256), cudaMalloc(&out, 256), cudaMemset(in, 1, 256), cudaMemcpyToSymbol(start, &zero, 4);
      reordered<<<1, 1>>>(out, {5, 3});
      set_by_host<<<1, 1>>>(out);
      for (int step = 0; step < 9; ++step) stepped<<<1, 1>>>(out, step);
      in_place<<<1, 1>>>(in, out), in_place<<<1, 1>>>(in, in);
      bounded<<<1, 64>>>(out);
    }"""
    ptxlab.run(
        "record",
        "--device",
        "cpu",
        "-o",
        "R",
        ptxlab.write("old.cu", source("a, b", 0, "step", "*out = *in + 1;", "") + main),
    )
    ptxlab.write("new.cu", source("b, a", 7, "0", "*out = 1; *out += *in;", "__launch_bounds__(32)"))
    verdicts = {}
    for each in ptxlab.json("compare", "R", "new.cu", "--only", "results")["comparisons"]:
        verdicts.setdefault(each["candidate"], []).append(each["results"]["verdict"])
    assert verdicts == {
        "reordered": ["tested"],
        "set_by_host": ["unknown"],
        "stepped": ["tested", "differ", "differ", "differ"],
        "in_place": ["tested", "differ"],
        "bounded": ["unknown"],
    }


def test_identical_code_is_run_if_the_source_launches_it_otherwise(ptxlab):
    launches = "void f(int* in, int* out, int n) { a<<<n / 64, 64>>>(in, out, n); b<<<n / BY, 64>>>(in, out, n); }"
    for by, verdict in ((64, "identical"), (128, "differ")):
        source = kernel("a", "out[i] = in[i];") + kernel("b", "out[i] = in[i];") + launches.replace("BY", str(by))
        report = ptxlab.json("compare", ptxlab.write("k.cu", source), "--only", "results")
        assert report["comparisons"][0]["results"]["verdict"] == verdict


def test_the_other_commands_read_a_recording(ptxlab, recorded):
    run = ptxlab.json("run", recorded)["run"]
    assert (run["outcome"], run["program"]["launches"]) == ("finished", 3)
    assert [each["occupancy"]["block"] for each in ptxlab.json("explain", recorded)["kernels"]] == [128, 32]
    short = ptxlab.json("compare", recorded, recorded, "-k", "clear", "--block", "16", "--only", "results")[
        "comparisons"
    ][0]
    assert short["results"]["witness"]["output"] == "out[16]"
    assert launch_of(short)["block"] == "32"


def test_a_recording_that_is_cut_off_or_damaged(ptxlab, recorded):
    whole = (ptxlab.folder / recorded).read_bytes()
    report = ptxlab.json("run", ptxlab.write("cut", whole[: whole.rindex(b'{"module"') + 5]))
    assert report["run"]["program"]["launches"] == 2
    assert "cut off" in report["notes"][0]
    assert "holds no launch" in ptxlab.error("run", ptxlab.write("cut", whole[:200]))
    assert "damaged" in ptxlab.error("run", ptxlab.write("bad", whole[:100] + bytes([whole[100] ^ 1]) + whole[101:]))
    assert "more after its end" in ptxlab.error("run", ptxlab.write("twice", whole + whole))
    length = whole.rindex(b'{"module"') - 10
    assert "damaged" in ptxlab.error("run", ptxlab.write("long", whole[:length] + b"\1" + whole[length + 1 :]))
    assert "has format 3" in ptxlab.error("run", ptxlab.write("new", whole[:17] + struct.pack("<I", 3) + whole[21:]))


def test_diff_runs_only_the_kernels_that_changed(ptxlab, recorded):
    ptxlab.write("step.cu", step() + kernel("unused", "out[i] = 1;"))
    for command in ("init -q", "add step.cu", "-c user.name=a -c user.email=a@example.com commit -qm old"):
        subprocess.run(["git", *command.split()], cwd=ptxlab.folder, check=True)
    ptxlab.write("step.cu", step(cleared=1) + kernel("unused", "out[i] = 2;"))
    report = ptxlab.json("diff", "--git", "HEAD", "--with", recorded, "--only", "results")
    assert {each["candidate"]: each["results"]["verdict"] for each in report["comparisons"]} == {
        "clear": "differ",
        "unused": "unknown",
    }
    shown = ptxlab.run("report", ptxlab.write("r.json", json.dumps(report)), "--fail-on", "results", status=1)
    assert "Not the same function" in shown.stdout


@pytest.mark.gpu
def test_a_recording_is_timed_on_a_gpu(ptxlab, recorded):
    slow = step("in[i] / (1 + expf(-in[i])) + 0 * wait()")
    ptxlab.write("new.cu", "__device__ int wait() { __nanosleep(20000); return 0; }\n" + slow)
    done = ptxlab.run("compare", recorded, "new.cu", "--json", "r.json")
    comparisons = json.loads((ptxlab.folder / "r.json").read_text())["comparisons"]
    assert [each["speed"]["verdict"] for each in comparisons] == ["slower", "slower", "same-code"]
    assert comparisons[0]["results"]["device"] == "gpu"
    assert "The program's 6 launches of kernels that changed" in done.stdout

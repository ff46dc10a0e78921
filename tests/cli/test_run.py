"""`ptxlab run`, and what the interpreter finds."""

import pytest
from harness import INDEX, gathered, has_gpu, kernel, npy, npy_values

WORDS = "const int* in, int* out, int n"
DEVICES = ["cpu", pytest.param("0", marks=pytest.mark.gpu)]


LAUNCH = ["--block", 64, "--grid", 1, "--arg", "n=64", "--arg", "in=i32[64]:iota", "--arg", "out=i32[64]:0"]


def source_of(body, prelude=""):
    return f"{prelude}\n__global__ void k({WORDS}) {{\n  int t = threadIdx.x;\n  {body}\n}}\n"


def run(ptxlab, body, *options, prelude="", device="cpu", status=0):
    source = ptxlab.write("k.cu", source_of(body, prelude))
    return ptxlab.json("run", source, "--device", device, *LAUNCH, *options, status=status)["run"]


def runner(tool, sources):
    """Runs any one of these, by name. They are compiled and decoded together."""
    file = tool.write(f"{len(list(tool.folder.iterdir()))}.cu", gathered(sources.values()))
    tool.run("show", file)
    kernels = {name: f"c{number}::k" for number, name in enumerate(sources)}
    return lambda name, *options, status=0: tool.json(
        "run", file, "-k", kernels[name], *LAUNCH, *options, status=status
    )["run"]


def output(result):
    assert result["outcome"] == "finished", result
    return [int(value) for value in result["buffers"][1]["values"]]


def collatz(value):
    return 0 if value <= 1 else 1 + collatz(3 * value + 1 if value % 2 else value // 2)


PROGRAMS = {
    "divergent loops": (
        "",
        "int s = 0; for (int x = in[t]; x > 1; ++s) x = x % 2 ? 3 * x + 1 : x / 2; out[t] = s;",
        collatz,
    ),
    "recursion": (
        "__device__ int f(int x) { return x < 2 ? x : f(x - 1) + f(x - 2); }",
        "out[t] = f(in[t] % 8);",
        lambda t: [0, 1, 1, 2, 3, 5, 8, 13][t % 8],
    ),
    "function pointers": (
        "__device__ int f(int x) { return -x; } __device__ int g(int x) { return x * x; }\n"
        "__device__ int (*table[])(int) = {f, g};",
        "out[t] = table[in[t] & 1](t);",
        lambda t: t * t if t % 2 else -t,
    ),
    "generic pointers": (
        "__constant__ int c[2] = {5, 6}; __device__ __noinline__ int get(const int* p) { return *p; }",
        "__shared__ int s[64]; int own[2] = {t, -t}; s[t] = 2 * t; __syncthreads();"
        "out[t] = get(t % 4 == 0 ? c + 1 : t % 4 == 1 ? s + 63 - t : t % 4 == 2 ? own + in[1] : in + t);",
        lambda t: [6, 2 * (63 - t), -t, t][t % 4],
    ),
    "dynamic shared": (
        "",
        "extern __shared__ int s[]; s[t] = in[t]; __syncthreads(); out[t] = s[t ^ 33];",
        lambda t: t ^ 33,
    ),
    "barrier votes": (
        "",
        "out[t] = __syncthreads_count(in[t] % 3 == 0) + 100 * __syncthreads_or(t == 9);",
        lambda t: 122,
    ),
    "tiles of a warp": (
        "",
        "unsigned m = 0xffu << (t & 24); int v = in[t]; if (t & 8) v = __shfl_xor_sync(m, v, 1, 8); out[t] = v;",
        lambda t: t ^ 1 if t & 8 else t,
    ),
    "syncwarp": ("", "__shared__ int s[64]; s[t] = in[t]; __syncwarp(); out[t] = s[t ^ 1];", lambda t: t ^ 1),
    "a lock": (
        "__device__ int lock;",
        "while (atomicCAS(&lock, 0, 1)) {} __threadfence(); ++((volatile int*)out)[0]; __threadfence();"
        " atomicExch(&lock, 0);",
        lambda t: 0 if t else 64,
    ),
    "one value from all": ("", "out[0] = n;", lambda t: 0 if t else 64),
    "async copy": (
        "#include <cuda_pipeline.h>",
        "__shared__ int s[64]; __pipeline_memcpy_async(s + t, in + t, 4); __pipeline_commit();"
        " __pipeline_wait_prior(0);"
        "__syncthreads(); out[t] = s[63 - t];",
        lambda t: 63 - t,
    ),
    "unused padding": (
        "",
        "__shared__ int s[64]; if (t < 9) s[t] = t; __syncthreads(); int v = ((volatile int*)s)[t];"
        " out[t] = t < 9 ? v : 1;",
        lambda t: t if t < 9 else 1,
    ),
}


@pytest.fixture(scope="module")
def programs(module_ptxlab):
    return runner(module_ptxlab, {name: source_of(body, prelude) for name, (prelude, body, _) in PROGRAMS.items()})


@pytest.mark.xdist_group("programs")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_whole_launches(programs, name, device):
    assert output(programs(name, "--device", device)) == [PROGRAMS[name][2](t) for t in range(64)]


@pytest.mark.parametrize("device", DEVICES)
def test_printf(ptxlab, device):
    body = r'if (t == 5) printf("%d %5.2f %s|%-3c|%llx %u%%\n", -t, t / 4.0f, "ok", 65, 1ULL << 40, ~0u);'
    assert (
        run(ptxlab, body, prelude="#include <cstdio>", device=device)["printed"]
        == "-5  1.25 ok|A  |10000000000 4294967295%\n"
    )


HAZARDS = {
    "shared race": ("race", "__shared__ int s[64]; s[t] = in[t] + 1;\nout[t] = s[63 - t];", [4, 5]),
    "race within a warp": ("race", "__shared__ int s[64]; s[t] = in[t] + 1;\nout[t] = s[t ^ 1];", [4, 5]),
    "global race": ("race", "out[t / 2] = in[t] + 1;", [4, 4]),
    "past a buffer": ("out-of-bounds", "out[t] = in[t + 1];", [4]),
    "past shared": ("out-of-bounds", "__shared__ int s[63]; s[t] = t; __syncthreads(); out[t] = s[in[1]];", [4]),
    "misaligned": ("misaligned", "if (t == 1) *(int2*)out = *(const int2*)(in + t);", [4]),
    "unset shared": (
        "uninitialised",
        "__shared__ int s[64]; if (t < 60) s[t] = t; __syncthreads();\nout[t] = s[t];",
        [5],
    ),
    "unset local": (
        "uninitialised",
        "int a[8]; for (int j = 0; j < in[4]; ++j) a[j] = j;\nout[t] = a[in[t] % 8];",
        [5],
    ),
    "absent lane": ("uninitialised", "if (t < 40) out[t] = __shfl_down_sync(~0u, t, 1);", [4]),
    "skipped barrier": ("divergent-barrier", "if (in[t] < 16) __syncthreads();\nout[t] = 1;", [4, 5]),
}


@pytest.fixture(scope="module")
def hazards(module_ptxlab):
    return runner(module_ptxlab, {name: source_of(body) for name, (_, body, _) in HAZARDS.items()})


@pytest.mark.xdist_group("hazards")
@pytest.mark.parametrize("name", HAZARDS)
def test_hazards_name_threads_and_lines(hazards, name):
    kind, _, lines = HAZARDS[name]
    result = hazards(name, "--device", "cpu", "--fail-on", "results", status=1)
    assert (result["outcome"], result["hazard"]["kind"]) == ("unsafe", kind)
    assert sorted(thread["line"] for thread in result["hazard"]["threads"]) == lines
    assert len({tuple(thread["thread"]) for thread in result["hazard"]["threads"]}) == len(lines)


def test_a_copy_is_not_there_until_it_is_waited_for(ptxlab):
    prelude, body, _ = PROGRAMS["async copy"]
    assert run(ptxlab, body.replace("prior(0)", "prior(1)"), prelude=prelude)["hazard"]["kind"] == "uninitialised"


def test_what_cannot_be_run_is_named(ptxlab):
    assert "%clock64 at line 4" in run(ptxlab, "out[t] = clock64();", status=2)["reason"]
    endless = run(ptxlab, "while (((volatile int*)out)[t] == 0) {}", "--max-steps", 100000, status=2)
    assert "limit of 100000 steps" in endless["reason"]


def test_inexact_values_are_marked(ptxlab):
    source = ptxlab.write("k.cu", kernel("k", "out[i] = __expf(in[i]);", "const float* in, float* out, int n"))
    result = ptxlab.json("run", source, "--device", "cpu", "--arg", "in=f32[]:0,1,-0.0,2")["run"]
    assert result["buffers"][1]["inexact"] == [1, 3]
    assert "ex2.approx" in result["inexact"]


def test_buffers_load_from_and_save_to_npy(ptxlab):
    source = ptxlab.write("k.cu", kernel("k", "out[i] = in[i] / 2;"))
    ptxlab.write("in.npy", npy("i", [-3, 4, 5]))
    assert "-1 2 2" in ptxlab.run("run", source, "--arg", "in=@in.npy", "--save", "out=o.npy", "--save", "all").stdout
    assert npy_values(ptxlab.folder / "o.npy", "i") == [-1, 2, 2]
    assert npy_values(ptxlab.folder / "all/in.npy", "i") == [-3, 4, 5]
    again = ptxlab.json("run", source, "--arg", "in=@o.npy")["run"]
    assert (again["device"], again["buffers"][1]["values"]) == ("gpu" if has_gpu() else "cpu", ["0", "1", "1"])
    assert "no such buffer" in ptxlab.error("run", source, "--save", "n=n.npy")


def test_a_buffer_grows_to_where_the_data_points(ptxlab):
    source = f"__global__ void k(const int* in, const int* at, int* out) {{ {INDEX} out[i] = in[at[i] * 1000]; }}"
    assert ptxlab.json("run", ptxlab.write("k.cu", source))["run"]["buffers"][0]["count"] == 255_001


def test_all_cores_give_what_one_does(ptxlab):
    source = ptxlab.write("k.cu", kernel("k", "atomicAdd(out + (in[i] & 15), in[i]);"))
    runs = [
        ptxlab.json("run", source, "--device", "cpu", "--size", "64K", *flag)["run"] for flag in ([], ["--no-checks"])
    ]
    assert runs[0]["buffers"] == runs[1]["buffers"]
    assert runs[0]["buffers"][1]["changed"]


def test_a_size_past_the_memory_says_how_much_there_is(ptxlab):
    ptxlab.write("k.cu", kernel("k", "out[i] = in[i];", "const int* in, int* out, long long n"))
    reason = ptxlab.json("run", "k.cu", "--device", "cpu", "--size", "500G", status=2)["run"]["reason"]
    assert "GB of memory, and has" in reason and "--no-checks" in reason


def reversal_of(threads):
    return f"__shared__ int s[{threads}]; s[t] = in[t]; __syncthreads(); out[t] = s[{threads - 1} - t];"


@pytest.mark.parametrize("threads", [96, 192, 768])
def test_a_kernel_for_an_unusual_number_of_warps_is_not_called_unsafe(ptxlab, threads):
    source = ptxlab.write("k.cu", source_of(reversal_of(threads)))
    result = ptxlab.json("run", source, "--device", "cpu", "--grid", 1, "--arg", f"in=i32[{threads}]:iota")["run"]
    assert output(result)[:threads] == list(reversed(range(threads)))


def test_a_hazard_in_a_block_that_does_not_fit_names_the_option(ptxlab):
    source = ptxlab.write("k.cu", source_of(reversal_of(100)))
    assert "give --block" in ptxlab.json("run", source, "--device", "cpu")["run"]["reason"]
    assert "give --block" not in ptxlab.json("run", source, "--device", "cpu", "--block", 128)["run"]["reason"]


def staged(tile):
    return f"int b = blockIdx.x * {tile}; __shared__ int s[224]; s[t] = in[b + t]; __syncthreads();"


IN_BLOCKS = "in += blockIdx.x * blockDim.x, out += blockIdx.x * blockDim.x;"
DIRECT_SUM = "int b = blockIdx.x * 224; out[b + t] = in[b + t] + in[b + 150];"
STAGED_SUM = staged(224) + "out[b + t] = s[t] + s[150];"
TWO_SUMS_A_THREAD = staged(448) + "out[b + t] = s[t] + s[150]; out[b + t + 224] = in[b + t + 224] + s[150];"


@pytest.mark.parametrize(("body", "tile"), [(DIRECT_SUM, 224), (STAGED_SUM, 224), (TWO_SUMS_A_THREAD, 448)])
def test_the_number_of_warps_that_fills_the_tile_is_guessed(ptxlab, body, tile):
    source = ptxlab.write("k.cu", source_of(body))
    result = ptxlab.json("run", source, "--device", "cpu", "--grid", 1, "--arg", f"in=i32[{tile}]:iota")["run"]
    assert output(result)[:tile] == list(range(150, 150 + tile))


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        (STAGED_SUM, DIRECT_SUM, "bounded"),
        (STAGED_SUM, staged(224) + "out[b + t] = s[t] + s[150] + (s[223] - in[b + 223]);", "bounded"),
        (STAGED_SUM, staged(224) + "out[b + t] = s[t] + s[150] + (t >= 200);", "differ"),
        # With no block index there is no tile to go by.
        (reversal_of(192), "out[t] = in[191 - t];", "unknown"),
        *((IN_BLOCKS + reversal_of(n), IN_BLOCKS + f"out[t] = in[{n - 1} - t];", "unknown") for n in (100, 192, 300)),
    ],
)
def test_an_unusual_block_does_not_decide_a_comparison(ptxlab, first, second, verdict):
    sides = ptxlab.write("a.cu", source_of(first)), ptxlab.write("b.cu", source_of(second))
    (comparison,) = ptxlab.json("compare", *sides, "--device", "cpu")["comparisons"]
    assert comparison["results"]["verdict"] == verdict

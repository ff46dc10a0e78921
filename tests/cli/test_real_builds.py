"""What ptxlab compiles is what the build's own command does, and the cache never changes an answer."""

import json
import random
import shlex
import subprocess

import pytest
from harness import FEW_HEADERS, tool, toolkit_major

# Each fact about the build ends up in the code.
SOURCE = """#include "by.h"
template <int... List> __device__ int sum() { return (0 + ... + List); }
__device__ int f(int x) { return x + 1; }
extern "C" __global__ void k(int* p) {
#ifdef __CUDA_ARCH__
  p[0] = __CUDA_ARCH__, p[1] = sum<__CUDA_ARCH_LIST__>(), p[2] = f(p[2]) * BY;
#endif
#ifdef __CUDACC_RDC__
  p[3] = 1;
#endif
}
"""
CMAKE = "-forward-unknown-to-host-compiler --options-file includes.rsp -O3 -DNDEBUG -std=c++17"
CMAKE_END = "-Xcompiler=-fPIC -MD -MT k.o -MF k.o.d -x cu"
PYTORCH = (
    "--generate-dependencies-with-compile --dependency-output k.o.d -isystem one -D__CUDA_NO_HALF_OPERATORS__ "
    "--expt-relaxed-constexpr --compiler-options \"'-fPIC'\" '-DPYBIND11_COMPILER_TYPE=\"_gcc\"' -std=c++17"
)
SPELLINGS = [
    "-Ione",
    "-Ione -arch=sm_86",
    "-Ione -arch native",
    "-Ione -arch=all-major",
    "-Ione --gpu-architecture=compute_80",
    "-Ione -arch=compute_75 -code=sm_80,sm_86",
    "-Ione -arch=compute_75 -code=sm_90,compute_75",
    "-Ione -gencode arch=compute_75,code=sm_86",
    "-Ione -gencode arch=compute_90a,code=sm_90a",
    "-Ione -arch=sm_80 -dlto",
    "-Ione -gencode arch=compute_80,code=[sm_80,lto_80] -rdc=true",
    "-Xcompiler -iquote,two -Ione -arch=sm_80",
    "--include-path two,one -arch=sm_80 --relocatable-device-code true",
    "-Xcompiler @host.rsp --pre-include one/by.h -arch=sm_80",
    f'{CMAKE} "--generate-code=arch=compute_80,code=[compute_80,sm_80]" "--generate-code=arch=compute_90,code=[sm_90]" '
    + CMAKE_END,
    f"{PYTORCH} -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_86,code=compute_86",
    pytest.param(
        "-Ione -gencode arch=compute_100f,code=sm_103",
        marks=pytest.mark.skipif(toolkit_major() < 13, reason="families are new"),
    ),
]


def write_project(ptxlab, flags):
    ptxlab.write("k.cu", SOURCE)
    for folder, value in ("one", 3), ("two", 5):
        ptxlab.write(f"{folder}/by.h", f"#ifndef BY\n#define BY {value}\n#endif\n")
    ptxlab.write("includes.rsp", '-I"two"')
    ptxlab.write("host.rsp", "-Itwo")
    command = f"{shlex.quote(tool('nvcc'))} {flags} -c k.cu -o k.o"
    ptxlab.write(
        "compile_commands.json", json.dumps([{"directory": str(ptxlab.folder), "file": "k.cu", "command": command}])
    )
    return command


def rows(report):
    return sorted((each["arch"], each["code"]["verdict"]) for each in report["comparisons"])


def build(ptxlab, command, more_flags=""):
    """The object's device code, without the host's part of the work."""
    environment = {**ptxlab.environment, "NVCC_APPEND_FLAGS": f"{FEW_HEADERS} {more_flags}"}
    subprocess.run(command.replace(" -c ", " -fatbin "), shell=True, cwd=ptxlab.folder, env=environment, check=True)


@pytest.mark.parametrize("flags", SPELLINGS)
def test_the_kernels_are_those_of_the_commands_own_object(ptxlab, flags):
    build(ptxlab, write_project(ptxlab, flags))
    # The object also holds LTO IR, which has no partner.
    report = ptxlab.json("diff", "k.o", "k.cu", "-p", ".", "--all", status=2 if "lto" in flags else 0)
    assert rows(report) and {verdict for _, verdict in rows(report)} == {"identical"}
    if flags == "-Ione":
        assert rows(ptxlab.json("diff", "k.cu", "k.cu", "-p", ".", "--all")) == rows(report)


def test_targets_that_the_environment_adds(ptxlab):
    added = "-gencode arch=compute_75,code=sm_86"
    build(ptxlab, write_project(ptxlab, "-Ione -gencode arch=compute_80,code=sm_80"), added)
    done = ptxlab.run("diff", "k.o", "k.cu", "-p", ".", "--all", "--json", "-", NVCC_PREPEND_FLAGS=added)
    assert rows(json.loads(done.stdout)) == [("sm_80", "identical"), ("sm_86", "identical")]


def test_a_change_for_old_ptx_alone_is_seen_and_what_is_left_out_is_named(ptxlab):
    for side, value in ("old", 1), ("new", 2):
        ptxlab.write(f"{side}.cu", f"__global__ void k(int* p) {{ *p = __CUDA_ARCH__ < 800 ? {value} : 0; }}")
    flags = ("--", "-gencode=arch=compute_75,code=compute_75", "-gencode=arch=compute_90,code=sm_90")
    assert rows(ptxlab.json("diff", "old.cu", "new.cu", *flags, status=1)) == [("compute_75", "different")]
    assert (
        "--arch left out the code for compute_75"
        in ptxlab.json("diff", "old.cu", "new.cu", "--arch", "sm_90", *flags)["notes"]
    )
    assert "sm_1" in ptxlab.error("diff", "old.cu", "new.cu", "--", "-arch=sm_1")


def test_under_lto_a_callee_in_another_file_counts(ptxlab):
    for side, value in ("old", 3), ("new", 5):
        ptxlab.write(
            f"{side}/k.cu", "__device__ int f(int); __global__ void k(int* p) { *p = f(*p); } __global__ void z() {}"
        )
        ptxlab.write(f"{side}/f.cu", f"__device__ int f(int x) {{ return x * {value}; }}")
    report = ptxlab.json("diff", "old", "new", "--", "-gencode=arch=compute_80,code=lto_80", "-rdc=true", status=1)
    assert [each["candidate"] for each in report["comparisons"]] == ["k"] and "link-time" in report["notes"][0]


@pytest.mark.parametrize("seed", [1, 2])
def test_the_cache_never_changes_an_answer(ptxlab, seed):
    rng = random.Random(seed)
    folders = ["", "cpath/", "prepended/", "quoted/", "listed/", "plain/"]
    ptxlab.write(
        "k.cu",
        """#include "lib/outer.h"
#if __has_include(<lib/extra.h>)
#define EXTRA 1000
#endif
#ifndef EXTRA
#define EXTRA 0
#endif
__global__ void k(int* p) { *p = BY + FLAG + EXTRA; }
""",
    )
    ptxlab.write("last/lib/outer.h", '#include "by.h"')
    ptxlab.write("last/by.h", "#define BY 1")
    ptxlab.write("host.rsp", "-DFLAG=0 -Ilisted")
    ptxlab.write("ptxas.rsp", "-O3")
    flags = [
        "-Xcompiler",
        "-iquote,quoted,@host.rsp",
        "-Xptxas",
        "--options-file=ptxas.rsp",
        "-Iplain",
        "-isystem",
        "last",
    ]
    environment = {"CPATH": "cpath", "NVCC_PREPEND_FLAGS": "-Iprepended"}

    def toggle(name, text):
        if (ptxlab.folder / name).exists() and rng.random() < 0.3:
            (ptxlab.folder / name).unlink()
        else:
            ptxlab.write(name, text)

    edits = [
        lambda value: toggle(rng.choice([*folders[1:], "last/lib/"]) + "by.h", f"#define BY {value}"),
        lambda value: toggle(rng.choice(folders) + "lib/outer.h", f"#define BY {value}"),
        lambda value: toggle(rng.choice(folders[1:]) + "lib/extra.h", ""),
        lambda value: ptxlab.write("host.rsp", f"-DFLAG={value} -I{rng.choice(folders[1:])}"),
        lambda value: ptxlab.write("ptxas.rsp", f"-O{value % 2 * 3}"),
        lambda value: environment.update({rng.choice(["CPATH", "CPLUS_INCLUDE_PATH"]): rng.choice(folders[1:])}),
        lambda value: flags.insert(0, f"-I{rng.choice(folders[1:])}"),
    ]

    def answer(*options):
        ptxlab.run("diff", "k.cu", "--arch", "sm_90", "--save-baseline", "saved", *options, "--", *flags, **environment)
        return (ptxlab.folder / "saved").read_text()

    answers = {answer()}
    for edit in rng.sample(edits + edits[:3], 10):
        edit(rng.randrange(2, 99))
        cached = answer()
        assert cached == answer("--no-cache")
        answers.add(cached)
    assert len(answers) > 3


def test_a_cache_that_cannot_be_written_gets_a_note(ptxlab):
    ptxlab.write("k.cu", "__global__ void k() {}")
    done = ptxlab.run("diff", "k.cu", "k.cu", PTXLAB_CACHE_DIR=str(ptxlab.folder / "k.cu/cache"))
    assert "othing could be cached" in done.stdout


def test_instances_whose_arguments_changed_are_paired(ptxlab):
    source = "template <int N, class T> __global__ void k(T* p) {{ *p *= N; }}\nvoid* all[] = {{{}}};".format
    ptxlab.write("old.cu", source("(void*)k<3, int>, (void*)k<3, float>, (void*)k<9, char>"))
    ptxlab.write("new.cu", source("(void*)k<5, float>, (void*)k<7, int>, (void*)k<9, char>"))
    compared = ptxlab.json("diff", "old.cu", "new.cu", status=1)["comparisons"]
    assert {(each["baseline"], each["candidate"]) for each in compared if each["code"]["diff"]} == {
        ("k<3, int>", "k<7, int>"),
        ("k<3, float>", "k<5, float>"),
    }
    assert "was k<" in ptxlab.run("diff", "old.cu", "new.cu", "--full", status=1).stdout

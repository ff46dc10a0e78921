import json
import struct
import subprocess
from pathlib import Path

import pytest
from harness import DATA, ROOT, kernel, tool

SM_90 = "-arch=sm_90"


def two_kernels(factor):
    return kernel("scale", f"out[i] = in[i] * {factor};") + kernel("copy", "out[i] = in[i];")


def changes(report):
    return [(c["baseline"], c["candidate"], c["code"]["verdict"]) for c in report["comparisons"]]


def shell(ptxlab, *command):
    return subprocess.run(command, cwd=ptxlab.folder, check=True, capture_output=True, text=True).stdout


def test_every_container_holds_the_same_kernels(ptxlab):
    ptxlab.write("k.cu", two_kernels(3) + "int main() {}")
    ptxlab.nvcc("-c", SM_90, "-Xcompiler", "-fPIC", "k.cu")
    for mode in ("speed", "size"):
        ptxlab.nvcc(
            "-fatbin", SM_90, f"--compress-mode={mode}", "-Xfatbin", "-compress-all", "k.cu", "-o", f"{mode}.fatbin"
        )
    ptxlab.write("tree/notes.txt", "not code")
    shell(ptxlab, "ar", "rc", "tree/libk.a", "k.o")
    shell(ptxlab, "g++", "-shared", "-s", "k.o", "-o", "k.so")
    shell(ptxlab, "ld", "-r", "-b", "binary", "size.fatbin", "-o", "plain_data.o")
    ptxlab.nvcc("-cubin", SM_90, ptxlab.write("new.cu", two_kernels(5)))
    for old in ("k.o", "speed.fatbin", "size.fatbin", "tree/libk.a", "tree", "k.so", "plain_data.o", "k.cu"):
        report = ptxlab.json("diff", old, "new.cubin", status=1)
        assert changes(report) == [("scale", "scale", "different")] and report["summary"]["identical"] == 1, old
    assert ptxlab.json("explain", "k.so", "-k", "scale")["kernels"][0]["peak_live_registers"] > 0
    assert ptxlab.json("compare", "tree", "new.cubin", "-k", "copy")["comparisons"][0]["code"]["verdict"] == "identical"
    assert "no kernel matches 'nothing'" in ptxlab.error("diff", "k.o", "k.o", "-k", "nothing")
    assert "no code for sm_80" in ptxlab.error("diff", "k.o", "k.o", "--arch", "sm_80")
    ptxlab.nvcc("-cubin", "-arch=sm_80", "k.cu")
    assert "has no code for" in ptxlab.error("diff", "k.cubin", "k.o")

    packed = bytearray((ptxlab.folder / "size.fatbin").read_bytes())
    assert "cut.fatbin at offset 0x10: truncated" in ptxlab.error(
        "diff", ptxlab.write("cut.fatbin", bytes(packed[:200])), "k.o"
    )
    struct.pack_into("<Q", packed, 16 + 56, 1 << 40)
    assert "at offset 0x10: a fatbin entry claims" in ptxlab.error(
        "diff", ptxlab.write("big.fatbin", bytes(packed)), "k.o"
    )


def test_a_callee_in_another_object(ptxlab):
    ptxlab.write(
        "k.cu", "__device__ int f(int);" + kernel("caller", "out[i] = f(in[i]);") + kernel("loner", "out[i] = 1;")
    )
    ptxlab.nvcc("-dc", SM_90, "k.cu")
    for side, factor in (("old", 3), ("new", 5)):
        ptxlab.write(f"{side}/k.o", (ptxlab.folder / "k.o").read_bytes())
        ptxlab.nvcc(
            "-dc",
            SM_90,
            ptxlab.write("f.cu", f"__device__ int f(int x) {{ return x * {factor}; }}"),
            "-o",
            f"{side}/f.o",
        )
    assert changes(ptxlab.json("diff", "old", "new", status=1)) == [("caller", "caller", "different")]
    compared = ptxlab.json("compare", "old", "new", "--only", "code")["comparisons"]
    assert [each["code"]["verdict"] for each in compared] == ["different", "identical"]
    library = Path(tool("nvcc")).resolve().parents[1] / "lib"
    for side in ("old", "new"):
        ptxlab.nvcc(
            SM_90,
            f"-L{library}",
            f"{side}/k.o",
            f"{side}/f.o",
            ptxlab.write("m.cpp", "int main() {}"),
            "-o",
            f"{side}.exe",
        )
    report = ptxlab.json("diff", "old.exe", "new.exe", status=1)
    assert changes(report) == [("caller", "caller", "different")] and report["summary"]["identical"] == 1


def test_the_target_of_a_call_through_a_pointer(ptxlab):
    caller = "__global__ void k(int (*f)(int), int* p) { *p = f(*p); }\n"
    for side, factor in (("old", 3), ("new", 5)):
        callee = f"__device__ int op(int x) {{ return x * {factor}; }}\n__device__ int (*pointer)(int) = op;\n"
        for name, source in (("k", caller), ("op", callee)):
            ptxlab.nvcc(
                "-cubin", "-rdc=true", SM_90, ptxlab.write(f"{side}/{name}.cu", source), "-o", f"{side}/{name}.cubin"
            )
        ptxlab.nvcc("-fatbin", "-arch=compute_90", ptxlab.write("both.cu", caller + callee), "-o", f"{side}.fatbin")
    ptxlab.run("diff", "old", "new", status=1)
    ptxlab.run("diff", "old.fatbin", "new.fatbin", status=1)


def test_namesakes_that_swap_files_and_ptx_for_a_newer_gpu(ptxlab):
    for side, values in (("old", (1, 2)), ("new", (2, 1))):
        for name, value in zip("ab", values, strict=True):
            ptxlab.write(
                f"{side}/{name}.cu", f"static __global__ void k(int* p) {{ *p = {value}; }} void* {name} = (void*)k;"
            )
        source = ptxlab.write("k.cu", f"__global__ void k(int* p) {{ *p = __CUDA_ARCH__ >= 900 ? {values[0]} : 0; }}")
        targets = ("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90")
        ptxlab.nvcc("-fatbin", *targets, source, "-o", f"{side}.fatbin")
    assert ptxlab.json("diff", "old", "new", status=1)["summary"]["different"] == 2
    assert [c["arch"] for c in ptxlab.json("diff", "old.fatbin", "new.fatbin", status=1)["comparisons"]] == [
        "compute_90"
    ]


def test_lto_and_ptx_only_code_is_never_passed_unseen(ptxlab):
    for side, factor in (("old", 3), ("new", 5)):
        ptxlab.write("k.cu", two_kernels(factor))
        ptxlab.nvcc("-dc", "-gencode=arch=compute_90,code=lto_90", "k.cu", "-o", f"{side}.o")
        ptxlab.nvcc("-fatbin", "-arch=compute_90", "k.cu", "-o", f"{side}.fatbin")
    assert "LTO IR" in ptxlab.error("diff", "old.o", "new.o")
    (comparison,) = ptxlab.json("diff", "old.fatbin", "new.fatbin", status=1)["comparisons"]
    assert (comparison["candidate"], comparison["arch"], comparison["ptx"]["verdict"]) == (
        "scale",
        "compute_90",
        "different",
    )


def test_new_names_order_and_folding(ptxlab):
    def source(name, extra, bounds):
        text = "template <int N> " + kernel("many", f"out[i] = in[i] + N{extra};")
        text += "".join(f"template __global__ void many<{n}>(const int*, int*, int);" for n in (3, 5, 7))
        live = "int s[40]; for (int j = 0; j < 40; ++j) s[j] = in[i + j]; for (int r = 0; r < n; ++r) for (int j = 0; j < 40; ++j) s[j] = s[j] * in[r] + 1; for (int j = 0; j < 40; ++j) out[i + j] = s[j];"  # noqa: E501
        return text + kernel(name, "out[i] = ~in[i];") + kernel(f"{bounds} heavy", live)

    ptxlab.write("old.cu", source("before", "", "") + kernel("gone", "out[i] = 7;"))
    ptxlab.write("new.cu", source("after", " * n * n", "__launch_bounds__(1024, 2)") + kernel("fresh", "out[i] = n;"))
    report = ptxlab.json("diff", "old.cu", "new.cu", "--arch", "sm_90", status=1)
    assert changes(report)[0] == ("heavy", "heavy", "different")
    assert {("before", "after", "identical"), ("gone", "gone", "removed"), ("fresh", "fresh", "added")} < set(
        changes(report)
    )
    markdown = ptxlab.run("diff", "old.cu", "new.cu", "--arch", "sm_90", "--md", "-", status=1).stdout
    assert "`many<...>` x3" in markdown and "only renamed, from before" in markdown


def test_baselines_and_budgets(ptxlab):
    ptxlab.run("diff", DATA / "baseline_format_1.txt", DATA / "baseline_format_1.cubin")
    ptxlab.write("k.cu", two_kernels(3))
    ptxlab.run("diff", "k.cu", "--arch", "sm_90", "--save-baseline", "base.txt")
    ptxlab.run("diff", "base.txt", "k.cu")
    ptxlab.write("ptxlab.toml", '[[budget]]\nkernel = "sc*"\nregisters = 4\noccupancy = 50\n')
    assert [breach["kernel"] for breach in ptxlab.json("diff", "base.txt", "k.cu", status=1)["budget_breaches"]] == [
        "scale"
    ]
    ptxlab.write("k.cu", two_kernels(5))
    assert changes(ptxlab.json("diff", "base.txt", "k.cu", status=1)) == [("scale", "scale", "different")]
    ptxlab.write("cut.txt", (ptxlab.folder / "base.txt").read_text()[:-5])
    assert "cut short" in ptxlab.error("diff", "cut.txt", "k.cu")
    assert "will not write over" in ptxlab.error("diff", "k.cu", "--save-baseline", "k.cu")


def test_git_builds_both_sides_with_their_real_flags(ptxlab):
    def commit():
        shell(ptxlab, "git", "add", "src", "include")
        shell(ptxlab, "git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "step")

    shell(ptxlab, "git", "init", "-q")
    checked = kernel("checked", "assert(in[i] > GENERATED); out[i] = FLAG;")
    ptxlab.write(
        "src/k.cu", '#include <cassert>\n#include "by.h"\n#include "generated.h"\n' + two_kernels("BY") + checked
    )
    ptxlab.write("build/generated.h", "#define GENERATED 1")
    ptxlab.write("build/flags.rsp", '-I"../include" -I. -DFLAG=2')
    command = (
        "ccache nvcc --options-file flags.rsp --generate-code=arch=compute_80,code=[sm_80] -x cu -c ../src/k.cu -o k.o"
    )
    entry = {"directory": str(ptxlab.folder / "build"), "file": "../src/k.cu", "command": command}
    ptxlab.write("build/compile_commands.json", json.dumps([entry]))
    for factor in (3, 5):
        ptxlab.write("include/by.h", f"#define BY {factor}")
        commit()
    state = shell(ptxlab, "git", "status", "--porcelain")
    report = ptxlab.json("diff", "--git", "HEAD~..HEAD", "-p", "build", status=1)
    assert changes(report) == [("scale", "scale", "different")] and report["comparisons"][0]["arch"] == "sm_80"
    ptxlab.run("diff", "--git", "HEAD", "src/k.cu", "-p", "build")
    assert shell(ptxlab, "git", "status", "--porcelain") == state
    ptxlab.write("include/by.h", "#define BY 7")
    ptxlab.run("diff", "--git", "HEAD", "-p", "build", status=1)
    assert ptxlab.json("explain", "src/k.cu", "-p", "build", "-k", "copy")["kernels"][0]["arch"] == "sm_80"
    ptxlab.write("build/generated.h", f'#include "{ptxlab.folder}/include/by.h"\n#define GENERATED 1')
    assert "read the checkout's include/by.h" in ptxlab.error("diff", "--git", "HEAD~..HEAD", "-p", "build")
    assert "no commit 'nowhere'" in ptxlab.error("diff", "--git", "nowhere")


def test_the_toolkits_own_library():
    library = Path(tool("nvcc")).resolve().parents[1] / "lib64/libcublas.so"
    if not library.exists():
        pytest.skip("this toolkit has no cuBLAS")
    for check, result in (("ptx", "parse"), ("bits", "agree with nvdisasm"), ("live", "agree with nvdisasm")):
        assert result in subprocess.check_output(
            [ROOT / "build/bin/library_checks", check, "--every", "200" if check == "live" else "50", library],
            text=True,
        )


def test_what_a_folder_holds_and_is_not_compared_is_named(ptxlab):
    ptxlab.nvcc("-ptx", SM_90, ptxlab.write("tree/k.cu", two_kernels(3)), "-o", "tree/k.ptx")
    ptxlab.write("tree/thin.a", "!<thin>\n")
    ptxlab.write("elsewhere/notes.txt", "")
    (ptxlab.folder / "tree/link").symlink_to("../elsewhere")
    notes = " ".join(ptxlab.json("diff", "tree", "tree")["notes"])
    assert all(words in notes for words in (".cu file was not compiled", "thin archive", "link to a folder"))

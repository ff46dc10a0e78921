import os
import time

import pytest
from harness import CASES, FEW_HEADERS, USUAL_HEADERS, case_pairs, cases, comparer, kernel, pair, tool

CODE = ("--only", "code", "--arch", "sm_90")


@pytest.fixture(scope="module")
def known(module_ptxlab):
    return comparer(module_ptxlab, case_pairs("pairs"), *CODE)


@pytest.mark.xdist_group("known pairs")
@pytest.mark.parametrize("case", cases("pairs"), ids=lambda case: case["name"])
def test_known_pairs(known, case):
    comparison = known(case["name"])
    assert comparison["ptx"]["verdict"] == case["ptx"]
    assert (comparison["code"]["verdict"] == "identical") == (case["identical"] == "yes")


def test_the_diff_shows_only_what_changed_with_its_line(ptxlab):
    report = ptxlab.json("compare", CASES / "pairs/signed_halve.cu", *CODE)
    changed = [row for row in report["comparisons"][0]["code"]["diff"] if row["change"] != "same"]
    assert [(row["change"], row["text"].split()[0], row["line"]) for row in changed] == [("removed", "LEA.HI", 6)]
    assert [(p["name"], p["type"], p["offset"]) for p in report["kernels"][0]["parameters"]] == [
        ("in", "const int*", 0x210),
        ("out", "int*", 0x218),
        ("n", "int", 0x220),
    ]


def test_inlined_library_code_is_shown_at_the_users_line(ptxlab):
    source = pair("out[i] = in[i];", "out[i] = __shfl_xor_sync(~0u, in[i], 1);")
    rows = ptxlab.compare(source, *CODE)["code"]["diff"]
    assert [(row["file"].split("/")[-1], row["line"]) for row in rows if "SHFL" in row["text"]] == [("k.cu", 10)]


def test_default_pairs_group_identical_code_and_respect_signatures(ptxlab):
    source = pair("out[i] = in[i] * 2;", "out[i] = in[i] * 4;") + kernel("div", "out[i] = in[i] << 2;")
    source += kernel("other", "out[i] = 1;", "float* out, int n") + "int main() { return 0; }"
    report = ptxlab.json("compare", ptxlab.write("k.cu", source), *CODE)
    found = [(c["baseline"], c["candidate"], c["speed"]["verdict"]) for c in report["comparisons"]]
    assert found == [("a", "b", "not-measured"), ("b", "div", "same-code")]
    assert "other" in report["notes"][0]


def test_templates_variants_and_architectures(ptxlab):
    source = "template <class T> " + kernel("scale", "out[i] = in[i] / T(BY);", "const T* in, T* out, int n")
    source += "".join(f"template __global__ void scale<{t}>(const {t}*, {t}*, int);" for t in ("int", "float"))
    options = ("--variant", "plain=", "--variant", "fast=--use_fast_math", "--arch", "sm_80,sm_120", "--only", "code")
    report = ptxlab.json("compare", ptxlab.write("k.cu", source), *options, "--", "-DBY=3")
    assert {(c["baseline"], c["arch"], c["code"]["verdict"]) for c in report["comparisons"]} == {
        (name, arch, verdict)
        for name, verdict in (("scale<int>", "identical"), ("scale<float>", "different"))
        for arch in ("sm_80", "sm_120")
    }


def test_source_ptx_and_cubin_agree(ptxlab):
    ptxlab.write("k.cu", kernel("a", "out[i] = in[i] / n;"))
    for flag in ("-ptx", "-cubin"):
        ptxlab.nvcc(flag, "-arch=sm_90", "k.cu")
    for other, ptx in (("k.ptx", "same"), ("k.cubin", "unknown")):
        comparison = ptxlab.json("compare", "k.cu", other, *CODE, "--keep", "kept")["comparisons"][0]
        assert (comparison["ptx"]["verdict"], comparison["code"]["verdict"]) == (ptx, "identical")
    assert "I2F" in (ptxlab.folder / "kept/k.cu.sm_90.sass").read_text()


def test_each_kernels_own_static_table_goes_by_content(ptxlab):
    body = "static const int table[64] = {{1, 5, {}, 9}}; out[i] = table[in[i]];".format
    assert ptxlab.compare(pair(body(7), body(7)), *CODE)["code"]["verdict"] == "identical"
    assert ptxlab.compare(pair(body(7), body(8)), *CODE)["code"]["verdict"] == "different"


def test_the_cache_notices_headers_new_headers_and_flags(ptxlab):
    def verdict(*flags):
        return ptxlab.json("compare", "k.cu", *CODE, "--", "-Iinclude", *flags)["comparisons"][0]["code"]["verdict"]

    ptxlab.write("k.cu", pair("out[i] = in[i] * 3;", "out[i] = in[i] * BY;", prelude='#include "by.h"'))
    header = ptxlab.folder / ptxlab.write("include/by.h", "#ifndef BY\n#define BY 3\n#endif\n")
    old = time.time() - 60
    os.utime(header, (old, old))
    assert [verdict(), verdict("-DBY=4")] == ["identical", "different"]
    header.write_text("#ifndef BY\n#define BY 5\n#endif\n")
    os.utime(header, (old, old))
    assert verdict() == "different"
    ptxlab.write("by.h", "#define BY 3\n")
    assert verdict() == "identical"


@pytest.mark.parametrize(
    ("prelude", "newcomer"),
    [
        ('#include "lib/outer.h"', "lib/by.h"),
        ('#if __has_include("tune.h")\n#include "tune.h"\n#else\n#define BY 3\n#endif', "tune.h"),
    ],
)
def test_the_cache_notices_a_header_that_was_not_there(ptxlab, prelude, newcomer):
    ptxlab.write("lib/outer.h", '#include "by.h"')
    ptxlab.write("include/by.h", "#define BY 3")
    source = pair("out[i] = in[i] * 3;", "out[i] = in[i] * BY;", prelude=prelude)
    assert ptxlab.compare(source, *CODE, "--", "-Iinclude")["code"]["verdict"] == "identical"
    ptxlab.write(newcomer, "#define BY 5")
    assert ptxlab.compare(source, *CODE, "--", "-Iinclude")["code"]["verdict"] == "different"


def test_reordered_parameters_are_pointed_out(ptxlab):
    source = kernel("a", "out[i] = x - y;", "int* out, int n, int x, int y")
    source += kernel("b", "out[i] = y - x;", "int* out, int n, int y, int x")
    assert "another order" in ptxlab.json("compare", ptxlab.write("k.cu", source), *CODE)["notes"][0]


def test_a_repeat_starts_no_tool(ptxlab):
    counting = ptxlab.folder / ptxlab.write(
        "nvcc", f'#!/bin/sh\necho >> {ptxlab.folder}/calls\nexec {tool("nvcc")} "$@"\n'
    )
    counting.chmod(0o755)
    counts = []
    for _ in range(2):
        ptxlab.run("compare", CASES / "pairs/signed_halve.cu", *CODE, PTXLAB_NVCC=str(counting))
        counts.append(len((ptxlab.folder / "calls").read_text()))
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("name", ["a$b `touch ran` 'c'.cu", '-dash "d",中.CU'])
def test_nothing_in_a_file_name_is_run(ptxlab, name):
    ptxlab.write(name, pair("out[i] = 1;", "out[i] = 2;"))
    rows = ptxlab.json("compare", f"./{name}", *CODE)["comparisons"][0]["code"]["diff"]
    assert [row["line"] for row in rows if row["change"] == "removed"] == [5]
    assert not list(ptxlab.folder.glob("ran*"))


def test_the_headers_that_these_tests_leave_out_change_no_code(ptxlab):
    for name, flags in (("all", ""), ("usual", USUAL_HEADERS), ("few", FEW_HEADERS)):
        ptxlab.environment["NVCC_APPEND_FLAGS"] = flags
        ptxlab.nvcc("-cubin", "-arch=sm_90", CASES / "pairs/bank_padding.cu", "-o", name)
    assert len({(ptxlab.folder / name).read_bytes() for name in ("all", "usual", "few")}) == 1

"""Files as people save and name them give the answer that the clean file gives."""

import json
import subprocess

import pytest
from harness import DATA, kernel, npy, pair

# In GBK the last character of the comment ends in a backslash's byte.
SOURCE = "// 向量运算\n" + pair("out[i] = in[i] / 2;", "int x = in[i]; // 右移一位，癨\n  x >>= 1;\n  out[i] = x;")
FORMS = {
    "bom_crlf": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf16_be_unmarked": lambda text: text.encode("utf-16-be"),
    "gbk": lambda text: text.replace("\n", "\r\n").encode("gbk"),
    "mixed": lambda text: b"".join(line.encode("gbk" if "癨" in line else "utf-8") for line in text.splitlines(True)),
    "pasted": lambda text: text.replace("  ", "\u00a0\u3000").replace("out", "\u200bou\ufefft").encode(),
}
ODD_NAMES = ["a $HOME `touch ran` $(touch ran)", 'it\'s "x", y;&', "-中文 核", "back\\slash\nnewline"]
CODE = ("--only", "code")


def answer(ptxlab, *arguments):
    report = ptxlab.json("compare", *arguments, *CODE)
    return json.dumps([report["kernels"], report["comparisons"], report.get("sources")])


@pytest.mark.parametrize("form", FORMS)
def test_source(ptxlab, form):
    clean = answer(ptxlab, ptxlab.write("k.cu", SOURCE))
    assert answer(ptxlab, ptxlab.write("k.cu", FORMS[form](SOURCE))) == clean


@pytest.mark.parametrize("form", ["utf16", "gbk", "pasted"])
def test_a_header_among_others(ptxlab, form):
    ptxlab.write("src/k.CU", '#include "../inc/outer.h"\n#include <outer.h>\n' + pair("put(out, i);", "out[i] = 2;"))
    ptxlab.write("inc/outer.h", '#pragma once\n#if __has_include("unread.h")\n#include "deep/put.h"\n#endif\n')
    ptxlab.write("inc/unread.h", "")
    header = "__device__ void put(int* out, int i) {\n  out[i] = 1; // 癨\n  out[i] = VALUE;\n}\n"
    for value, verdict in (("2", "identical"), ("3", "different")):
        ptxlab.write("inc/deep/put.h", FORMS[form](header.replace("VALUE", value)))
        report = ptxlab.json("compare", "src/k.CU", *CODE, "--", "-Iinc")
        assert report["comparisons"][0]["code"]["verdict"] == verdict
    assert "put.h:3: out[i] = 3;" in ptxlab.run("compare", "src/k.CU", *CODE, "--", "-Iinc").stdout


def test_a_line_that_nvcc_would_drop_is_named(ptxlab):
    ptxlab.write("k.cu", SOURCE.encode("gbk"))
    for _ in ("compiled", "cached"):
        assert "nvcc itself drops line 12" in ptxlab.json("compare", "k.cu", *CODE)["notes"][0]
    ptxlab.write("both.cu", f"// ﾃｽﾄ可能\n\n{pair('', '')}".encode("cp932"))
    assert "so line 2 is part of it" in ptxlab.json("compare", "both.cu", *CODE)["notes"][0]
    ptxlab.write("hidden.h", "// 癨\n#define TWO 2\n".encode("gbk"))
    ptxlab.write("m.cu", '#define NAME "hidden.h"\n#include NAME\n' + SOURCE)
    assert "hidden.h:1 ends in" in ptxlab.error("compare", "m.cu")


CHOICE = b"\n#define V 2\n#else\n#define V 1\n#endif\n" + pair("out[i] = V;", "out[i] = 2;").encode()


@pytest.mark.parametrize(
    "start",
    [
        b"#define FAST 1\n#if 1 &&\xa0FAST",
        b"#define FAST\n#ifdef FAST\xa0\xa0",
        b"// \xd6\xd0\xce\xc4\n#define FAST 1\n#if FAST\xc2\xa0",
        "// ｱ表\n#define FAST 1\n#if FAST".encode("cp932"),
        "// 成功\n#define FAST 1\n#if FAST".encode("big5"),
        b'static_assert("Gr\xf6\xdfe\xe9\\n"[9] == 10, "");\n#if 1',
        b'/* c */ #include "proj-linux/include/fast.h"\n#if FAST',
    ],
)
def test_a_condition_means_what_it_shows(ptxlab, start):
    ptxlab.write("proj-linux/include/fast.h", b"// \xb1\x5c\n#define FAST 1\n")
    assert ptxlab.compare(start + CHOICE, *CODE)["code"]["verdict"] == "identical"


@pytest.mark.parametrize(
    ("start", "flag", "words"),
    [
        ("#if defined（FAST）", "-DFAST", "k.cu:1:12: '（'"),
        ("#if 1 && \\\n FAST＞0", "-DFAST", "k.cu:2:6: '＞'"),
        ("#ifdef FAST", "-DFAST\u200b", "invisible"),
        ("#include NAME\n#if 1", "-DNAME=<z.h>", "z.h:1 holds an invisible"),
    ],
)
def test_a_condition_that_nvcc_would_misread_is_refused(ptxlab, start, flag, words):
    ptxlab.write("z.h", "#ifdef FAST\u200b\n#endif\n")
    assert words in ptxlab.error("compare", ptxlab.write("k.cu", start.encode() + CHOICE), *CODE, "--", flag, "-I.")


@pytest.mark.parametrize("include", ['#include "link.h"', '#define H "link.h"\n#include H', "#include <a/b/c/d.h>"])
def test_the_cache_sees_another_header_take_the_name(ptxlab, include):
    ptxlab.write("k.cu", f"// 中文\n{include}\n{pair('out[i] = V;', 'out[i] = 2;')}".encode("gbk"))
    for folder, value, verdict in (("late", 2, "identical"), ("early", 3, "different")):
        (ptxlab.folder / "link.h").unlink(missing_ok=True)
        (ptxlab.folder / "link.h").symlink_to(ptxlab.write(f"{folder}/a/b/c/d.h", f"#define V {value}"))
        report = ptxlab.json("compare", "k.cu", *CODE, "--", "-Iearly", "-Ilate")
        assert report["comparisons"][0]["code"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("include", "flags", "is_mended"),
    [
        ('#include "sub/../p.h"', [], True),
        ("#include <../p.h>", ["-Isub"], True),
        ('#if 0\n#include "p.h"\n#endif\n#include "sub/../p.h"', [], False),
        ('#if 0\n#include "p.h"\n#endif\n#include <p.h>', ["-Xcompiler", "-I."], False),
    ],
)
def test_a_header_that_is_reached_by_another_way(ptxlab, include, flags, is_mended):
    ptxlab.write("sub/other.h", "")
    ptxlab.write("p.h", "// 癨\n#define FAST\n".encode("gbk"))
    arguments = (ptxlab.write("k.cu", f"{include}\n#ifdef FAST".encode() + CHOICE), *CODE, "--", *flags)
    if is_mended:
        assert ptxlab.json("compare", *arguments)["comparisons"][0]["code"]["verdict"] == "identical"
    else:
        assert "p.h:1 ends in" in ptxlab.error("compare", *arguments)


def test_strings_keep_their_odd_characters(ptxlab):
    body = 'out[i] =\u00a0sizeof("\u00a0；") + sizeof(R"x("\u200b)x") + 1\'000;'
    assert ptxlab.compare(pair(body, "out[i] = 1011;"), *CODE)["code"]["verdict"] == "identical"


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_full_width_punctuation_is_located(ptxlab, encoding):
    source = "#if 0\n说明，\n#endif\n" + kernel("a", "/* 中，文 */ out[i] = 1；")
    message = ptxlab.error("explain", ptxlab.write("k.cu", source.encode(encoding)))
    assert message == "ptxlab: k.cu:7:23: '；' (U+FF1B) only looks like ';'; type that instead\n"


def test_expressions_are_pasted_too(ptxlab):
    report = ptxlab.json("expr", "-x", "0\u00a0-\u200bx", *CODE)
    assert report["comparisons"][0]["code"]["verdict"] == "identical"
    assert "expression 2:1:4: '（'" in ptxlab.error("expr", "x", "abs（x)")


def test_ptx(ptxlab):
    ptxlab.nvcc("-ptx", "-arch=sm_90", ptxlab.write("k.cu", SOURCE))
    text = (ptxlab.folder / "k.ptx").read_text().replace("//\n", "// 注释癨\n")
    forms = [*list(FORMS.values())[:5], lambda text: text.replace("\t", "\u00a0").encode()]
    answers = {answer(ptxlab, ptxlab.write("k.PTX", form(text))) for form in forms}
    assert len(answers) == 1 and '"different"' in answers.pop()
    assert "k.ptx:2:14: '，'" in ptxlab.error("compare", ptxlab.write("k.ptx", ".version 8.0\n.target sm_90，debug"))


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names(ptxlab, name):
    ptxlab.write(f"{name}/{name}.cu", '#include "near.h"\n#include <far.h>\n' + pair("out[i] = A + B;", "out[i] = C;"))
    ptxlab.write(f"{name}/near.h", "#define A 1")
    ptxlab.write(f"{name} inc/far.h", "#define B 2")
    ptxlab.write(f"{name}.h", "#define C 4")
    flags = ("--", f"-I{name} inc", "-include", f"./{name}.h")
    report = ptxlab.json("compare", f"{name}/{name}.cu", *CODE, "--keep", f"./{name} kept", *flags)
    assert "  out[i] = C;" in [line["text"] for line in report["sources"]]
    assert report["kernels"][0]["parameters"][0]["name"] == "in"
    assert not list(ptxlab.folder.rglob("ran"))


@pytest.mark.parametrize("name", ODD_NAMES[:2])
def test_a_repository_and_its_build_in_an_odd_folder(ptxlab, name):
    ptxlab.folder /= name
    ptxlab.write("k.cu", "#include <value.h>\n" + kernel("a", "out[i] = VALUE;"))
    ptxlab.write("inc/value.h", "#define VALUE 1")
    arguments = ["nvcc", f"-I{ptxlab.folder}/inc", "-c", "k.cu"]
    database = json.dumps([{"directory": str(ptxlab.folder), "file": "k.cu", "arguments": arguments}], indent=2)
    ptxlab.write("compile_commands.json", FORMS["utf16"](database))
    for command in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m."]):
        subprocess.run(["git", *command], cwd=ptxlab.folder, check=True, capture_output=True)
    ptxlab.run("diff", "--git", "HEAD", "-p", ".")
    ptxlab.write("inc/value.h", "// 癨\n#define VALUE 2".encode("gbk"))
    ptxlab.run("diff", "--git", "HEAD", "-p", ".", status=1)
    assert not list(ptxlab.folder.parent.rglob("ran"))


def test_cmake_in_a_folder_with_a_dollar_sign(ptxlab):
    ptxlab.write("p $x/k.cu", "#include <v.h>\n" + pair("out[i] = V;", "out[i] = 1;"))
    ptxlab.write("p $x/inc/v.h", "#define V 1")
    folder = f"{ptxlab.folder}/p \\$$x"
    ptxlab.write("includes.rsp", f'-I"{folder}/inc"')
    command = f'nvcc --options-file includes.rsp -c "{folder}/k.cu"'
    ptxlab.write("compile_commands.json", json.dumps([{"directory": ".", "file": "p $x/k.cu", "command": command}]))
    assert ptxlab.json("compare", "p $x/k.cu", "-p", ".")["comparisons"][0]["code"]["verdict"] == "identical"


@pytest.mark.parametrize("form", FORMS)
def test_settings_and_saved_results(ptxlab, form):
    ptxlab.write("ptxlab.toml", FORMS[form]("# 设置项\n  arch  = 'sm_80' # 癨\n"))
    assert ptxlab.compare(SOURCE, *CODE)["arch"] == "sm_80"
    saved = (DATA / "diff_format_1.json").read_text()
    changed = ptxlab.write("r.json", FORMS[form](saved) if form != "pasted" else "\u00a0" + saved)
    assert ptxlab.json("report", changed) == ptxlab.json("report", DATA / "diff_format_1.json")


def test_a_baseline_saved_as_utf16(ptxlab):
    ptxlab.write("base.txt", FORMS["utf16"]((DATA / "baseline_format_1.txt").read_text().replace("\n", " \n")))
    assert ptxlab.json("diff", "base.txt", DATA / "baseline_format_1.cubin")["summary"]["identical"] > 0


def test_full_width_punctuation_in_settings(ptxlab):
    ptxlab.write("ptxlab.toml", "arch = “sm_80”")
    assert "ptxlab.toml:1:8: '“' (U+201C) only looks like '\"'" in ptxlab.error("compare", ptxlab.write("k.cu", SOURCE))


def test_arrays(ptxlab):
    ptxlab.write("k.cu", SOURCE)
    for name in ODD_NAMES:
        ptxlab.write(f"{name}=.npy", npy("i", [10, -7]))
        ptxlab.run("run", "k.cu", "-k", "a", "--arg", f"in=@{name}=.npy", "--save", f"out={name}.NPY")
        assert (ptxlab.folder / f"{name}.NPY").read_bytes().endswith(npy("i", [5, -3])[-8:])
    ptxlab.write("text.npy", npy("i", [1, 2]).replace(b"\n", b"\r\n"))
    assert "line ends" in ptxlab.error("run", "k.cu", "-k", "a", "--arg", "in=@text.npy")


@pytest.mark.parametrize(
    ("name", "command"),
    [("k.cu", "compare"), ("k.ptx", "compare"), ("r.json", "report"), ("ptxlab.toml", "compare k.cu")],
)
def test_a_huge_file_is_refused_unread(ptxlab, name, command):
    with open(ptxlab.folder / name, "wb") as file:
        file.truncate(1 << 36)
    assert f"{name}: it is larger than" in ptxlab.error(*command.split(), name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.json", "[" * 100_000),
        ("k.ptx", ".version 8.0 .entry k() " + "{" * 100_000),
        ("ptxlab.toml", "a = " + "[" * 100_000),
        ("ptxlab.toml", "a." * 100_000 + "a = 1"),
    ],
    ids=["json", "ptx", "array", "key"],
)
def test_deep_nesting_is_refused(ptxlab, name, text):
    assert name in ptxlab.error("report" if name == "r.json" else "compare", ptxlab.write(name, text))

import csv
import io
import json
from pathlib import Path

import pytest
from harness import CASES, DATA, kernel, launch_of, pair, tool

HALVE = CASES / "pairs/signed_halve.cu"
SAVED = DATA / "result_format_1.json"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no command"),
        (["compare"], "FILE is required"),
        (["compare", "missing.cu"], "missing.cu: No such file"),
        (["compare", HALVE, "--frobnicate"], "--frobnicate"),
        (["compare", HALVE, "-k", "c"], "no kernel matches 'c'; there are a and b"),
        (["compare", HALVE, "-k", "a"], "only kernel"),
        (["compare", HALVE, "--pair", "a"], "BASELINE:CANDIDATE"),
        (["compare", HALVE, "--size", "0"], "--size 0"),
        (["compare", HALVE, "--arch", "hopper"], "not an architecture"),
        (["compare", HALVE, "--arch", "sm_42"], "sm_42"),
        (["compare", HALVE, "--only", "colour"], "code, results, speed"),
        (["compare", HALVE, "--arg", "m=1"], "they have in, out and n"),
        (["compare", HALVE, "--arg", "n=1.5"], "does not fit"),
        (["compare", HALVE, "--arg", "in=i32[m]"], "'m' is not known"),
        (["compare", HALVE, "--block", "2048"], "at most 1024"),
        (["compare", HALVE, "--json", "-", "--md", "-"], "only one format"),
        (["compare", HALVE, "--json", HALVE], "will not write over"),
        (["compare", HALVE, "--json", "no/such/folder.json"], "no such folder"),
        (["report", HALVE], "not valid JSON"),
    ],
)
def test_bad_input_gets_one_line(ptxlab, arguments, words):
    message = ptxlab.error(*arguments)
    assert words in message and message.count("\n") == 1


def test_compile_errors_show_the_users_line(ptxlab):
    assert "my file.cu(4): error" in ptxlab.error("compare", ptxlab.write("my file.cu", kernel("a", "nonsense;")))
    assert "holds no kernel" in ptxlab.error("compare", ptxlab.write("empty.cu", ""))
    bad = ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\n  nonsense;\n}\n"
    assert "k.ptx, line 5" in ptxlab.error("compare", ptxlab.write("k.ptx", bad))


@pytest.mark.parametrize("name", ["nvcc", "nvdisasm"])
def test_a_missing_tool(ptxlab, name):
    missing = {f"PTXLAB_{name.upper()}": "/nowhere"}
    assert f"{name} was not found" in ptxlab.error("compare", HALVE, **missing)
    assert "missing" in ptxlab.run("doctor", **missing).stdout


def test_the_stub_driver_counts_as_no_gpu(ptxlab):
    stub = Path(tool("nvcc")).resolve().parents[1] / "lib64/stubs/libcuda.so"
    if not stub.exists():
        pytest.skip("this toolkit has no stub driver")
    (ptxlab.folder / "libcuda.so.1").symlink_to(stub)
    assert "the toolkit's stub" in ptxlab.run("compare", HALVE, LD_LIBRARY_PATH=str(ptxlab.folder)).stdout


def holds_all_of(new, old):
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == old


@pytest.mark.parametrize("name", ["result", "explain", "diff"])
def test_a_saved_result_of_format_1_opens_whole(ptxlab, name):
    saved = DATA / f"{name}_format_1.json"
    others = ("--md", "r.md", "--csv", "r.csv", "--html", "r.html")
    assert holds_all_of(ptxlab.json("report", saved, *others), json.loads(saved.read_text()))


def test_each_format(ptxlab):
    text = ptxlab.run("report", SAVED).stdout
    assert "in[0] = -1 gives out[0] = 0 and -1" in text and "Time of a launch" in text and "\033" not in text
    rows = list(csv.DictReader(io.StringIO(ptxlab.run("report", SAVED, "--csv", "-").stdout)))
    assert [row["n"] for row in rows if row["baseline"] == "halve"][:2] == ["256", "1024"]
    assert "```diff\n" in ptxlab.run("report", SAVED, "--md", "-").stdout
    assert "\033[" in ptxlab.run("report", SAVED, "--color", "always").stdout
    ptxlab.run("report", SAVED, "--fail-on", "results", status=1)


def test_a_damaged_or_newer_result_is_refused(ptxlab):
    saved = json.loads(SAVED.read_text())
    assert "format 2" in ptxlab.error("report", ptxlab.write("r.json", json.dumps({**saved, "format": 2})))
    saved["comparisons"][1]["code"]["verdict"] = "fine"
    assert "/comparisons/1/code/verdict" in ptxlab.error("report", ptxlab.write("r.json", json.dumps(saved)))


def test_names_stay_text(ptxlab):
    hostile = "=1+1 <b>|`x`\033[2J"
    ptxlab.write("r.json", SAVED.read_text().replace('"halve"', json.dumps(hostile)))
    assert "\033" not in ptxlab.run("report", "r.json").stdout
    assert "&lt;b&gt;\\|\\`x\\`" in ptxlab.run("report", "r.json", "--md", "-").stdout
    assert "\n'=1+1" in ptxlab.run("report", "r.json", "--csv", "-").stdout


def test_a_config_of_format_1_applies_and_the_command_line_wins(ptxlab):
    ptxlab.write("project/ptxlab.toml", (DATA / "ptxlab_format_1.toml").read_text())
    source = ptxlab.write("project/src/k.cu", pair("out[i] = in[i];", "out[i] = in[i] * SCALE;") + kernel("c", ""))
    (comparison,) = ptxlab.json("compare", source, status=1)["comparisons"]
    assert (comparison["arch"], launch_of(comparison)["block"]) == ("sm_80", "128")
    assert launch_of(comparison)["in"] == "i32[2*n]:0..9"
    assert launch_of(ptxlab.json("compare", source, "--block", "64", status=1)["comparisons"][0])["block"] == "64"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\narhc = 'sm_80'", "ptxlab.toml:2:1: there is no option 'arhc'"),
        ("arch = ", "ptxlab.toml:1:"),
        ("format = 2", "format 1"),
    ],
)
def test_a_bad_config_is_located(ptxlab, content, words):
    ptxlab.write("ptxlab.toml", content)
    assert words in ptxlab.error("compare", HALVE)

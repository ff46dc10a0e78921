"""What is installed runs without the checkout. scripts/check_install.sh does the same for the ways through pip."""

import os
import re
import shutil
import subprocess

import pytest
from harness import BINARY, CASES, ROOT

COMMANDS = ["compare", "expr", "probe", "run", "explain", "show", "diff", "report", "doctor", "completion"]


@pytest.fixture
def prefix(ptxlab):
    if not (BINARY.parents[1] / "cmake_install.cmake").exists():
        pytest.skip("this binary has no build folder")
    folder = ptxlab.folder / "a prefix"
    subprocess.run(["cmake", "--install", BINARY.parents[1], "--prefix", folder], check=True, capture_output=True)
    return folder


def test_a_program_outside_the_tree_uses_the_library(ptxlab, prefix):
    project = shutil.copytree(ROOT / "examples/library", ptxlab.folder / "project")
    assert len((project / "compare.cpp").read_text().splitlines()) <= 20
    for step in (["-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"], ["--build", "build"]):
        subprocess.run(["cmake", *step], cwd=project, check=True, capture_output=True)
    ptxlab.binary = project / "build/compare"

    done = ptxlab.run(CASES / "pairs/signed_halve.cu", status=1)
    assert "in[0] = -1" in done.stdout and done.stderr == ""
    assert ptxlab.error("missing.cu").startswith("missing.cu: ")


def test_the_library_leaves_the_process_alone(prefix):
    library = prefix / "lib/libptxlab.so"
    imports = {
        line.split()[-1].split("@")[0]
        for line in subprocess.check_output(["nm", "-Du", library], text=True).splitlines()
    }
    assert "posix_spawnp" in imports and b"/proc/self/exe" not in library.read_bytes()
    assert not imports & {
        "sigaction",
        "signal",
        "prctl",
        "exit",
        "_exit",
        "setenv",
        "chdir",
        "stdout",
        "puts",
        "_ZSt4cout",
        "_ZSt4cerr",
    }


def test_cmake_install(ptxlab, prefix):
    ptxlab.binary = prefix / "bin/ptxlab"
    report = ptxlab.json("compare", prefix / "share/ptxlab/examples/for_vs_if/for_vs_if.cu", "--only", "code")
    assert report["comparisons"] and not [tool for tool in report["toolchain"] if tool["path"].startswith(str(ROOT))]
    assert (prefix / "share/ptxlab/profiles/sm_90.json").exists()


def test_version_and_help(ptxlab):
    assert re.fullmatch(r"ptxlab \d+\.\d+\.\d+\n", ptxlab.run("--version").stdout)
    for command in COMMANDS:
        assert f"Examples:\n  ptxlab {command}" in ptxlab.run(command, "--help").stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("ex", ["expr", "explain"]),
        ("compare k.cu --ti", ["--timeout", "--timing", "--time-identical"]),
        ("compare --timing c", ["cold"]),
        ("diff --fail-on code,s", ["code,slower", "code,spills"]),
        ("run --on s", ["ssh:", "slurm"]),
        ("show --ti", []),
        ("compare k", []),
    ],
)
def test_bash_completion(words, expected):
    script = (
        'eval "$("$1" completion bash)"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _ptxlab; echo "${COMPREPLY[@]}"'
    )
    assert subprocess.check_output(["bash", "-c", script, "-", BINARY, *words.split()], text=True).split() == expected


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
@pytest.mark.parametrize("loading", ["fpath=($PWD $fpath); compinit -u -D", "compinit -u -D; source ./_ptxlab"])
def test_zsh_completion_in_a_terminal(ptxlab, loading):
    ptxlab.write("_ptxlab", ptxlab.run("completion", "zsh").stdout)
    ptxlab.write("kernels.cu", "")
    script = f"""
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'autoload compinit; {loading}; ptxlab() {{ [[ $1 == __* ]] && {BINARY} "$@" || echo "<$*>"; }}'
        zpty -w shell $'ptxlab compa\\tker\\t--timin\\tco\\t'
        zpty -r shell line '*<compa*>*'; print -r -- $line
    """
    environment = {**os.environ, "TERM": "xterm"}
    seen = subprocess.check_output(["zsh", "-fc", script], cwd=ptxlab.folder, env=environment, text=True, timeout=60)
    assert "<compare kernels.cu --timing cold>" in seen

"""Signals, full disks and a shared or damaged cache."""

import os
import resource
import signal
import subprocess

import pytest
from harness import BINARY, CASES, DATA, descendants, is_alive, kernel, pair, wait_until

HALVE = CASES / "pairs/signed_halve.cu"
CODE = ("compare", HALVE, "--only", "code", "--json", "-")
SLOW = kernel("a", '_Pragma("unroll") for (int j = 0; j < 30000; ++j) out[in[j]] += sinf(in[i + j]);')


@pytest.fixture
def scratch(ptxlab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scratch")
    ptxlab.environment.update(TMPDIR=str(folder), PTXLAB_CACHE_DIR=str(ptxlab.folder / "cache"))
    return folder


def start_compiling(ptxlab):
    process = ptxlab.start("diff", ptxlab.write("k.cu", SLOW), "--save-baseline", "b.txt", "--json", "r.json")
    wait_until(lambda: any(child.words[0].endswith("cicc") for child in descendants(process.pid)))
    return process, descendants(process.pid)


def check_nothing_is_left(ptxlab, scratch, children):
    assert not [child.words for child in children if is_alive(child.id)]
    assert not list(scratch.iterdir()) and {file.name for file in ptxlab.folder.iterdir()} <= {"k.cu", "cache"}


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal(ptxlab, scratch, send, number):
    process, children = start_compiling(ptxlab)
    send(process.pid, number)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == -number and errors.startswith(f"ptxlab: stopped by signal {number}")
    check_nothing_is_left(ptxlab, scratch, children)


@pytest.mark.parametrize("tool", ["nvcc", "cicc"])
def test_a_compiler_that_is_killed(ptxlab, scratch, tool):
    process, children = start_compiling(ptxlab)
    os.kill(next(child.id for child in children if child.words[0].endswith(tool)), signal.SIGKILL)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 2 and "killed by" in errors
    check_nothing_is_left(ptxlab, scratch, children)


def test_an_output_that_does_not_fit_leaves_the_old_one(ptxlab):
    ptxlab.write("r.html", "old")
    done = subprocess.run(
        [BINARY, "report", DATA / "result_format_1.json", "--html", "r.html"],
        cwd=ptxlab.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert done.returncode == 2 and "cannot write r.html" in done.stderr and "halve" in done.stdout
    assert [file.read_text() for file in ptxlab.folder.iterdir()] == ["old"]


def test_a_full_disk(ptxlab, scratch):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300k", "none", scratch], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    try:
        assert "no space left on the disk" in ptxlab.error(*CODE, NVCC_APPEND_FLAGS="")
        assert not list(scratch.iterdir())
        (scratch / "filler").write_bytes(bytes(300 << 10))
        assert '"different"' in ptxlab.run(*CODE, TMPDIR="/tmp", PTXLAB_CACHE_DIR=str(scratch)).stdout
        assert "No space left" in ptxlab.run(*CODE, "--md", scratch / "r.md", status=2, TMPDIR="/tmp").stderr
        assert [file.name for file in scratch.iterdir()] == ["filler"]
    finally:
        subprocess.run(["umount", scratch], check=True)


def test_runs_share_a_cache_and_damage_is_rebuilt(ptxlab, scratch):
    (answer,) = {process.communicate() for process in [ptxlab.start(*CODE) for _ in range(3)]}
    assert '"different"' in answer[0]
    entries = sorted((ptxlab.folder / "cache").iterdir())
    whole = [entry.read_bytes() for entry in entries]
    for damage in (lambda index: whole[index][:-9], lambda index: whole[index - 1]):
        for index, entry in enumerate(entries):
            entry.write_bytes(damage(index))
        assert ptxlab.run(*CODE).stdout == answer[0]


def test_a_damaged_expression_in_the_cache_is_written_again(ptxlab, scratch):
    arguments = ("expr", "x / 2", "x >> 1", "--only", "code")
    ptxlab.run(*arguments)
    (source,) = (ptxlab.folder / "cache").glob("*/expr.cu")
    source.write_text(source.read_text().replace("x / 2", "x >> 1"))
    assert ptxlab.json(*arguments)["comparisons"][0]["code"]["verdict"] == "different"


def test_the_cache_keeps_to_its_limit_and_to_its_own_files(ptxlab, scratch):
    ptxlab.write("cache/notes.txt", bytes(1 << 20))
    old = [ptxlab.write(f"cache/{index:032x}", bytes(30_000)) for index in range(8)]
    for age, name in enumerate(reversed(old)):
        os.utime(ptxlab.folder / name, (1e9 - age, 1e9 - age))
    ptxlab.environment["PTXLAB_CACHE_LIMIT"] = "200K"
    ptxlab.compare(pair("out[i] = 1;", "out[i] = 2;"), "--only", "code")
    sizes = {f"cache/{file.name}": file.stat().st_size for file in (ptxlab.folder / "cache").iterdir()}
    assert sizes.pop("cache/notes.txt") and sum(sizes.values()) <= 200 << 10
    assert old[-1] in sizes and old[0] not in sizes
    assert "PTXLAB_CACHE_LIMIT=lots" in ptxlab.error("doctor", PTXLAB_CACHE_LIMIT="lots")


def test_two_outputs_never_share_a_file(ptxlab):
    ptxlab.write("k.cu", pair("out[i] = in[i];", "out[i] = 2;"))
    (ptxlab.folder / "link").symlink_to("r")
    for arguments in [
        ("compare", "k.cu", "--json", "r", "--md", "./r"),
        ("compare", "k.cu", "--json", "r", "--html", "link"),
        ("compare", "k.cu", "--reproducer", "r.cu", "--csv", "r.cu"),
        ("diff", "k.cu", "--save-baseline", "r", "--json", "r"),
        ("run", "k.cu", "-k", "a", "--save", "in=r.npy", "--save", "out=r.npy"),
        ("run", "k.cu", "-k", "a", "--save", "in=all/out.npy", "--save", "all"),
    ]:
        assert "two outputs would go to" in ptxlab.error(*arguments), arguments
    ptxlab.run("diff", "k.cu", "k.cu", "--json", "/dev/null", "--md", "/dev/null")

"""--on, against real servers. The far side runs the interpreter, unless a test asks for the GPU."""

import json
import os
import select
import shutil
import signal
import subprocess

import cluster
import pytest
from harness import CASES, descendants, kernel, pair, processes, wait_until

pytestmark = pytest.mark.xdist_group("remote")

HALVE = CASES / "pairs/signed_halve.cu"
CPU = ("--device", "cpu", "--only", "results")
SPIN = "while (((volatile const int*)in)[i] != 12345) {} out[i] = 1;"
THREE = pair("out[i] = in[i] / 2;", "out[i] = in[i] >> 1;") + kernel("c", "out[i] = in[i] / 3;")
# The first pair is soon done, and the second never.
ENDLESS = (*CPU, "--pair", "a:b", "--pair", "a:spin", "--timeout", 200, "--max-steps", 2**50, "--json", "r.json")


@pytest.fixture(scope="module")
def ssh_server(tmp_path_factory):
    if not cluster.program("sshd"):
        pytest.skip("sshd is not installed")
    with cluster.sshd(tmp_path_factory.mktemp("ssh")) as server:
        yield server


@pytest.fixture(scope="module")
def slurm_servers():
    if not cluster.program("slurmd"):
        pytest.skip("Slurm is not installed")
    with cluster.slurm() as servers:
        yield servers


@pytest.fixture
def sshd(ptxlab, ssh_server):
    ptxlab.environment.update(ssh_server.environment)
    return ssh_server


@pytest.fixture
def slurm(ptxlab, slurm_servers):
    ptxlab.environment.update(slurm_servers.environment)
    return slurm_servers


def spinning_relay():
    """Waits for one that has worked longer than any other pair here takes."""

    def find():
        relays = [process for process in processes() if process.words[1:] == ["worker", "--relay"]]
        return next((relay.id for relay in relays if relay.seconds > 1.5), None)

    return wait_until(find)


def start_endless(ptxlab, *places):
    return ptxlab.start("compare", ptxlab.write("k.cu", THREE + kernel("spin", SPIN)), *ENDLESS, *places)


def check_second_pair_is_unfinished(ptxlab, process, words):
    text, _ = process.communicate(timeout=100)
    report = json.loads((ptxlab.folder / "r.json").read_text())
    done, left = (comparison["results"] for comparison in report["comparisons"])
    assert (process.returncode, done["verdict"], left["verdict"]) == (2, "differ", "unknown")
    assert words in left["reason"] and report["unfinished"] == ["a vs spin: results"]
    assert "Not finished: a vs spin" in text


@pytest.mark.parametrize("case", ["signed_halve", "missing_barrier", "fma_contraction"])
def test_ssh_gives_the_local_answer(ptxlab, sshd, case):
    sources = {
        "signed_halve": HALVE.read_text(),
        "missing_barrier": "".join(
            kernel(name, f"__shared__ int s[1024]; s[threadIdx.x] = in[i]; {wait} out[i] = s[threadIdx.x ^ 32];")
            for name, wait in (("a", "__syncthreads();"), ("b", ""))
        ),
        "fma_contraction": pair(
            "float x = in[i]; out[i] = x * x + x;",
            "float x = in[i]; out[i] = __fadd_rn(__fmul_rn(x, x), x);",
            "const float* in, float* out, int n",
        ),
    }
    here = ptxlab.compare(sources[case], *CPU)["results"]
    there = ptxlab.compare(sources[case], *CPU, "--on", "ssh:one")["results"]
    assert here["verdict"] in ("differ", "unsafe") and there == {**here, "card": "the interpreter on ssh:one"}


def test_the_binary_is_copied_once_and_again_if_damaged(ptxlab, sshd):
    arguments = ("run", HALVE, "-k", "a", "--arg", "in=i32[]:-3,4", "--device", "cpu", "--on", "ssh:one")
    run = ptxlab.json(*arguments)["run"]
    assert run["buffers"][1]["values"][:2] == ["-1", "2"] and run["card"] == "the interpreter on ssh:one"
    (copy,) = sshd.copies.iterdir()
    first = copy.stat()
    ptxlab.run(*arguments)
    assert copy.stat().st_ino == first.st_ino
    copy.write_bytes(copy.read_bytes()[:-1])
    ptxlab.run(*arguments)
    assert [file.stat().st_size for file in sshd.copies.iterdir()] == [first.st_size]


def test_shared_libraries_are_copied_with_the_binary(ptxlab, sshd):
    ptxlab.binary = ptxlab.binary.with_name("ptxlab_with_libraries")
    run = ptxlab.json("run", HALVE, "-k", "a", "--arg", "in=i32[]:-3,4", "--device", "cpu", "--on", "ssh:one")["run"]
    assert run["buffers"][1]["values"][:2] == ["-1", "2"]
    (folder,) = sshd.copies.glob("*.lib")
    copied = {file.name.split(".")[0] for file in folder.iterdir()}
    assert {"libmpfr", "libgmp", "libelf"} <= copied and "libc" not in copied
    shutil.rmtree(sshd.copies)


def test_pairs_are_spread_and_a_dead_host_is_named(ptxlab, sshd, slurm):
    places = ("--on", "ssh:down", "--on", "ssh:one", "--on", "slurm:--time=5 -J 'a name; $(touch ran)'")
    report = ptxlab.json("compare", ptxlab.write("k.cu", THREE), *CPU, *places)
    first, second = (comparison["results"]["card"] for comparison in report["comparisons"])
    assert first == "the interpreter on ssh:one" and second.startswith("the interpreter on slurm:")
    assert "ssh:down could not be reached" in report["notes"][0] and not (ptxlab.folder / "ran").exists()
    wait_until(lambda: not slurm.jobs())


@pytest.mark.parametrize("option", ["-ojob.out", "--out=job.out", "-vl", "-i 0", "--pty"])
def test_options_that_take_the_streams_are_refused(ptxlab, option):
    assert "would disturb the streams" in ptxlab.error("doctor", "--on", f"slurm:{option}")


def test_run_names_a_host_that_is_down(ptxlab, sshd):
    report = ptxlab.json("run", HALVE, "-k", "a", "--device", "cpu", "--on", "ssh:down", "--on", "ssh:two")
    assert report["run"]["card"].endswith("ssh:two") and "ssh:down could not be reached" in report["notes"][0]


def test_no_machine_at_all_is_an_error(ptxlab, sshd, slurm):
    message = ptxlab.error("compare", HALVE, "--on", "ssh:down", "--on", "slurm:-p nowhere")
    assert "Connection refused" in message and "nowhere" in message


@pytest.mark.no_gpu
def test_a_machine_without_a_gpu_says_so(ptxlab, sshd):
    speed = ptxlab.json("compare", HALVE, "--on", "ssh:one")["comparisons"][0]["speed"]
    assert speed["source"] == "estimated" and "no GPU on ssh:one" in speed["warnings"][0]
    assert "--device 0 on ssh:one" in ptxlab.error("compare", HALVE, "--on", "ssh:one", "--device", 0)
    assert "no GPU on ssh:one" in ptxlab.run("doctor", "--on", "ssh:one").stdout


def test_a_lost_connection_keeps_what_was_finished(ptxlab, sshd):
    process = start_endless(ptxlab, "--on", "ssh:one")
    spinning_relay()
    os.kill(next(child.id for child in descendants(process.pid) if child.words[0].endswith("ssh")), signal.SIGKILL)
    check_second_pair_is_unfinished(ptxlab, process, "ssh:one was lost")
    wait_until(lambda: not any(process.words[-1] == "--relay" for process in processes()))


def test_a_cancelled_job_keeps_what_was_finished(ptxlab, slurm):
    process = start_endless(ptxlab, "--on", "slurm")
    spinning_relay()
    slurm.ask("scancel", *slurm.jobs())
    check_second_pair_is_unfinished(ptxlab, process, "slurm was lost")


def test_ctrl_c_leaves_no_job_in_the_queue(ptxlab, slurm):
    process = ptxlab.start("compare", HALVE, "--on", "slurm:--begin=now+1hour")
    wait_until(lambda: slurm.jobs("pending"))
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == -signal.SIGINT
    wait_until(lambda: not slurm.jobs())


@pytest.mark.parametrize(
    "place",
    ["ssh:-oProxyCommand=touch ran", "ssh:one;touch ran", "ssh:`touch ran`", "ssh:", "slurm:-J x; touch ran", "gpubox"],
)
def test_a_place_is_never_run(ptxlab, sshd, slurm, place):
    assert ptxlab.error("compare", HALVE, "--on", place).startswith("ptxlab: --on")
    assert not (ptxlab.folder / "ran").exists()


@pytest.mark.gpu
def test_sizes_are_spread_over_relays_and_each_names_its_card(ptxlab):
    report = ptxlab.json("compare", HALVE, "--on", "local", "--on", "local", "--size", "1K,4K,1M")
    (comparison,) = report["comparisons"]
    assert (comparison["results"]["verdict"], comparison["speed"]["source"]) == ("differ", "measured")
    cards = {point["card"] for point in comparison["speed"]["points"]}
    assert cards == {f"{device['name']} on {device['host']}" for device in report["devices"]} and len(cards) == 2


@pytest.mark.gpu
def test_a_relay_outlives_a_fault_and_a_hang(ptxlab):
    source = THREE + kernel("spin", SPIN) + kernel("trap", 'asm("trap;");')
    pairs = ("--pair", "a:trap", "--pair", "a:spin", "--pair", "a:b")
    report = ptxlab.json("compare", ptxlab.write("k.cu", source), "--on", "local", "--timeout", 2, *pairs)
    assert [each["results"]["verdict"] for each in report["comparisons"]] == ["unknown", "unknown", "differ"]
    assert "unfinished" not in report


def test_nothing_is_written_over_what_ssh_asks(ptxlab, sshd):
    ours, theirs = os.openpty()
    command = ["setsid", "--ctty", "--wait", ptxlab.binary, "compare", HALVE, *CPU, "--on", "ssh:locked"]
    environment = {**ptxlab.environment, "TERM": "xterm", "SSH_ASKPASS_REQUIRE": "never", "SSH_AUTH_SOCK": ""}
    process = subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, env=environment, text=True)
    ptxlab.started.append(process)
    shown = b""
    # Long enough for the progress line to have been drawn twice.
    while select.select([ours], [], [], 1.2 if b"passphrase" in shown else 60)[0] and b"\x1b[K" not in shown:
        shown += os.read(ours, 4096)
    assert b"Enter passphrase" in shown and b"\x1b[K" not in shown
    os.write(ours, b"sesame\n")
    assert "Not the same function" in process.communicate(timeout=60)[0]
    os.close(ours)
    os.close(theirs)

"""`record --exec` on the stand-in driver and the stand-in CUPTI. test_record_gpu.py has the real ones."""

import signal

import pytest
from harness import BINARY, ROOT, kernel, launch_of, wait_until

KERNELS = ROOT / "tests/driver/kernels.cu"
PROGRAM = f"{BINARY.parent / 'stand_in_program'} k.cubin"


@pytest.fixture(autouse=True)
def stand_in(ptxlab):
    ptxlab.environment["LD_LIBRARY_PATH"] = str(BINARY.parent / "stand-in")
    ptxlab.nvcc("-cubin", "-lineinfo", "-arch=sm_90", KERNELS, "-o", "k.cubin")


def record(ptxlab, steps, *options, status=0):
    return ptxlab.json("record", "-o", "r", "--exec", f"{PROGRAM} {steps}", *options, status=status)


def counts(report):
    program = report["run"]["program"]
    return [program[key] for key in ("launches", "launches_kept", "launches_reproduced")]


def ranking(ptxlab):
    return [(each["name"], each["in_program"]["launches"]) for each in ptxlab.json("explain", "r")["kernels"]]


def test_one_launch_of_each_shape_is_kept_counted_and_ranked(ptxlab):
    report = record(ptxlab, "halve:1000:0:8192" + " quarter:1000:0:4096" * 3 + " quarter:300:4096:8")
    assert counts(report) == [5, 3, 3] and "quarter:300" in report["run"]["printed"]
    assert ranking(ptxlab) == [("quarter", 4), ("halve", 1)]
    # Of a pool of 24 MB that does not compress.
    assert (ptxlab.folder / "r").stat().st_size < 7 << 20
    assert counts(ptxlab.json("run", "r", "--device", 0)) == [3, 0, 3]


def test_it_replays_with_no_gpu_from_the_ptx_in_the_cubin(ptxlab):
    record(ptxlab, "quarter:1000:0:4096 table:500:0:8192")
    run = ptxlab.json("run", "r", "--device", "cpu")["run"]
    assert (run["device"], run["program"]["launches_reproduced"], run["program"]["checked"]) == ("cpu", 2, True)


def test_a_candidate_gets_every_verdict_and_its_types_name_the_buffers(ptxlab):
    record(ptxlab, "quarter:1000:0:4096 halve:1000:0:8192")
    (comparison,) = ptxlab.json("compare", "r", KERNELS, "--pair", "quarter:shift_twice")["comparisons"]
    results = comparison["results"]
    assert (results["verdict"], results["math"]["verdict"]) == ("differ", "differ")
    assert "it shows on the recorded data" in results["reason"] and results["witness"]["output"].startswith("out[")
    assert comparison["speed"]["source"] == "measured" and comparison["recorded"]["share"] == pytest.approx(0.5, 0.05)
    assert launch_of(comparison)["in"].startswith("int[")
    assert "for all recorded kernels" in ptxlab.run("compare", "r", KERNELS, "--pair", "quarter:shift_twice").stdout


@pytest.mark.parametrize("step", ["read_far:1000:0:1", "read_far:262144:0:8192", "halve:1000:0:1", "table:500:0:64"])
def test_memory_that_was_cut_too_short_is_taken_in_larger_parts(ptxlab, step):
    assert counts(record(ptxlab, step)) == [1, 1, 1]


def test_reading_past_a_kept_part_is_not_called_unsafe(ptxlab):
    record(ptxlab, "halve:262144:0:8192")
    for device in (0, "cpu"):
        (comparison,) = ptxlab.json("compare", "r", KERNELS, "--pair", "halve:read_far", "--device", device)[
            "comparisons"
        ]
        assert comparison["results"]["verdict"] == "unknown"
        assert "only that part of the allocation" in comparison["results"]["reason"]


def test_memory_past_the_reach_leaves_results_unknown(ptxlab):
    report = record(ptxlab, "halve:1000000:0:8192", "--reach", 1)
    assert counts(report) == [1, 1, 0] and "fail when they are run again" in report["notes"][0]
    (comparison,) = ptxlab.json("compare", "r", KERNELS, "--pair", "halve:quarter")["comparisons"]
    assert comparison["results"]["verdict"] == "unknown" and "--reach" in comparison["results"]["reason"]


def test_a_launch_that_replays_with_other_bytes_is_not_judged(ptxlab):
    # It writes its own address, which is another in a replay.
    assert counts(record(ptxlab, "tell_address:100:0:4096")) == [1, 1, 0]
    (comparison,) = ptxlab.json("compare", "r", KERNELS, "--pair", "tell_address:tell_address_too")["comparisons"]
    assert comparison["results"]["verdict"] == "unknown" and "other bytes" in comparison["results"]["reason"]


def test_parameters_with_no_names_are_matched_with_care(ptxlab):
    record(ptxlab, "quarter:1000:0:4096")

    def source(name, parameters, attributes=""):
        text = 'extern "C" ' + kernel(
            f"{attributes} quarter", "out[i] = (in[i] + (in[i] < 0 ? 3 : 0)) >> 2;", parameters
        )
        return ptxlab.write(name, text)

    def results(*arguments):
        return ptxlab.json(*arguments, "--device", "cpu", "--only", "results")["comparisons"][0]["results"]

    usual = source("usual.cu", "const int* in, int* out, int n")
    assert (
        results("diff", usual, source("a.cu", "int* out, const int* in, int n"), "--with", "r")["verdict"] == "tested"
    )
    assert results("compare", "r", source("b.cu", "const int* in, int* out, float n"))["verdict"] == "tested"
    clustered = source("c.cu", "const int* in, int* out, int n", "__cluster_dims__(3)")
    assert "do not fill the grid of 8" in results("compare", "r", clustered)["reason"]


def test_launches_are_chosen_by_kernel_and_by_number(ptxlab):
    steps = " ".join(f"halve:{n}:0:4096" for n in range(101, 107)) + " quarter:100:0:4096 halve:300:0:4096"
    report = record(ptxlab, steps, "-k", "halve", "--skip", 2, "--count", 2)
    assert counts(report) == [8, 2, 2] and "--skip passed over 1 launch" in report["notes"][0]
    comparisons = ptxlab.json("compare", "r", KERNELS, "--pair", "halve:quarter", "--only", "results")["comparisons"]
    assert [(launch_of(each)["arg2"], each["recorded"]["launches"]) for each in comparisons] == [("103", 1), ("104", 5)]


def test_child_processes_share_one_recording_and_a_crash_loses_no_count(ptxlab):
    command = f"halve:100:0:4096 & {PROGRAM} halve:100:0:4096 quarter:100:0:4096 halve:100:0:4096 crash; wait"
    assert counts(record(ptxlab, command)) == [4, 2, 2]
    assert dict(ranking(ptxlab)) == {"halve": 3, "quarter": 1}


def test_ctrl_c_keeps_what_was_recorded(ptxlab):
    running = ptxlab.start("record", "-o", "r", "--exec", f"{PROGRAM} halve:100:0:4096 && touch done && sleep 600")
    wait_until((ptxlab.folder / "done").exists)
    running.send_signal(signal.SIGINT)
    assert running.wait() == -signal.SIGINT
    assert counts(ptxlab.json("run", "r", "--device", 0)) == [1, 0, 1]
    assert not list(ptxlab.folder.glob(".ptxlab-*"))


def test_a_command_with_no_launch_leaves_an_older_recording_alone(ptxlab):
    record(ptxlab, "halve:100:0:4096")
    before = (ptxlab.folder / "r").read_bytes()
    report = ptxlab.json("record", "-o", "r", "--exec", "no-such-program", status=2)
    assert "not found" in report["run"]["printed"] and "no launch to keep" in report["unfinished"][0]
    assert (ptxlab.folder / "r").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either the sources of a program or --exec"),
        (("--exec", "true", KERNELS), "either the sources of a program or --exec"),
        (("--exec", "true", "--device", "cpu"), "--device cpu rules out"),
        (("--exec", "true", "--count", 0), "1 or more"),
    ],
)
def test_bad_options_are_named(ptxlab, arguments, message):
    assert message in ptxlab.error("record", "-o", "r", *arguments)

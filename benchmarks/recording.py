#!/usr/bin/env python3
"""On a GPU, with PyTorch, Triton and CuPy: does each call record and replay bit for bit, and what does that cost?"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import PTXLAB, ROOT, Targets, ptxlab

PYTHON_CALLS = (
    "softmax layer_norm sum sort matmul attention conv2d encoder_layer triton_softmax triton_product cupy graph"
)
POINTER_TABLE = ROOT / "tests/data/gpu_program.cu"


def command_for(call: str) -> str:
    return shlex.join([sys.executable, str(ROOT / "benchmarks/recorded_calls.py"), call])


def record(path: Path, command: str, *options: object) -> Any:
    words = [PTXLAB, "record", "--json", "-", "-o", path, "--exec", command, *options]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if done.returncode != 0 or json.loads(done.stdout)["run"]["program"]["exit_status"] != 0:
        raise RuntimeError(done.stderr + done.stdout[-1500:])
    return json.loads(done.stdout)


def seconds_in(printed: str) -> list[float]:
    return list(json.loads(printed.splitlines()[-1]))


def check(name: str, command: str, folder: Path) -> tuple[str, bool]:
    """The first call loads libraries and compiles. Every launch of the other two is kept. A graph has no target
    for time, since ptxlab starts its own use of the GPU to run the nodes."""
    path = folder / name.replace(" ", "")
    try:
        report = record(path, command, "--skip", 1, "--count", 1000)
    except RuntimeError as error:
        return f"{name}: {error}", False
    kept = report["run"]["program"]["launches_kept"]
    again = ptxlab("run", path, "--device", 0)["run"]["program"]["launches_reproduced"]
    seconds = max(seconds_in(report["run"]["printed"])[1:])
    figure = f"{name:28} {again} of {kept} launches, {seconds:.2f} s a call, {path.stat().st_size / 1e6:.0f} MB"
    return " ".join([figure, *report.get("notes", [])]), again == kept and (seconds < 1 or name.startswith("graph"))


def idle_microseconds(folder: Path) -> float:
    command = command_for("small_launches")
    alone = min(seconds_in(subprocess.check_output(command, shell=True, text=True))[1:])
    watched = min(seconds_in(record(folder / "idle", command)["run"]["printed"])[1:])
    return (watched - alone) / 20_000 * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", default=[*PYTHON_CALLS.split(), "pointers"])
    parser.add_argument("--jobs", type=int, default=1, help="recordings at once; more make each slower")
    parser.add_argument("--keep", type=Path, help="a folder for the recordings")
    arguments = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        commands = {call: command_for(call) for call in arguments.calls if call != "pointers"}
        for call, command in list(commands.items()):
            commands[f"{call}, expandable"] = f"PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True {command}"
        if "pointers" in arguments.calls:
            program = os.path.join(scratch, "program")
            subprocess.run(["nvcc", "-arch=native", POINTER_TABLE, "-o", program], check=True)
            commands["pointers"] = f"{program} pointers"
        for figure, is_met in pool.map(check, commands, commands.values(), [folder] * len(commands)):
            targets.report(figure, "all bit for bit, and under 1 s unless it is a graph", is_met)
        cost = idle_microseconds(folder)
        targets.report(f"a launch that is not kept costs {cost:.1f} microseconds", "under 15", cost < 15)
    targets.finish()


if __name__ == "__main__":
    main()

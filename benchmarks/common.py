"""What the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PTXLAB = os.environ.get("PTXLAB", str(ROOT / "build/bin/ptxlab"))


def ptxlab(command: str, *arguments: object) -> Any:
    done = subprocess.run([PTXLAB, command, "--json", "-", *map(str, arguments)], stdout=subprocess.PIPE, check=False)
    if done.returncode > 1:
        raise SystemExit(f"ptxlab {command} failed")
    return json.loads(done.stdout)


def tool(name: str) -> str:
    found = {entry["name"]: str(entry["path"]) for entry in ptxlab("doctor")["toolchain"]}
    return found.get(name) or str(Path(found["nvdisasm"]).with_name(name))


def wall_seconds(command: Sequence[object]) -> float:
    start = time.perf_counter()
    if subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=False).returncode not in (0, 1):
        raise SystemExit(f"{command[0]} failed")
    return time.perf_counter() - start


def peak_megabytes(command: Sequence[object]) -> float:
    """Resident, of the largest process. A child starts with its parent's peak, so a fresh, small parent runs it."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-c", parent, *map(str, command)])) / 1024


def median_seconds(command: Sequence[object], runs: int = 5) -> float:
    return sorted(wall_seconds(command) for _ in range(runs))[runs // 2]


class Targets:
    """Prints each figure beside its target, and ends with status 1 if any was missed."""

    def __init__(self) -> None:
        self.missed = False

    def report(self, figure: str, target: str, is_met: bool) -> None:
        print(f"{'ok  ' if is_met else 'MISS'}  {figure}  (target: {target})", flush=True)
        self.missed |= not is_met

    def finish(self) -> None:
        raise SystemExit(int(self.missed))

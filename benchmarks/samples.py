#!/usr/bin/env python3
"""With no GPU: runs the programs of NVIDIA/cuda-samples unmodified, and says why any does not pass."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from common import PTXLAB, Targets

# Graphics, several processes, other processors and run-time compilation are out of the stand-in runtime's reach.
NEEDS_MORE = re.compile(r'#include [<"](GL/|helper_gl|vulkan|d3d|EGL/|nvsci|cudla|mpi\.h|nvrtc)')


def sources_of(folder: Path) -> list[Path]:
    return sorted(file for pattern in ("*.cu", "*.cpp", "src/*.cu", "src/*.cpp") for file in folder.glob(pattern))


def is_program(folder: Path) -> bool:
    text = "".join(file.read_text(errors="replace") for file in folder.rglob("*") if file.suffix[:2] in (".c", ".h"))
    return ("<<<" in text or "cudaLaunchCooperativeKernel" in text) and not NEEDS_MORE.search(text)


def failure(sample: Path, common: Path, options: list[str], seconds: float) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        # Some write files, and all look for their data where they run.
        folder = Path(shutil.copytree(sample, Path(scratch, sample.name)))
        flags = ["-O2", f"-I{common}", "-I.", "-Iinc", "--extended-lambda", "-Xcompiler", "-fopenmp"]
        files = [file.relative_to(folder) for file in sources_of(folder)]
        command = ["timeout", seconds, PTXLAB, "run", *files, *options, "--device", "cpu", "--json", "-", "--", *flags]
        done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True, check=False)
    if not done.stdout:
        return " ".join(done.stderr.split())[:200] if done.returncode == 2 else f"takes more than {seconds:.0f} s"
    run = json.loads(done.stdout)["run"]
    if run["outcome"] != "finished":
        return f"{run['outcome']}: {run['reason']}"
    last_words = run["printed"].strip().rpartition("\n")[2]
    if run["program"].get("exit_status") != 0:
        return f"{run['program']['failure']}: {last_words}"
    return "" if run["program"]["launches"] > 0 else f"launches nothing: {last_words}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("names", nargs="*", help="only these samples")
    parser.add_argument("--seconds", type=float, default=120, help="for each, with its build")
    parser.add_argument("--checks", action="store_true", help="also look for races and uninitialised values")
    arguments = parser.parse_args()
    root = arguments.checkout.resolve()
    samples = [path.parent for path in sorted(root.glob("Samples/*/*/CMakeLists.txt")) if is_program(path.parent)]
    samples = [sample for sample in samples if not arguments.names or sample.name in arguments.names]
    passed = 0
    for sample in samples:
        start = time.perf_counter()
        cause = failure(sample, root / "Common", [] if arguments.checks else ["--no-checks"], arguments.seconds)
        passed += not cause
        print(f"{sample.name:36} {time.perf_counter() - start:4.0f} s  {cause or 'passes'}", flush=True)
    targets = Targets()
    targets.report(f"{passed} of {len(samples)} programs pass their own checks", "40", passed >= 40)
    targets.finish()


if __name__ == "__main__":
    main()

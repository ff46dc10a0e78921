#!/usr/bin/env python3
"""Runs the racy and the mended kernels of Volta's benchmark on the interpreter, at the launches that it gives them.

benchmarks/races.py VOLTA_CHECKOUT
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from common import PTXLAB

LAUNCHES = {
    "Red": "--block 128 --grid 1 --shared 2048",
    "BucketPositions": "--block 64 --grid 1 --shared 64K",
    "ComputeRange": "--block 64 --grid 1 --shared 64K",
    "ReduceValue": "--block 64 --grid 1 --shared 64K",
    "LayerNorm": "--block 32 --grid 1,2",
    "GradInput": "--block 32 --grid 1,8 --shared 64K",
    "GradInput-pre_racy": "--block 32,4 --grid 1,8 --shared 64K",
}


def main() -> int:
    kernels = Path(sys.argv[1], "crates/volta_bench/kernels")
    files = sorted([*kernels.glob("*/*_racy.ptx"), *kernels.glob("*/*_fixed.ptx")])
    right = 0
    for file in files:
        launch = LAUNCHES.get(file.stem, LAUNCHES[file.stem.split("-")[0]]).split()
        with tempfile.NamedTemporaryFile("w", suffix=".ptx", buffering=1) as copy:
            # They use nothing new, and CUDA 13.0 refuses a later version than its own.
            copy.write(file.read_text().replace(".version 9.1", ".version 9.0") + "\n")
            command = [PTXLAB, "run", copy.name, "--device", "cpu", "--json", "-", *launch]
            run = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["run"]
        answer = run.get("hazard", {}).get("kind", run["outcome"])
        right += answer == ("race" if file.stem.endswith("racy") else "finished")
        print(f"{file.stem:28} {answer:10} {run.get('reason', '')}")
    print(f"{right} of {len(files)} right")
    return int(right < len(files) or not files)


if __name__ == "__main__":
    sys.exit(main())

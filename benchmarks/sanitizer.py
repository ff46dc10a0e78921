#!/usr/bin/env python3
"""Puts faulty kernels and their correct twins through compute-sanitizer and through the interpreter. Needs a GPU."""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import PTXLAB

KERNELS = Path(__file__).parent / "kernels/hazards.cu"
TYPES = {"short": "i16", "int": "i32", "double": "f64"}
TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]
LAUNCHER = """
#include <cstdio>
#include <cstdlib>
template <class T> int launch(void (*kernel)(const T*, T*, int)) {
  T *in, *out, values[256];
  for (int i = 0; i < 256; ++i) values[i] = i + 1;
  if (cudaMalloc(&in, sizeof values) || cudaMalloc(&out, sizeof values)) return 2;
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  kernel<<<2, 128, 128 * sizeof(T)>>>(in, out, 256);
  return cudaDeviceSynchronize() != cudaSuccess;
}
"""
Case = tuple[str, str, bool]


def instance(case: Case) -> str:
    return f"{case[0]}<{case[1]}, {str(case[2]).lower()}>"


def program_text(cases: list[Case]) -> str:
    """It runs the cases between two numbers, and says at the end which of them spoiled the context, if any."""
    calls = "".join(
        f'  if ({n} >= first && {n} < end && launch({instance(case)})) return printf("stopped at {n}\\n");\n'
        for n, case in enumerate(cases)
    )
    head = "int main(int, char** argv) {\n  int first = atoi(argv[1]), end = atoi(argv[2]);\n"
    return f'#include "{KERNELS.resolve()}"\n{LAUNCHER}{head}{calls}}}\n'


def sanitizer_finds(program: Path, cases: list[Case], tool: str, first: int, end: int) -> set[Case]:
    """Those that a report names, or that fault."""
    found = set()
    while first < end:
        command = ["compute-sanitizer", "--tool", tool, "--print-limit", "0", str(program), str(first), str(end)]
        output = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False).stdout
        assert "SUMMARY" in output, output
        found |= {(name, kind, bug == "1") for name, kind, bug in re.findall(r"(\w+)<(\w+), \(bool\)(\d)>", output)}
        stopped = re.search(r"stopped at (\d+)", output)
        if not stopped:
            break
        found.add(cases[int(stopped[1])])
        first = int(stopped[1]) + 1
    return found


def interpreter_finds(source: Path, case: Case) -> bool:
    kind = TYPES[case[1]]
    launch = ["--grid", "2", "--block", "128", "--shared", str(16 * int(kind[1:])), "--arg", "n=256"]
    buffers = ["--arg", f"in={kind}[256]:1..99", "--arg", f"out={kind}[256]:poison"]
    command = [
        PTXLAB,
        "run",
        str(source),
        "-k",
        instance(case),
        "--device",
        "cpu",
        "--json",
        "-",
        *launch,
        *buffers,
    ]
    return bool(json.loads(subprocess.check_output(command))["run"]["outcome"] == "unsafe")


def main() -> int:
    names = re.findall(r"(?m)^KERNEL\((\w+)\)", KERNELS.read_text())
    cases = [(name, kind, is_faulty) for name in names for kind in TYPES for is_faulty in (False, True)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        source, program = Path(folder, "all.cu"), Path(folder, "all")
        source.write_text(program_text(cases))
        subprocess.run([PTXLAB, "show", str(source)], stdout=subprocess.DEVNULL, check=True)
        ours = list(pool.map(lambda case: interpreter_finds(source, case), cases))
        theirs = [False] * len(cases)
        if "--alone" not in sys.argv:
            subprocess.run(["nvcc", "-w", "-arch=native", "-lineinfo", str(source), "-o", str(program)], check=True)
            parts = [(tool, first, min(first + 30, len(cases))) for tool in TOOLS for first in range(0, len(cases), 30)]
            named = set().union(*pool.map(lambda part: sanitizer_finds(program, cases, *part), parts))
            theirs = [case in named for case in cases]
    for case, by_us, by_them in zip(cases, ours, theirs, strict=True):
        if by_us != case[2] or (by_them != case[2] and "--alone" not in sys.argv):
            print(f"{instance(case):48} ptxlab: {by_us!s:5}  compute-sanitizer: {by_them}")
    for label, found in ("ptxlab", ours), ("compute-sanitizer", theirs):
        hits = [case[2] for case, is_found in zip(cases, found, strict=True) if is_found]
        print(f"{label}: {sum(hits)} of {len(cases) // 2} faults, {hits.count(False)} false alarms")
    return int(any(by_us != case[2] for case, by_us in zip(cases, ours, strict=True)))


if __name__ == "__main__":
    sys.exit(main())

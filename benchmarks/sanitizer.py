#!/usr/bin/env python3
"""Puts faulty kernels and their correct twins through compute-sanitizer's tools and through the interpreter. Needs a GPU."""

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
    calls = "".join(f"  if (atoi(argv[1]) == {n}) return launch({instance(case)});\n" for n, case in enumerate(cases))
    return f'#include "{KERNELS.resolve()}"\n{LAUNCHER}int main(int, char** argv) {{\n{calls}}}\n'


def sanitizer_finds(program: Path, number: int) -> bool:
    for tool in TOOLS:
        command = ["compute-sanitizer", "--tool", tool, str(program), str(number)]
        output = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False).stdout
        summary = re.search(r"SUMMARY: (\d+)", output)
        assert summary, output
        if summary[1] != "0":
            return True
    return False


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
            theirs = list(pool.map(lambda number: sanitizer_finds(program, number), range(len(cases))))
    for case, by_us, by_them in zip(cases, ours, theirs, strict=True):
        if by_us != case[2] or (by_them != case[2] and "--alone" not in sys.argv):
            print(f"{instance(case):48} ptxlab: {by_us!s:5}  compute-sanitizer: {by_them}")
    for label, found in ("ptxlab", ours), ("compute-sanitizer", theirs):
        hits = [case[2] for case, is_found in zip(cases, found, strict=True) if is_found]
        print(f"{label}: {sum(hits)} of {len(cases) // 2} faults, {hits.count(False)} false alarms")
    return int(any(by_us != case[2] for case, by_us in zip(cases, ours, strict=True)))


if __name__ == "__main__":
    sys.exit(main())

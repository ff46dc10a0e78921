"""Runs the real binary in a scratch folder."""

import contextlib
import csv
import functools
import json
import os
import re
import shutil
import struct
import subprocess
import time
from collections import namedtuple
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("PTXLAB", ROOT / "build/bin/ptxlab"))
CASES = ROOT / "tests/cases"
DATA = ROOT / "tests/data"
INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"


# Most of nvcc's time on a small kernel goes to the headers that cuda_runtime.h pulls in. Defining their include guards
# leaves them out. A kernel that needs one then fails to compile, and any other gives the same code.
FEW_HEADERS = "-D__CUDA_RUNTIME_H__ -include device_launch_parameters.h"
USUAL_HEADERS = "-D_GLIBCXX_BITS_SPECFUN_H -D__SURFACE_INDIRECT_FUNCTIONS_H__ -D__TEXTURE_INDIRECT_FUNCTIONS_H__"


@functools.cache
def doctor():
    return json.loads(subprocess.check_output([BINARY, "doctor", "--json", "-"]))


def has_gpu():
    return bool(doctor().get("devices"))


def has_solver():
    return any(entry["path"] for entry in doctor()["toolchain"] if entry["name"] in ("cvc5", "z3"))


def toolkit_major():
    return int(doctor()["toolchain"][0]["version"].split(".")[0])


def tool(name):
    known = {entry["name"]: entry["path"] for entry in doctor()["toolchain"]}
    beside_nvcc = Path(known["nvcc"]).resolve().parent
    places = os.pathsep.join([str(beside_nvcc), os.environ["PATH"], str(ROOT / ".toolkit/nvidia/cu13/bin")])
    return known.get(name) or shutil.which(name, path=places)


def cases(kind):
    with open(CASES / kind / "expected.tsv") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def words(cell, separator=None):
    return [] if cell == "-" else cell.split(separator)


def kernel(name, body, parameters="const int* in, int* out, int n"):
    """A kernel that runs `body` for each index i below n."""
    return f"__global__ void {name}({parameters}) {{\n  {INDEX}\n  if (i >= n) return;\n  {body}\n}}\n"


def pair(first, second, parameters="const int* in, int* out, int n", prelude=""):
    return prelude + "\n" + kernel("a", first, parameters) + kernel("b", second, parameters)


def npy(code, values):
    """A .npy file of values of the type that this letter stands for in the struct module."""
    kind = "f" if code in "efd" else "u" if code.isupper() else "i"
    header = f"{{'descr': '<{kind}{struct.calcsize(code)}', 'fortran_order': False, 'shape': ({len(values)},)}}\n"
    return b"\x93NUMPY\x01\x00" + struct.pack(
        f"<H{len(header)}s{len(values)}{code}", len(header), header.encode(), *values
    )


def npy_values(path, code):
    content = path.read_bytes()
    return [value for (value,) in struct.iter_unpack(f"<{code}", content[content.index(b"\n", 10) + 1 :])]


def launch_of(comparison):
    return {choice["subject"]: choice["value"] for choice in comparison["launch"]}


def wait_until(condition, explain=str):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return found


Process = namedtuple("Process", "id parent seconds words")


def processes():
    """Those that are alive, with the processor time that each has used."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            status = (folder / "stat").read_text().rpartition(")")[2].split()
            if words := (folder / "cmdline").read_text(errors="replace").split("\0")[:-1]:
                yield Process(int(folder.name), int(status[1]), int(status[11]) / os.sysconf("SC_CLK_TCK"), words)


def is_alive(number):
    return any(process.id == number for process in processes())


def descendants(ancestor):
    everything = list(processes())
    found = [process for process in everything if process.parent == ancestor]
    for known in found:
        found += [process for process in everything if process.parent == known.id]
    return found


class Ptxlab:
    def __init__(self, folder, cache):
        self.binary = BINARY
        self.started = []
        self.folder = folder
        self.environment = {**os.environ, "PTXLAB_CACHE_DIR": str(cache), "NVCC_APPEND_FLAGS": USUAL_HEADERS}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def start(self, *arguments):
        """As a shell starts a job: in a group of its own, and heeding Ctrl-C."""
        self.started.append(
            subprocess.Popen(
                ["env", "--default-signal", self.binary, *map(str, arguments)],
                cwd=self.folder,
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
        )
        return self.started[-1]

    def run(self, *arguments, status=0, **environment):
        # With few headers first, and with the usual ones if nvcc objects.
        for headers in (FEW_HEADERS, USUAL_HEADERS):
            done = subprocess.run(
                [self.binary, *map(str, arguments)],
                cwd=self.folder,
                env={**self.environment, "NVCC_APPEND_FLAGS": headers, **environment},
                capture_output=True,
                text=True,
                timeout=300,
                check=False,
            )
            if done.returncode != 2 or "error" not in done.stderr:
                break
        assert status is None or done.returncode == status, done.stdout[-2000:] + done.stderr
        return done

    def json(self, command, *arguments, status=0):
        return json.loads(self.run(command, "--json", "-", *arguments, status=status).stdout)

    def error(self, *arguments, **environment):
        done = self.run(*arguments, status=2, **environment)
        assert done.stdout == ""
        return done.stderr

    def compare(self, source, *arguments):
        """The first comparison of the kernels in this source."""
        return self.json("compare", self.write("k.cu", source), *arguments)["comparisons"][0]

    def nvcc(self, *arguments):
        subprocess.run([tool("nvcc"), *map(str, arguments)], cwd=self.folder, env=self.environment, check=True)


def gathered(sources):
    """One file in which each source has a namespace, c0, c1 and so on, and keeps its line numbers. Most of the time
    for a small kernel goes to starting nvcc and nvdisasm, which then start once."""
    include = re.compile(r"(?m)^#include.*")
    heads = dict.fromkeys(line for source in sources for line in include.findall(source))
    bodies = [include.sub("", source).replace('extern "C" ', "") for source in sources]
    bodies = [f"namespace c{n} {{\n#line 1\n{body}\n}}" for n, body in enumerate(bodies)]
    return "\n".join([*heads, *bodies, ""])


def comparer(tool, pairs, *common):
    """From a source with kernels a and b, and its options, by name: a function that gives the comparison for a name.
    The pairs with the same options are compared in one run."""
    tool.write("pairs.cu", gathered([source for source, _ in pairs.values()]))

    @functools.cache
    def compare(options):
        chosen = {name: f"--pair=c{n}::a:c{n}::b" for n, name in enumerate(pairs) if pairs[name][1] == options}
        report = tool.json("compare", "pairs.cu", *chosen.values(), *common, *options)
        return dict(zip(chosen, report["comparisons"], strict=True))

    return lambda name: compare(pairs[name][1])[name]


def prove_alone(tool, sources, *launch):
    """What the prover over the reals says of each source's kernels a and b, with no tests before it."""
    tool.write("alone.cu", gathered(sources))
    command = [Path(BINARY).with_name("prove_alone"), "alone.cu", len(sources), *launch]
    return subprocess.check_output(
        list(map(str, command)), cwd=tool.folder, env=tool.environment, text=True
    ).splitlines()


def case_pairs(kind):
    return {
        case["name"]: ((CASES / kind / f"{case['name']}.cu").read_text(), tuple(words(case["options"])))
        for case in cases(kind)
    }

"""Small changes to small kernels, and a check of the verdict on each. As a program, on a GPU, it checks them all:

python3 tests/cli/mutants.py [COUNT]
"""

import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path

from harness import INDEX, Ptxlab

EACH = "if (i < n) {{ {} }}"
STRIDE = "for (; i < n; i += blockDim.x * gridDim.x) {{ {} }}"
BLOCK = "__shared__ T s[128]; int t = threadIdx.x; T x = i < n ? IN(i) : (T)0; {}"
WARP = "T x = i < n ? IN(i) : (T)0; {} if (i < n) out[i] = x;"
TRIGGER = 77

# The element type, and the body.
KERNELS = [
    ("int", EACH.format("out[i] = IN(i) / 4 + 3;")),
    ("int", EACH.format("int x = IN(i); out[i] = x % 8 - (x >> 2);")),
    ("int", EACH.format("out[i] = min(max(IN(i), -100), 100) * 2;")),
    ("int", EACH.format("int x = IN(i); out[i] = x > 0 ? 1 : x < 0 ? -1 : 0;")),
    ("int", EACH.format("int x = IN(i), y = in[n - 1 - i]; out[i] = (x & y) + ((x ^ y) >> 1);")),
    ("int", EACH.format("out[i] = (i > 0 ? in[i - 1] : 0) + IN(i) * 2 + (i + 1 < n ? in[i + 1] : 0);")),
    ("int", EACH.format("int x = IN(i); if (x > 5) atomicAdd(out + (x & 7), 2);")),
    ("int", EACH.format("atomicMax(out + (i & 3), IN(i) + 1);")),
    ("unsigned", EACH.format("unsigned x = IN(i); x ^= x >> 16; x *= 2146121005; out[i] = x ^ (x >> 15);")),
    ("unsigned", EACH.format("unsigned x = IN(i); out[i] = (x << 5) | (x >> 27);")),
    ("unsigned", EACH.format("unsigned x = IN(i); out[i] = __popc(x & (x - 1)) + __clz(x | 1);")),
    ("unsigned", EACH.format("unsigned x = IN(i); out[i] = x / 10 + (x + 7) / 8 * 8;")),
    ("unsigned", EACH.format("unsigned x = IN(i), c = 0; for (int k = 0; k < 8; ++k) c += (x >> k) & 1; out[i] = c;")),
    ("unsigned", EACH.format("unsigned t[4] = {3, 1, 4, 2}; t[i & 3] += IN(i); out[i] = t[(in[i] >> 2) & 3];")),
    ("unsigned char", EACH.format("int x = IN(i) + 40; out[i] = x > 255 ? 255 : x;")),
    ("short", EACH.format("out[i] = (IN(i) * 3 + 1) >> 2;")),
    ("long long", EACH.format("long long x = IN(i); out[i] = (x >> 33) + (x & 255) - (x < 0);")),
    ("float", EACH.format("out[i] = IN(i) * 2.5f + 1.0f;")),
    ("float", EACH.format("float x = IN(i); out[i] = x > 0.0f ? x : x * 0.25f;")),
    ("float", EACH.format("float x = IN(i), y = in[n - 1 - i]; out[i] = x * x - y * y;")),
    ("float", EACH.format("out[i] = fminf(fmaxf(IN(i), 0.0f), 6.0f) / 2.0f;")),
    ("float", EACH.format("out[i] = 1.0f / (1.0f + __expf(-IN(i)));")),
    ("float", EACH.format("out[i] = floorf(IN(i) + 0.5f) + sqrtf(fabsf(in[i]));")),
    ("float", EACH.format("out[i] = (int)(IN(i) * 4.0f) + 1;")),
    ("double", EACH.format("double x = IN(i); out[i] = (x * 3.0 + 2.0) * x - 1.0;")),
    ("half", EACH.format("out[i] = __hmax(IN(i) * (half)2.0f, (half)0.0f) + (half)1.0f;")),
    ("int", STRIDE.format("out[i] = IN(i) / 2 + 1;")),
    ("float", STRIDE.format("out[i] = IN(i) * 2.0f + out[i];")),
    (
        "unsigned",
        BLOCK.format(
            "s[t] = x; __syncthreads(); for (int d = 64; d > 0; d /= 2) { if (t < d) s[t] += s[t + d];"
            " __syncthreads(); } if (t == 0) out[blockIdx.x] = s[0];"
        ),
    ),
    (
        "int",
        BLOCK.format(
            "s[t] = x; __syncthreads(); for (int d = 1; d < 128; d *= 2) { int v = t >= d ? s[t - d] : 0;"
            " __syncthreads(); s[t] += v; __syncthreads(); } if (i < n) out[i] = s[t];"
        ),
    ),
    ("float", BLOCK.format("s[t] = x * 2.0f; __syncthreads(); if (i < n) out[i] = s[127 - t] + s[t ^ 1];")),
    ("int", WARP.format("for (int d = 16; d > 0; d /= 2) x = max(x, __shfl_xor_sync(~0u, x, d));")),
    ("float", WARP.format("x = x + __shfl_down_sync(~0u, x, 1) * 0.5f;")),
    ("int", WARP.format("x = __popc(__ballot_sync(~0u, x > 3)) + (x & 1);")),
]

SWAPS = [
    (" + ", " - "),
    (" - ", " + "),
    (" * ", " + "),
    (" < ", " <= "),
    (" > ", " >= "),
    (" >= ", " > "),
    (" >> ", " << "),
    (" & ", " | "),
    (" | ", " ^ "),
    (" ^ ", " | "),
    ("min", "max"),
    ("max", "min"),
    ("__syncthreads();", ""),
]
# These look harmless, and some are.
REWRITES = [
    (r" / 4\b", " >> 2"),
    (r" % 8\b", " & 7"),
    (r"(IN\(i\)) \* 2(\.0f)?(?![.\d])", r"(\1 + \1)"),
    (r" / 2\.0f", " * 0.5f"),
    (r"x > (\d+)\b(?!\.)", r"!(x <= \1)"),
    (r"x > 0\.0f", "!(x <= 0.0f)"),
    (r"(\d\.\d+)f", r"\1"),
    (r"IN\(i\)", "__ldcs(in + i)"),
    (r"IN\(i\)", "((volatile T*)in)[i]"),
    (r"IN\(i\)", "in[(size_t)(unsigned)i]"),
    (r"IN\(i\)", "__ldg(in + min(i, n - 1))"),
    (r"\bi < n\b", "(unsigned)i < (unsigned)n"),
    (r"\bi < n\b", "i < n && n != 555"),
    (r"IN\(i\)", "(n < 0 ? (T)1 : in[i])"),
    (r"IN\(i\)", f"(in[i] == (T){TRIGGER} && i % 64 == 37 ? (T)3 : in[i])"),
    (r"IN\(i\)", f"(in[i] == (T){TRIGGER} && i == 700 ? (T)-90 : in[i])"),
]


@dataclass(frozen=True)
class Mutant:
    kind: str
    original: str
    changed: str

    def source(self):
        head = "#include <cuda_fp16.h>\n" if self.kind == "half" else ""
        kernels = [
            f"__global__ void {name}(const T* in, T* out, int n) {{\n{INDEX}\n{body}\n}}\n"
            for name, body in [("a", self.original), ("b", self.changed)]
        ]
        return f"{head}using T = {self.kind};\n#define IN(i) in[i]\n" + "".join(kernels)


def changes_of(body):
    for pattern, new in [*((re.escape(old), new) for old, new in SWAPS), *REWRITES]:
        for found in re.finditer(pattern, body):
            yield body[: found.start()] + found.expand(new) + body[found.end() :]
    for found in re.finditer(r"(?<![\w.~])\d+(?![\w.])", body):
        yield body[: found.start()] + str(int(found[0]) + 1) + body[found.end() :]


def mutants(count=None, seed=1):
    every = [Mutant(kind, body, changed) for kind, body in KERNELS for changed in changes_of(body)]
    every = [mutant for mutant in every if mutant.kind != "half" or "volatile" not in mutant.changed]
    return random.Random(seed).sample(every, count or len(every))


def results_of(ptxlab, device, *options):
    command = ["compare", "k.cu", "--only", "results", "--block", 128, "--arch", "sm_90", "--device", device, *options]
    return ptxlab.json(*command)["comparisons"][0]["results"]


def check(ptxlab, mutant, device):
    """The interpreter's verdict, and what on `device` contradicts it, if anything."""
    ptxlab.write("k.cu", mutant.source())
    results = results_of(ptxlab, "cpu", "--proof-time", 5, "--reproducer", "show.cu")
    verdict = results["verdict"]
    if verdict in ("proved", "bounded"):
        for options in (["--seed", 2], ["--size", 1024, "--arg", f"in=[n]:{TRIGGER}"]):
            again = results_of(ptxlab, device, "--proof-time", 0, *options)
            if again["verdict"] in ("differ", "unsafe"):
                return verdict, again
    if verdict == "differ" and device != "cpu":
        ptxlab.nvcc("show.cu", "-o", "show")
        shown = subprocess.run([ptxlab.folder / "show"], capture_output=True, text=True, check=False)
        # A value is named only if it has the witness's very bits.
        wanted = [results["witness"][side]["value"] for side in ("baseline", "candidate")]
        lines = shown.stdout.splitlines()
        if shown.returncode != 1 or any(
            f"({value})" not in line and "nan" not in value for value, line in zip(wanted, lines, strict=True)
        ):
            return verdict, (results["witness"], shown.stdout + shown.stderr)
    return verdict, None


def main():
    def job(mutant):
        with tempfile.TemporaryDirectory() as folder:
            verdict, contradiction = check(Ptxlab(Path(folder), folder), mutant, 0)
        if contradiction:
            print(f"CONTRADICTED {verdict}: {mutant}\n  {contradiction}", flush=True)
        return verdict, bool(contradiction)

    chosen = mutants(int(sys.argv[1]) if sys.argv[1:] else None)
    outcomes = list(ThreadPoolExecutor(cpu_count()).map(job, chosen))
    wrong = sum(is_wrong for _, is_wrong in outcomes)
    verdicts = Counter(verdict for verdict, _ in outcomes)
    print(
        f"{len(chosen)} mutants of {len({mutant.original for mutant in chosen})} kernels: {dict(verdicts)};"
        f" {wrong} contradicted"
    )
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main())

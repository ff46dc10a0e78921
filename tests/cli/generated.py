"""Seeded pairs of kernels with structs, unions, mixed widths, module state, loops and barriers. Each verdict is held
against plain launches and a comparison of bytes. As a program, on a GPU:

python3 tests/cli/generated.py COUNT [--first N] [--device 0]
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import Ptxlab
from oracle import LAUNCHES, Gpu

SIZE = 100
WIDTHS = {"unsigned char": 1, "short": 2, "unsigned short": 2, "int": 4, "unsigned": 4, "float": 4, "long long": 8}
SWAP = "s[{}] = y; {} y += s[{}] * 3; __syncthreads();".format
# A statement, another way to write it, and a way that means something else. x has 64 bits, and y 32.
STEPS = [
    ("y = y * 8 + {c};", "y = {c} + (y << 3);", "y = {c} + (y << 4);"),
    ("y += y % 16;", "y += y & 15;", "y += (int)y % 16;"),
    ("y += (short)y;", "y += (int)(y << 16) >> 16;", "y += (unsigned short)y;"),
    ("x += (int)y;", "x += (y ^ 0x80000000ull) - 0x80000000ull;", "x += y;"),
    ("x += y * {c}ull;", "x += (y & 0xffff) * {c}ull + (y >> 16) * ({c}ull << 16);", "x += y * {c}u;"),
    ("y ^= x >> 32;", "y ^= x / 0x100000000ull;", "y ^= x >> 32 & 0x7fffffff;"),
    ("y = y < {c} ? {c} : y;", "y = y > {c} ? y : {c};", "y = (int)y < {c} ? {c} : y;"),
    ("y += 1;", "y = 0 - ~y;", "y += y != 0x5a5a{c};"),
    ("y = y << 5 | y >> 27;", "y = y * 32 + y / (1 << 27);", "y = y << 5 | (int)y >> 27;"),
    (
        "for (int r = 0; r < rounds; ++r) y += r ^ {c};",
        "for (int r = 0; r < rounds; ++r) y -= ~(r ^ {c}) + 1;",
        "for (int r = 0; r < rounds && r < 24; ++r) y += r ^ {c};",
    ),
    (
        "for (int r = 0; r < 4; ++r) y += y >> r;",
        "y *= 2; y += y / 2; y += y / 4; y += y / 8;",
        "for (int r = 0; r < 3; ++r) y += y >> r;",
    ),
    (
        SWAP("t", "__syncthreads();", "63 - t"),
        SWAP("t ^ 63", "__syncthreads();", "t"),
        SWAP("t", "__syncthreads();", "t ^ 31"),
    ),
    (
        SWAP("t", "__syncthreads();", "t ^ 32"),
        SWAP("t ^ 32", "__syncthreads();", "t"),
        SWAP("t", "/* race */ __threadfence();", "t ^ 32"),
    ),
    (
        "if (i == 0) y += STATE++;",
        "if (i < 1) y += (STATE += 1) - 1;",
        "if (i == 0) y += STATE, STATE += 1 + (STATE > {c});",
    ),
    (
        "if (i == 1) { static unsigned calls; y += calls; calls += 3; }",
        "if (i == 1) { static unsigned calls; calls += 3; y += calls - 3; }",
        "if (i == 1) { static unsigned calls; y += calls; calls += 2; }",
    ),
]


@dataclass
class Pair:
    number: int
    sources: list
    size: int  # of an element
    offsets: dict

    @property
    def races(self):
        return any("/* race */" in source for source in self.sources)


def element(rng):
    """The members' declarations, those to use with their types, their offsets, the padding, and the size."""
    declared, members, offsets, padding, end, alignment = [], {}, {}, [], 0, 1
    for number in range(rng.randint(2, 4)):
        kind, name = rng.choice(list(WIDTHS)), f"m{number}"
        width = WIDTHS[kind]
        start = -(-end // width) * width
        padding += range(end, start)
        if width > 2 and rng.random() < 0.3:
            declared.append(f"union {{ short low{number}; {kind} {name}; }};")
            offsets[f"low{number}"] = start
        else:
            declared.append(f"{kind} {name};")
        members[name], offsets[name], end, alignment = kind, start, start + width, max(alignment, width)
    size = -(-end // alignment) * alignment
    return " ".join(declared), members, offsets, padding + list(range(end, size)), size


def store(name, kind, value):
    if kind == "float":
        tag = f"out[i].{name} = __int_as_float({value} | 0x7fc00000);"
        return (
            tag,
            tag.replace(f"{value} | 0x7fc00000", f"~(~{value} & ~0x7fc00000)"),
            tag.replace("0x7fc00000", "0x7fc00001"),
        )
    top = f"1ull << {8 * WIDTHS[kind] - 1}"
    return f"out[i].{name} = {value};", f"out[i].{name} = ~{value} ^ ~0ull;", f"out[i].{name} = {value} ^ {top};"


def generate(number):
    rng = random.Random(number)
    declared, members, offsets, padding, size = element(rng)
    reads = [f"__float_as_int(in[i].{name})" if kind == "float" else f"in[i].{name}" for name, kind in members.items()]
    steps = [
        [form.replace("{c}", str(c)) for form in step] for step in rng.sample(STEPS, 3) for c in [rng.randint(10, 99)]
    ]
    stores = [
        store(name, kind, rng.choice(["x", "(x + y)", "(x + y)"]) if kind == "long long" else "y")
        for name, kind in members.items()
    ]
    stores.append(("", "", f"((char*)(out + i))[{rng.choice(padding)}] = 1;" if padding else ""))
    choices = [rng.randint(0, 1) for _ in steps + stores]
    if rng.random() < 0.5:
        choices[rng.randrange(len(choices))] = 2
    # It makes sure that the compiler cannot make the same code of both.
    heads = ["i < n", "i < n && n > 0 || n < -7"]
    sources = []
    for side in 0, 1:
        forms = [forms[choice * side] for forms, choice in zip(steps + stores, choices, strict=True)]
        sources.append(
            f"struct T{number} {{ {declared} }};\n__device__ unsigned state{number} = 7;\n"
            f'extern "C" __global__ void k{number}(const T{number}* in, T{number}* out, int n, int rounds) {{\n'
            "  __shared__ unsigned s[64];\n  int t = threadIdx.x, i = blockIdx.x * 64 + t;\n"
            f"  unsigned long long x = 0;\n  unsigned y = t;\n"
            f"  if ({heads[side]}) x = {reads[-1]}, y += {' ^ '.join(reads[:-1])};\n  "
            + "\n  ".join(forms[: len(steps)]).replace("STATE", f"state{number}")
            + "\n  if (i >= n) return;\n  "
            + "\n  ".join(forms[len(steps) :])
            + "\n}\n"
        )
    return Pair(number, sources, size, offsets)


def witness_run(pair, witness):
    """The input, the scalars and the state, as the witness gives them."""
    scalars = {value["name"]: int(value["value"]) for value in witness["scalars"]}
    data, state = bytearray(pair.size * (scalars["n"] + 64)), None
    for value in witness["inputs"]:
        bits = bytes.fromhex(value["bits"][2:])[::-1]
        if value["name"].startswith("state"):
            state = bits
            continue
        index, member, more, item = re.fullmatch(
            r"in\[(\d+)](?:\.(\w+))?(?:\+(\d+))?(?:\[(\d+)])?", value["name"]
        ).groups()
        start = int(index) * pair.size + pair.offsets.get(member, 0) + int(more or 0) + int(item or 0) * len(bits)
        data[start : start + len(bits)] = bits
    return bytes(data), scalars["n"], scalars["rounds"], state


def random_runs(pair, sizes, rounds):
    rng = random.Random(pair.number)
    for n in sizes:
        for count in rounds:
            yield rng.randbytes(pair.size * n), n, count, None
            yield bytes(rng.choice(b"\0\0\1\xff\x80") for _ in range(pair.size * n)), n, count, None


def contradiction(pair, results, oracle):
    verdict = results["verdict"]
    if verdict in ("unknown", "unsafe") or pair.races:
        return None if verdict == "unknown" or (verdict == "unsafe") == pair.races or verdict == "differ" else "a race"
    sizes, rounds = [SIZE, 1, 64, 200], [16, 0, 3, 50]
    if verdict == "bounded":
        named = re.search(r"rounds = (\d+)", results["reason"])
        sizes = [SIZE] if "launch at" in results["reason"] else sizes
        rounds = [int(named[1])] if named else [0, 2] if "loop" in results["reason"] else rounds
    runs = list(random_runs(pair, sizes, rounds))
    if verdict == "differ" and results["witness"]["more_inputs"] == 0:
        in_a_row = re.search(r"after (\d+) launches", results.get("reason", ""))
        runs = [(*witness_run(pair, results["witness"]), int(in_a_row[1]) if in_a_row else LAUNCHES)]
    differs = any(oracle.differs(pair.number, pair.size, *run) for run in runs)
    return None if differs == (verdict == "differ") else "the launches differ" if differs else "the launches agree"


def check(ptxlab, numbers, oracle_type, device="cpu"):
    """For each pair: its verdict, and what contradicts that."""
    pairs = [generate(number) for number in numbers]
    files = [
        ptxlab.write(f"{name}.cu", "".join(pair.sources[side] for pair in pairs)) for side, name in enumerate("ab")
    ]
    launch = ("--block", 64, "--grid", "ceil(n/64)", "--size", SIZE, "--arch", "sm_90", "--device", device)
    report = ptxlab.json("compare", *files, "--only", "results", "--proof-time", 3, *launch)
    found = {comparison["baseline"]: comparison["results"] for comparison in report["comparisons"]}
    oracle = oracle_type(ptxlab, files)
    return [(pair, found[f"k{pair.number}"], contradiction(pair, found[f"k{pair.number}"], oracle)) for pair in pairs]


def check_batch(numbers, device):
    with tempfile.TemporaryDirectory() as folder:
        outcomes = check(Ptxlab(Path(folder), folder), numbers, Gpu, device)
    for pair, results, wrong in outcomes:
        if wrong:
            print(f"pair {pair.number}: {results['verdict']} ({results.get('reason', '')}), but {wrong}", flush=True)
    return [(results["verdict"], bool(wrong)) for _, results, wrong in outcomes]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    numbers = range(arguments.first, arguments.first + arguments.count)
    batches = [numbers[start : start + 25] for start in range(0, len(numbers), 25)]
    outcomes = []
    with ProcessPoolExecutor() as pool:
        for batch in pool.map(check_batch, batches, [arguments.device] * len(batches)):
            outcomes += batch
            if len(outcomes) % 500 == 0:
                print(f"{len(outcomes)} pairs so far", flush=True)
    wrong = sum(is_wrong for _, is_wrong in outcomes)
    print(f"{len(outcomes)} pairs: {dict(Counter(verdict for verdict, _ in outcomes))}; {wrong} contradicted")
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main())

"""The interpreter holds an index as a line through a block's threads. Here lines wrap and cross in every way."""

import operator
import random

import pytest
from harness import npy_values

THREADS, BLOCKS, STEPS = 96, 5, 400
COUNT = THREADS * BLOCKS
ARITHMETIC = {"add.s": operator.add, "sub.s": operator.sub, "mul.lo.s": operator.mul, "or.b": operator.or_}
COMPARISONS = ["lt", "le", "eq", "ne", "ge"]


def signed(value, bits):
    return value - (value >> (bits - 1) << bits)


def random_program(generator):
    """Its lines of PTX, and for each register the width, the name and every thread's value."""
    lines, registers = [], []

    def add(bits, text, values):
        name = f"%v{len(registers)}"
        lines.append(f".reg .b{bits} {name}; {text.format(name)};")
        registers.append((bits, name, [value % (1 << bits) for value in values]))

    add(32, "mov.u32 {}, %tid.x", [index % THREADS for index in range(COUNT)])
    add(32, "mov.u32 {}, %ctaid.x", [index // THREADS for index in range(COUNT)])
    add(32, f"mad.lo.u32 {{}}, %v1, {THREADS}, %v0", range(COUNT))
    while len(registers) < STEPS:
        bits, a, first = generator.choice(registers[: generator.choice([3, 30, STEPS])])
        edge = generator.choice([0, 0, 1 << (bits - 1), 1 << 15, 1 << 31]) + generator.choice([-COUNT, -3, 3, COUNT])
        constant = generator.randrange(edge - 3, edge + 3) % (1 << bits)
        _, b, second = generator.choice([each for each in registers if each[0] == bits])
        if generator.random() < 0.6:
            b, second = hex(constant), [constant] * COUNT
        sign, kind = generator.choice("su"), generator.randrange(5)
        x, y = ([signed(value, bits) if sign == "s" else value for value in values] for values in (first, second))
        if kind < 2:
            name, function = generator.choice(list(ARITHMETIC.items()))
            add(bits, f"{name}{bits} {{}}, {a}, {b}", map(function, x, y))
        elif kind == 2:
            count = generator.randrange(bits + 2)
            add(bits, f"shl.b{bits} {{}}, {a}, {count}", [value << count for value in x])
        elif kind == 3:
            width = generator.choice([16, 32, 64])
            add(width, f"cvt.{sign}{width}.{sign}{bits} {{}}, {a}", x)
        else:
            test = generator.choice(COMPARISONS)
            chosen = [p if getattr(operator, test)(p, q) else 7 for p, q in zip(x, y, strict=True)]
            add(bits, f"setp.{test}.{sign}{bits} %p, {a}, {b}; selp.b{bits} {{}}, {a}, 7, %p", chosen)
    return lines, registers


@pytest.mark.parametrize("seed", range(3))
def test_random_index_arithmetic_gives_what_python_does(ptxlab, seed):
    lines, registers = random_program(random.Random(seed))
    stores = [
        f"cvt.u64.u{bits} %wide, {name}; st.global.b64 [%out+{8 * COUNT * number}], %wide;"
        for number, (bits, name, _) in enumerate(registers)
    ]
    head = """.version 8.3\n.target sm_90\n.address_size 64\n.entry k(.param .u64 out) {
    .reg .pred %p; .reg .b64 %out, %wide;"""
    text = "\n".join([head, *lines, "ld.param.u64 %out, [out]; mad.wide.u32 %out, %v2, 8, %out;", *stores, "ret; }\n"])
    launch = (f"--block={THREADS}", f"--grid={BLOCKS}", f"--arg=0=u64[{COUNT * STEPS}]", "--save=arg0=out.npy")
    for checks in ([], ["--no-checks"]):
        ptxlab.run("run", ptxlab.write("k.ptx", text), "--device=cpu", *launch, *checks)
        out = npy_values(ptxlab.folder / "out.npy", "Q")
        for number, (_, _, values) in enumerate(registers):
            assert out[COUNT * number : COUNT * (number + 1)] == values, lines[number]


@pytest.mark.parametrize(("index", "kind"), [("i + 1", "out-of-bounds"), ("i - 1", "out-of-bounds"), ("i", None)])
def test_a_whole_blocks_access_is_still_held_to_its_buffer(ptxlab, index, kind):
    source = f"""__global__ void k(const int* in, int* out) {{
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      out[i] = in[{index}];
    }}"""
    launch = ("--block=64", "--grid=8", "--arg=in=i32[512]", "--arg=out=i32[512]", "--device=cpu", "--no-checks")
    assert ptxlab.json("run", ptxlab.write("k.cu", source), *launch)["run"].get("hazard", {}).get("kind") == kind

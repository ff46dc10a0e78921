"""Runs every instruction form on edge and random values. As a program, on a GPU, it makes a recording:

python3 tests/cli/recording.py tests/data/recorded_sm_90.json.xz
"""

import functools
import hashlib
import json
import lzma
import random
import struct
import sys
import tempfile
from pathlib import Path

import hopper
import wmma
from forms import FAMILIES, bits_of
from harness import DATA, Ptxlab, doctor, npy, npy_values

LANES = 1024
PLANES = 10
FRACTIONS = {"f16": (16, 10), "bf16": (16, 7), "f32": (32, 23), "f64": (64, 52)}


def encode(kind, value):
    if kind == "bf16":
        return encode("f32", value) >> 16
    return int.from_bytes(struct.pack({"f16": "<e", "f32": "<f", "f64": "<d"}[kind], value), "little")


def edges_of(kind):
    if kind not in FRACTIONS:
        top = 1 << (bits_of(kind) - 1)
        return [value % (2 * top) for small in [0, 1, 2, 7, 127, 128, 255, top - 1, top] for value in (small, -small)]
    bits, fraction = FRACTIONS[kind]
    normal, one, infinity = 1 << fraction, encode(kind, 1), (1 << (bits - 1)) - (1 << fraction)
    sizes = [0, 1, normal - 1, normal, one - 1, one, one + 1, encode(kind, 0.5), encode(kind, 2.5), infinity - 1]
    # Just below the least normal value of the next narrower type.
    sizes.append({"f64": 0x380FFFFFE0000000, "f32": 0x387FE000}.get(kind, normal + 1))
    return [
        size | sign
        for size in [*sizes, infinity, infinity + 1, infinity + normal // 2]
        for sign in (0, 1 << (bits - 1))
    ]


def random_value(kind, generator):
    bits = bits_of(kind)
    value = generator.getrandbits(bits)
    style = generator.getrandbits(2)
    if kind not in FRACTIONS:
        return value >> generator.getrandbits(6) % bits if style == 0 else value
    # Exponents that are close, or that a conversion can hold, and fractions that end early and so make ties.
    fraction = FRACTIONS[kind][1]
    exponent = (
        (encode(kind, 1) >> fraction)
        + generator.getrandbits(7) % [4, 28, 28, 70 if bits > 16 else 9][style]
        - [2, 14, 14, 4][style]
    )
    digits = value % (1 << fraction) & -(1 << generator.getrandbits(6) % fraction)
    return value if style == 1 else (value & 1 << (bits - 1)) | exponent << fraction | digits


def value_for(kind, plane, lane, generator):
    """The first lanes hold every pair of edge values."""
    if kind.endswith("x2"):
        half = kind.removesuffix("x2")
        return value_for(half, plane, lane, generator) | value_for(half, plane + 1, lane + 400, generator) << 16
    if kind == "count":
        return generator.getrandbits(32) if lane % 16 == 0 else generator.getrandbits(8) % (70 if lane % 2 else 33)
    if kind == "pred":
        return generator.getrandbits(1)
    if kind.startswith(("whole_", "near_")):
        whole = generator.getrandbits(4) - 8
        return encode(kind.split("_")[1], whole if kind.startswith("whole") else whole * generator.random())
    edges = edges_of(kind)
    if lane >= len(edges) ** 2:
        return random_value(kind, generator)
    return edges[[lane, lane // len(edges)][plane] % len(edges) if plane < 2 else generator.getrandbits(8) % len(edges)]


def kernel_for(forms, kinds, lanes):
    lines = [
        ".version 8.3\n.target sm_90\n.address_size 64\n.entry forms(.param .u64 inputs, .param .u64 outputs) {",
        ".reg .b32 %t<4>, %cell, %quad; .reg .b64 %w<4>, %source, %result; .reg .pred %spare;",
        ".shared .align 16 .b8 cells[2048];",
        "mov.u32 %t0, %tid.x; mov.u32 %t1, %ctaid.x; mov.u32 %cell, cells; mad.lo.u32 %cell, %t0, 16, %cell;",
        "and.b32 %t2, %t0, 28; shl.b32 %quad, 15, %t2; mad.lo.u32 %t0, %t1, 128, %t0;",
        "ld.param.u64 %source, [inputs]; mad.wide.u32 %source, %t0, 8, %source;",
        "ld.param.u64 %result, [outputs]; mad.wide.u32 %result, %t0, 8, %result;",
    ]
    for form in forms:
        names = [f"%s{plane}" for plane in range(len(form.sources))]
        lines.append("{")
        for name, kind in zip([*names, "%d"], [*form.sources, form.result], strict=True):
            lines.append(f".reg .{'pred' if kind == 'pred' else f'b{bits_of(kind)}'} {name};")
        for plane, kind in enumerate(form.sources):
            place = f"[%source+{8 * lanes * (kinds.index(kind) * PLANES + plane)}]"
            truth = f"ld.global.b32 %t0, {place}; setp.ne.u32 %s{plane}, %t0, 0;"
            lines.append(truth if kind == "pred" else f"ld.global.b{bits_of(kind)} %s{plane}, {place};")
        lines.append(form.text.format(*names, d="%d"))
        widen = "selp.b64 %w0, 1, 0, %d;" if form.result == "pred" else f"cvt.u64.u{bits_of(form.result)} %w0, %d;"
        lines.append(f"{widen} st.global.b64 [%result], %w0; add.u64 %result, %result, {8 * lanes}; }}")
    return "\n".join([*lines, "ret;\n}\n"])


def run_family(ptxlab, family, device, lanes=LANES, seed=1):
    """By form: its results, the lanes that the interpreter does not vouch for, and its sources."""
    forms = FAMILIES[family]
    kinds = sorted({kind for form in forms for kind in form.sources})
    planes = {}
    for kind in kinds:
        for plane in range(PLANES):
            generator = random.Random(f"{seed} {kind} {plane}")
            is_used = any(form.sources[plane : plane + 1] == (kind,) for form in forms)
            planes[kind, plane] = [value_for(kind, plane, lane, generator) if is_used else 0 for lane in range(lanes)]
    inputs = ptxlab.write("inputs.npy", npy("Q", [value for values in planes.values() for value in values]))
    launch = [
        "--block",
        128,
        "--grid",
        lanes // 128,
        "--arg",
        f"0=@{inputs}",
        "--arg",
        f"1=u64[{len(forms) * lanes}]:0",
    ]
    source = ptxlab.write("forms.ptx", kernel_for(forms, kinds, lanes))
    run = ptxlab.json("run", source, "--device", device, "--timeout", 100, "--full", "--save", "arg1=out.npy", *launch)[
        "run"
    ]
    assert not run["all_inexact"], run["inexact"]
    values = npy_values(ptxlab.folder / "out.npy", "Q")
    inexact = [set() for _ in forms]
    for index in run["buffers"][1].get("inexact", []):
        inexact[index // lanes].add(index % lanes)
    return {
        form: (
            values[index * lanes : (index + 1) * lanes],
            inexact[index],
            [planes[kind, plane] for plane, kind in enumerate(form.sources)],
        )
        for index, form in enumerate(forms)
    }


def with_one_nan(kind, value):
    """And whether it holds one."""
    if kind.endswith("x2"):
        (low, first), (high, second) = (with_one_nan(kind[:-2], half) for half in (value & 0xFFFF, value >> 16))
        return low | high << 16, first or second
    bits, fraction = FRACTIONS.get(kind, (0, 0))
    is_nan = bits > 0 and value % (1 << (bits - 1)) > (1 << (bits - 1)) - (1 << fraction)
    return ((1 << (bits - 1)) - 1 if is_nan else value), is_nan


def summary(form, values):
    """What a recording keeps: a digest of an exact form's results, and all those of any other."""
    if not form.is_exact:
        return list(values)
    alike = [with_one_nan(form.result, value)[0] for value in values]
    return hashlib.sha256(struct.pack(f"<{len(alike)}Q", *alike)).hexdigest()[:16]


def faults(form, ours, theirs):
    """Where the interpreter vouches for a result that is not the GPU's, or doubts one that it should know."""
    values, inexact, sources = ours
    found = []
    for lane, (value, wanted) in enumerate(zip(values, theirs, strict=True)):
        alike, is_nan = with_one_nan(form.result, value)
        is_open_nan = is_nan and alike == with_one_nan(form.result, wanted)[0]
        if (form.is_exact and not is_open_nan) if lane in inexact else value != wanted:
            found.append(
                f"{form.name} of {', '.join(hex(plane[lane]) for plane in sources)}: {value:#x}, not {wanted:#x}"
            )
    return found


@functools.cache
def recorded():
    return json.loads(lzma.decompress((DATA / "recorded_sm_90.json.xz").read_bytes()))["forms"]


def digests(results):
    return {form: hashlib.sha256(repr(list(values)).encode()).hexdigest()[:16] for form, values in results.items()}


def main():
    with tempfile.TemporaryDirectory() as folder:
        ptxlab = Ptxlab(Path(folder), folder)
        results = {form: result for family in FAMILIES for form, result in run_family(ptxlab, family, 0).items()}
        tiles = digests(wmma.results_by_form(ptxlab, 0))
        for family in hopper.FAMILIES:
            tiles |= digests(hopper.run_family(ptxlab, family, 0))
    tools = {tool["name"]: tool.get("version") for tool in doctor()["toolchain"]}
    recording = {"format": 1, "device": doctor()["devices"][0], "ptxas": tools["ptxas"]}
    recording["forms"] = {form.name: summary(form, result[0]) for form, result in results.items()}
    recording["forms"] |= tiles
    Path(sys.argv[1]).write_bytes(lzma.compress(json.dumps(recording).encode()))


if __name__ == "__main__":
    main()

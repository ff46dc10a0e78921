"""The instruction forms whose results are held against a GPU's."""

from dataclasses import dataclass
from itertools import product


@dataclass(frozen=True)
class Form:
    """`text` sets {d} from {0}, {1} and so on. The types choose the registers and the values they are given."""

    name: str
    result: str
    sources: tuple
    text: str
    is_exact: bool = True


def plain(name, result, *sources, is_exact=True):
    operands = ", ".join(f"{{{index}}}" for index in range(len(sources)))
    return Form(name, result, sources, f"{name} {{d}}, {operands};", is_exact)


def spelt(*parts):
    """Every spelling with one choice from each part; `|` parts the choices, and one may be empty."""
    return [".".join(filter(None, choice)) for choice in product(*(part.split("|") for part in parts))]


def uniform(count, *parts, is_exact=True):
    return [plain(name, *[name.split(".")[-1]] * (count + 1), is_exact=is_exact) for name in spelt(*parts)]


INTEGERS = "u16|s16|u32|s32|u64|s64"
ROUNDINGS = "rn|rz|rm|rp"
HALVES = "f16|f16x2"
BFLOATS = "bf16|bf16x2"
FLOAT_TESTS = "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan"


def integer_forms():
    yield from uniform(2, "add|sub|min|max|mul.lo|mul.hi", INTEGERS)
    yield from uniform(2, "div|rem", INTEGERS, is_exact=False)
    yield from uniform(3, "mad.lo|mad.hi|sad", INTEGERS)
    yield from uniform(1, "neg|abs", "s16|s32|s64")
    yield from uniform(2, "add.sat|sub.sat|min.relu|max.relu", "s32")
    yield from uniform(2, "add|min|max", "s16x2|u16x2")
    yield from uniform(2, "mul24", "lo|hi", "u32|s32")
    yield from uniform(3, "mad24", "lo|hi", "u32|s32")
    yield from uniform(3, "mad.hi.sat|mad24.hi.sat", "s32")
    yield from uniform(3, "dp4a|dp2a.lo|dp2a.hi", "u32|s32", "u32|s32")
    for narrow, wide in [("u16", "u32"), ("s16", "s32"), ("u32", "u64"), ("s32", "s64")]:
        yield plain(f"mul.wide.{narrow}", wide, narrow, narrow)
        yield plain(f"mad.wide.{narrow}", wide, narrow, narrow, wide)
    for kind, first, second in product(["u32", "u64"], ["add", "sub"], ["addc", "subc", "madc.lo", "madc.hi"]):
        addend = ", {4}" if "mad" in second else ""
        chain = f"{first}.cc.{kind} {{d}}, {{0}}, {{1}}; {second}.cc.{kind} {{d}}, {{2}}, {{3}}{addend};"
        yield Form(f"{first}.cc {second}.{kind}", kind, (kind,) * 5, chain)
        yield Form(f"{first}.cc {second}.cc addc.{kind}", kind, (kind,) * 5, f"{chain} addc.{kind} {{d}}, 0, 0;")
    for name in spelt("mad", "lo|hi", "cc", "u32|s32"):
        yield Form(f"{name} addc", "u32", ("u32",) * 3, f"{name} {{d}}, {{0}}, {{1}}, {{2}}; addc.u32 {{d}}, 0, 0;")


def bit_forms():
    yield from uniform(2, "and|or|xor", "b16|b32|b64|pred")
    yield from uniform(1, "not|cnot", "b16|b32|b64")
    yield from uniform(1, "brev", "b32|b64")
    for name in spelt("shl", "b16|b32|b64") + spelt("shr", INTEGERS) + spelt("szext", "clamp|wrap", "u32|s32"):
        yield plain(name, name[-3:], name[-3:], "count")
    for name in spelt("popc|clz", "b32|b64") + spelt("bfind", "|shiftamt", "u32|s32|u64|s64"):
        yield plain(name, "u32", name[-3:])
    for kind in ["u32", "s32", "u64", "s64"]:
        yield plain(f"bfe.{kind}", kind, kind, "count", "count", is_exact="32" in kind)
    for kind in ["b32", "b64"]:
        yield plain(f"bfi.{kind}", kind, kind, kind, "count", "count", is_exact="32" in kind)
    for mode in ["clamp", "wrap"]:
        yield plain(f"bmsk.{mode}.b32", "b32", "count", "count")
        yield from (plain(f"shf.{way}.{mode}.b32", "b32", "b32", "b32", "count") for way in "lr")
    yield from (plain(name, *["b32"] * 4) for name in spelt("prmt.b32", "|f4e|b4e|rc8|ecl|ecr|rc16"))
    for table in [0x1A, 0x96, 0xE8]:
        yield Form(f"lop3 {table:#x}", "b32", ("b32",) * 3, f"lop3.b32 {{d}}, {{0}}, {{1}}, {{2}}, {table};")


def float_forms():
    for count, opcodes in [(2, "add|sub|mul"), (3, "fma")]:
        yield from uniform(count, opcodes, ROUNDINGS, "|ftz", "|sat", "f32")
        yield from uniform(count, opcodes, ROUNDINGS, "f64")
        yield from uniform(count, opcodes, "rn", "|ftz", "|sat", HALVES)
        yield from uniform(count, opcodes, "rn", BFLOATS)
    yield from uniform(2, "add|sub|mul", "f32|f64|f16|bf16x2")
    yield from uniform(3, "mad.rn", "f32|f64")
    yield from uniform(3, "fma.rn.relu", f"{HALVES}|{BFLOATS}")
    for count, opcodes in [(2, "div"), (1, "rcp|sqrt")]:
        yield from uniform(count, opcodes, ROUNDINGS, "f32|ftz.f32|f64")
    yield from uniform(1, "neg|abs", f"f32|ftz.f32|f64|{HALVES}|ftz.f16|{BFLOATS}")
    yield from uniform(2, "min|max", "|ftz", "|NaN", "|xorsign.abs", f"f32|{HALVES}")
    yield from uniform(2, "min|max", f"f64|{BFLOATS}|NaN.bf16")
    yield from uniform(2, "copysign", "f32|f64")
    yield from uniform(1, "ex2|lg2|sin|cos|rcp|sqrt|rsqrt", "approx", "|ftz", "f32", is_exact=False)
    yield from uniform(1, "tanh.approx", f"f32|{HALVES}|{BFLOATS}", is_exact=False)
    yield from uniform(1, "ex2.approx", f"{HALVES}|ftz.bf16|ftz.bf16x2", is_exact=False)
    yield from uniform(1, "rcp.approx.ftz|rsqrt.approx|rsqrt.approx.ftz", "f64", is_exact=False)
    yield from uniform(2, "div", "approx|full", "|ftz", "f32", is_exact=False)


def comparison_forms():
    tests = spelt("eq|ne|lt|le|gt|ge", INTEGERS) + spelt("lo|ls|hi|hs", "u32")
    for test in tests + spelt(FLOAT_TESTS, "f32|ftz.f32|f64|f16|bf16"):
        kind = test.split(".")[-1]
        yield plain(f"setp.{test}", "pred", kind, kind)
    for logic in ["and", "or", "xor"]:
        text = f"setp.lt.{logic}.s32 %spare|{{d}}, {{0}}, {{1}}, !{{2}};"
        yield Form(f"setp.lt.{logic} second", "pred", ("s32", "s32", "pred"), text)
    yield Form("setp.f16x2 second", "pred", ("f16x2", "f16x2"), "setp.lt.f16x2 %spare|{d}, {0}, {1};")
    pairs = "u32.s32|f32.s32|u32.f32|f32.f64|f16.f16|u32.f16|f16x2.f16x2|u32.f16x2|bf16x2.bf16x2|u32.bf16x2"
    for name in spelt("set", "eq|lt|ge", pairs):
        result, source = name.split(".")[-2:]
        yield plain(name, result, source, source)
    for name in spelt("testp", "finite|infinite|number|notanumber|normal|subnormal", "f32|f64"):
        yield plain(name, "pred", name[-3:])
    yield from (plain(f"selp.{kind}", kind, kind, kind, "pred") for kind in ["b16", "b32", "b64"])
    for name in ["slct.b32.s32", "slct.b32.f32", "slct.ftz.b32.f32"]:
        yield plain(name, "b32", "b32", "b32", name[-3:])


def conversion_forms():
    integers = "u8|s8|" + INTEGERS
    floats = "f16|bf16|f32|f64"
    whole = "rni|rzi|rmi|rpi"
    names = spelt("cvt", integers, integers)
    names += spelt("cvt.sat", "u8|s8|u16|s16", "u32|s32|s64") + spelt("cvt.sat", "u32|s32", "u64|s64")
    names += spelt("cvt.sat", "u32.s32|s32.u32|u64.s64|s64.u64|u64.s32")
    names += spelt("cvt", whole, "u32|s32|u64|s64", floats) + spelt("cvt.rzi", "u8|s8|u16|s16", "f16|f32|f64")
    names += spelt("cvt", whole, "ftz", "s32|u64", "f32") + spelt("cvt.rzi", "u16|s16", "bf16")
    names += spelt("cvt", ROUNDINGS, floats, "u32|s32|u64|s64") + spelt("cvt.rn", floats, "u16|s16")
    names += spelt("cvt", whole, "f16.f16|bf16.bf16|f32.f32|ftz.f32.f32|f64.f64")
    names += spelt(
        "cvt",
        ROUNDINGS,
        "f16.f32|bf16.f32|f16.f64|bf16.f64|f32.f64|ftz.f32.f64|ftz.f16.f32|ftz.bf16.f32|f16.bf16|bf16.f16",
    )
    names += spelt("cvt", "f32.f16|f32.bf16|f64.f16|f64.bf16|f64.f32|ftz.f64.f32|ftz.f32.f32|ftz.f32.bf16")
    names += spelt("cvt", "sat.f32.f32|ftz.sat.f32.f32|sat.f64.f64|sat.f32.f16|rn.sat.f16.f32|rn.sat.f32.s32")
    names += spelt("cvt", "rn|rz", "relu|satfinite", "f16|bf16", "f32")
    yield from (plain(name, *name.split(".")[-2:]) for name in names)
    for name in spelt("cvt", "rn|rz", "|relu|satfinite", "f16x2|bf16x2", "f32"):
        yield plain(name, name.split(".")[-2], "f32", "f32")
    for name in spelt("cvt", "rna|rna.satfinite|rn|rz|rn.relu", "tf32.f32"):
        yield plain(name, "f32", "f32", is_exact=False)
    for narrow, relu in product(["e4m3x2", "e5m2x2"], ["", ".relu"]):
        yield plain(f"cvt.rn.satfinite{relu}.{narrow}.f32", "b16", "f32", "f32")
        yield plain(f"cvt.rn.satfinite{relu}.{narrow}.f16x2", "b16", "f16x2")
        yield plain(f"cvt.rn{relu}.f16x2.{narrow}", "b32", "b16")


def warp_forms():
    for mode, control in product(["up", "down", "bfly", "idx"], ["31", "0", "0x181f", "0x1000", "{2}"]):
        name = f"shfl.sync.{mode}.b32"
        sources = ("b32", "count", "b32")
        yield Form(f"{name} {control}", "b32", sources, f"{name} {{d}}, {{0}}, {{1}}, {control}, -1;")
        yield Form(f"{name} {control} flag", "pred", sources, f"{name} %t0|{{d}}, {{0}}, {{1}}, {control}, -1;")
    for name, result in [("all.pred", "pred"), ("any.pred", "pred"), ("uni.pred", "pred"), ("ballot.b32", "b32")]:
        yield Form(f"vote.{name}", result, ("pred",), f"vote.sync.{name} {{d}}, {{0}}, %quad;")
    for name in spelt("match", "any|all", "sync", "b32|b64") + spelt("redux.sync", "and|or|xor", "b32"):
        yield Form(name, "b32", (name[-3:],), f"{name} {{d}}, {{0}}, %quad;")
    for name in spelt("redux.sync", "add|min|max", "u32|s32"):
        yield Form(name, "b32", (name[-3:],), f"{name} {{d}}, {{0}}, -1;")
    for mask in ["-1", "%quad"]:
        yield Form(f"elect {mask}", "b32", (), f"elect.sync {{d}}|%spare, {mask};")
        yield Form(f"elect {mask} flag", "pred", (), f"elect.sync _|{{d}}, {mask};")
    for name in spelt("%lanemask_eq|%lanemask_lt|%lanemask_le|%lanemask_gt|%lanemask_ge|%laneid"):
        yield Form(name, "b32", (), f"mov.u32 {{d}}, {name};")


def selected(name, *selectors):
    """A video instruction, with a selector or a sign for each operand."""
    operands = [
        f"{'-' * selector.startswith('-')}{{{place}}}{selector.lstrip('-')}"
        for place, selector in zip(["d", 0, 1, 2], selectors, strict=False)
    ]
    sources = ("s32", "count" if name.startswith("vsh") else "s32", "s32")[: len(selectors) - 1]
    return Form(f"{name} {','.join(selectors)}", "b32", sources, f"{name} {', '.join(operands)};")


def video_forms():
    types = "u32.u32.u32|s32.s32.s32|s32.u32.s32|u32.s32.u32"
    tests = "u32.u32.lt|s32.s32.le|u32.s32.gt|s32.u32.ge|s32.s32.eq|u32.u32.ne"
    shifts = spelt("vshl|vshr", "u32.u32.u32|s32.s32.u32", "clamp|wrap")
    for name in spelt("vadd|vsub|vabsdiff|vmin|vmax", types) + shifts + spelt("vset", tests):
        yield selected(name, "", "", "")
        yield selected(f"{name}.add", "", ".b1", ".h1", "")
        yield selected(name, ".b2", ".h0", ".b3", "")
    for name in spelt("vmad", types):
        yield selected(f"{name}.po", "", "", "", "")
        yield from (selected(name, "", *each) for each in [("-.h1", ".b0", ""), ("", "", "-")])
    for count, selectors in [(2, (".h1", ".h21", ".h03")), (4, (".b310", ".b0514", ".b7726"))]:
        opcodes = "|".join(f"{opcode}{count}" for opcode in ["vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"])
        for name in spelt(opcodes, types) + spelt(f"vset{count}", tests):
            yield selected(name if "vset" in name else f"{name}.sat", "", "", "", "")
            yield selected(f"{name}.add" if "s32" in name else name, *selectors, "")
    yield from (plain(name, "b32", "s32", "s32") for name in spelt("cvt.pack.sat", "u16|s16", "s32"))
    for name in spelt("cvt.pack.sat", "u2|s2|u4|s4|u8|s8", "s32.b32"):
        yield plain(name, "b32", "s32", "s32", "b32")


def vector_register_forms():
    swap = "mov.b32 %v.x, {0}; mov.b32 %v.g, {1}; mov.v2.b32 %v, {{%v.y, %v.r}}; mov.b64 {d}, %v;"
    yield Form("vector register swapped", "b64", ("b32",) * 2, ".reg .v2 .b32 %v;" + swap)
    fill = ".reg .v4 .b32 %v, %u; mov.v4.b32 %v, {{{0}, {1}, {2}, {3}}}; st.shared.v4.b32 [%cell], %v;"
    for part in "xyzwrgba":
        text = f"{fill} ld.shared.v4.b32 %u, [%cell]; mov.v4.b32 %v, %u; mov.b32 {{d}}, %v.{part};"
        yield Form(f"vector register .{part}", "b32", ("b32",) * 4, text)


def atomic_forms():
    operations = spelt("add", "u32|u64|f32|f64|noftz.f16|noftz.f16x2|noftz.bf16|noftz.bf16x2") + spelt("inc|dec", "u32")
    operations += spelt("min|max", "u32|s32|u64|s64") + spelt("and|or|xor|exch|cas", "b32|b64")
    for operation, (space, place) in product(operations, [("global", "[%result]"), ("shared", "[%cell]")]):
        kind = operation.split(".")[-1]
        whole = f"{space}.b{bits_of(kind)}"
        swap = ", {2}" if "cas" in operation else ""
        update = f"atom.{space}.{operation} {{d}}, {place}, {{1}}{swap};"
        text = f"st.{whole} {place}, {{0}}; {update} ld.{whole} {{d}}, {place};"
        yield Form(f"atom.{space}.{operation}", kind, (kind,) * 3, text)


def matrix_forms():
    def group(first, count):
        return "{{" + ", ".join(f"{{{first + index}}}" for index in range(count)) + "}}"

    def results(wanted, count, spare):
        return "{{" + ", ".join("{d}" if index == wanted else f"{spare}{index}" for index in range(count)) + "}}"

    shapes = [
        ("m16n8k16.row.col.f32.f16.f16.f32", "near_f16x2", 4, 2, "near_f32", 4),
        ("m16n8k16.row.col.f32.f16.f16.f32", "whole_f16x2", 4, 2, "whole_f32", 4),
        ("m16n8k16.row.col.f32.bf16.bf16.f32", "whole_bf16x2", 4, 2, "whole_f32", 4),
        ("m16n8k16.row.col.f32.bf16.bf16.f32", "bf16x2", 4, 2, "f32", 4),
        ("m16n8k16.row.col.f16.f16.f16.f16", "whole_f16x2", 4, 2, "whole_f16x2", 2),
        ("m16n8k8.row.col.f32.f16.f16.f32", "whole_f16x2", 2, 1, "whole_f32", 4),
        ("m16n8k8.row.col.f32.tf32.tf32.f32", "whole_f32", 4, 2, "whole_f32", 4),
        ("m8n8k4.row.col.f64.f64.f64.f64", "near_f64", 1, 1, "near_f64", 2),
        ("m16n8k8.row.col.f64.f64.f64.f64", "near_f64", 4, 2, "near_f64", 4),
        ("m8n8k16.row.col.s32.s8.u8.s32", "b32", 1, 1, "s32", 2),
        ("m16n8k16.row.col.s32.u8.u8.s32", "b32", 2, 1, "s32", 4),
        ("m16n8k32.row.col.s32.s8.s8.s32", "b32", 4, 2, "s32", 4),
        ("m16n8k16.row.col.satfinite.s32.s8.s8.s32", "b32", 2, 1, "s32", 4),
    ]
    for shape, factor, a_count, b_count, addend, count in shapes:
        for wanted in range(count):
            targets = results(wanted, count, "%w" if "f64" in shape else "%t")
            groups = f"{group(0, a_count)}, {group(a_count, b_count)}, {group(a_count + b_count, count)}"
            sources = (factor,) * (a_count + b_count) + (addend,) * count
            is_exact = "f64" in shape or "s32" in shape
            text = f"mma.sync.aligned.{shape} {targets}, {groups};"
            yield Form(f"mma.{shape} {factor} {wanted}", addend.split("_")[-1], sources, text, is_exact)
    for count, order in product([1, 2, 4], ["", ".trans"]):
        name = f"sync.aligned.m8n8.x{count}{order}.shared.b16"
        fill = f"bar.warp.sync -1; st.shared.v4.b32 [%cell], {group(0, 4)}; bar.warp.sync -1;"
        load = f"ldmatrix.{name} {results(count - 1, count, '%t')}, [%cell]; bar.warp.sync -1;"
        store = f"stmatrix.{name} [%cell], {group(4, count)}; bar.warp.sync -1; ld.shared.b32 {{d}}, [%cell+4];"
        yield Form(f"ldmatrix.{name}", "b32", ("b32",) * 4, fill + load)
        yield Form(f"stmatrix.{name}", "b32", ("b32",) * 8, fill + store)


def bits_of(kind):
    """Of the register that holds it."""
    kind = kind.split("_")[-1]
    return 1 if kind == "pred" else 32 if kind.endswith("x2") or kind == "count" else max(int(kind.lstrip("bfsu")), 16)


FAMILIES = {
    family.__name__.removesuffix("_forms"): list(family())
    for family in [
        integer_forms,
        bit_forms,
        float_forms,
        comparison_forms,
        conversion_forms,
        warp_forms,
        video_forms,
        vector_register_forms,
        atomic_forms,
        matrix_forms,
    ]
}

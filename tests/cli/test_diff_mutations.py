"""Verdicts on real SASS that has been changed bit by bit."""

import random
import re

from elf import Code

BODY = "float4 v = in[threadIdx.x]; float d = v.x - v.y; out[threadIdx.x] = d * v.z * 3.0f + v.w;"
RANDOM_FLIPS = 30


def find(listing, opcode):
    return next(index for index, text in enumerate(listing) if text.startswith(opcode))


def swap(code, listing, names, only=None):
    """Exchanges registers wherever the text names them."""
    for index, text in enumerate(listing):
        named = {int(number) for number in re.findall(r"\bR(\d+)", text)}
        has_third = text.count("R") - text.count("UR") - text.count("SR") > 3
        for first in (16, 24, 32, *([64] if has_third or text.startswith("FFMA") else [])):
            number = code.field(index, first, 8)
            is_register = number in named and not (first == 16 and text.startswith("STG"))
            if is_register and number in names and only in (None, index) and (number or holds_r0(text, first)):
                code.set(index, first, 8, names[number])


def holds_r0(text, first):
    operands = text.split(None, 1)[1].split(", ")
    return any(re.search(r"\bR0\b", operand) for operand in operands[(first - 16) // 8 :][:1])


def rename_stack_pointer(code, listing):
    swap(code, listing, {1: 13})


def rename_one_use(code, listing):
    index = find(listing, "FMUL")
    code.set(index, 24, 8, 13)


def swap_subtraction(code, listing):
    index = find(listing, "FADD")
    first, second = code.field(index, 24, 8), code.field(index, 32, 8)
    code.set(index, 24, 8, second)
    code.set(index, 32, 8, first)


def split_quad(code, listing):
    loaded = code.field(find(listing, "LDG"), 16, 8)
    swap(code, listing, {loaded + 1: loaded + 2, loaded + 2: loaded + 1})


MUTATIONS = {
    "untouched": (lambda code, listing: None, "identical"),
    "stall": (lambda code, listing: code.flip(find(listing, "FMUL"), 105), "rescheduled"),
    "renaming": (rename_stack_pointer, "renamed"),
    "one_use": (rename_one_use, "different"),
    "subtraction": (swap_subtraction, "different"),
    "quad": (split_quad, "different"),
    "immediate": (lambda code, listing: code.flip(find(listing, "FFMA"), 54), "different"),
    "cache": (lambda code, listing: code.flip(find(listing, "LDG"), 84), "different"),
}


def test_mutations(ptxlab):
    names = [*MUTATIONS, *(f"flip{number}" for number in range(RANDOM_FLIPS))]
    source = "".join(
        f'extern "C" __global__ void {name}(const float4* in, float* out) {{ {BODY} }}\n' for name in names
    )
    ptxlab.nvcc("-cubin", "-arch=sm_90", ptxlab.write("k.cu", source))
    listing = [line["text"] for line in ptxlab.json("show", "k.cubin", "-k", "stall")["kernels"][0]["listings"]["sass"]]
    image = bytearray((ptxlab.folder / "k.cubin").read_bytes())
    for name, (mutate, _) in MUTATIONS.items():
        mutate(Code(image, name), listing)
    chance = random.Random(1)
    arithmetic = [find(listing, opcode) for opcode in ("FADD", "FMUL", "FFMA", "IMAD")]
    for name in names[len(MUTATIONS) :]:
        Code(image, name).flip(
            chance.choice(arithmetic), chance.choice([*range(17, 20), *range(25, 28), *range(33, 36)])
        )

    report = ptxlab.json("diff", "k.cubin", ptxlab.write("mutated.cubin", bytes(image)), "--all", status=1)
    verdicts = {comparison["candidate"]: comparison["code"]["verdict"] for comparison in report["comparisons"]}
    assert verdicts == {name: MUTATIONS[name][1] if name in MUTATIONS else "different" for name in names}


def test_a_kernel_that_nvdisasm_rejects_is_different_and_says_so(ptxlab):
    ptxlab.nvcc("-cubin", "-arch=sm_90", ptxlab.write("k.cu", 'extern "C" __global__ void k(int* p) { *p = 1; }'))
    image = bytearray((ptxlab.folder / "k.cubin").read_bytes())
    Code(image, "k").set(1, 0, 12, 0xFFF)
    code = ptxlab.json("diff", "k.cubin", ptxlab.write("bad.cubin", bytes(image)), status=1)["comparisons"][0]["code"]
    assert code["verdict"] == "different" and code["changes"][0].startswith("not decoded")

"""Kernels with each form of `wgmma` and of a tensor copy, to run on two devices."""

import random
import struct
from itertools import product

from harness import npy, npy_values

WORDS = 4096
# The bytes for 0, 1, 2 and 3.
FP8 = {"e4m3": [0, 0x38, 0x40, 0x44], "e5m2": [0, 0x3C, 0x40, 0x42]}
# Each block runs one form, on its own part of `out`.
KERNEL = """#include <cuda_fp16.h>
__global__ void forms(const unsigned* in, unsigned* out, unsigned* maps) {{
  __shared__ __align__(1024) unsigned words[4096];
  __shared__ __align__(128) unsigned map[32];
  __shared__ unsigned long long barrier;
  unsigned tile = __cvta_generic_to_shared(words), t = threadIdx.x;
  unsigned draft = __cvta_generic_to_shared(map), full = __cvta_generic_to_shared(&barrier);
  out += 4096 * blockIdx.x, maps += 32 * blockIdx.x;
  for (int i = t; i < 4096; i += 128) words[i] = in[i];
  if (t < 32) map[t] = 0;
  if (t == 0) asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(full) : "memory");
  asm volatile("fence.proxy.async;");
  __syncthreads();
  switch (blockIdx.x) {{ {} }}
}}"""


def small_numbers(kind):
    """Words of whole numbers, whose sums no rounding changes."""
    values = random.Random(1).choices(range(-3, 4), k=4 * WORDS)
    if kind == "bf16":
        packed = b"".join(struct.pack("<f", value)[2:] for value in values)
    elif kind == "fp8":
        packed = bytes(FP8["e4m3"][abs(value)] | (value < 0) << 7 for value in values)
    else:
        packed = struct.pack(f"<{len(values)}{ {'f16': 'e', 'tf32': 'f', 's8': 'b'}[kind] }", *values)
    return struct.unpack_from(f"<{WORDS}I", packed)


def wgmma(types, swizzle, a_layout, b_layout, negates=False, adds=True):
    sums, factor = types.split(".")[:2]
    count = 12 if sums == "f16" else 24
    depth = {"tf32": 8, "s8": 32, "u8": 32, "e4m3": 32, "e5m2": 32}.get(factor, 16)
    descriptor = swizzle << 62 | 64 << 32 | 128 << 16 if swizzle else 16 << 32 | 8 << 16
    operands = ["{" + ", ".join(f"%{index}" for index in range(count)) + "}"]
    operands.append(
        "{" + ", ".join(f"%{count + 2 + index}" for index in range(4)) + "}" if a_layout is None else f"%{count}"
    )
    operands += [f"%{count + 1}", int(adds)]
    if sums != "s32":
        operands += [1, -1 if negates else 1]
    if depth == 16:
        operands += [layout for layout in (a_layout, b_layout) if layout is not None]
    results = ", ".join(f'"+r"(d[{index}])' for index in range(count))
    # A swizzled tile is entered part of the way along its lines, as the later steps of a loop over K enter it.
    along = 2 if swizzle in (1, 2) and not a_layout else 0
    first = {"f32": "__float_as_uint(i + t)", "f16": "0x3c004000", "s32": "i - t"}[sums]
    return f"""unsigned d[{count}];
    for (int i = 0; i < {count}; ++i) d[i] = {first};
    unsigned long long start = tile % (1 << 18) / 16 | {descriptor}ull;
    asm volatile("wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n48k{depth}.{types} {", ".join(map(str, operands))};"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : {results}
      : "l"(start + {along}), "l"(start + 256),
        "r"(in[t]), "r"(in[t + 128]), "r"(in[t + 256]), "r"(in[t + 384]) : "memory");
    for (int i = 0; i < {count}; ++i) out[{count} * t + i] = d[i];"""


def tensor_copy(loads, element, lengths, box, corner, swizzle):
    size = {0: 1, 6: 2, 7: 4, 9: 8}[element]
    strides = [256, 256 * 12, 256 * 12 * 2, 256 * 12 * 2][: len(box) - 1]
    fields = [("rank", len(box) - 1), ("elemtype", element), ("swizzle_mode", swizzle), ("fill_mode", 0)]
    fields += [("interleave_layout", 0)]
    for name, values in [("global_dim", lengths), ("box_dim", box), ("element_stride", [1] * len(box))]:
        fields += [(name, f"{axis}, {value}") for axis, value in enumerate(values)]
    fields += [("global_stride", f"{axis}, {value}") for axis, value in enumerate(strides)]
    widths = {"global_stride": 64, "global_address": 64}
    replaced = "".join(
        f"tensormap.replace.tile.{name}.shared::cta.b1024.b{widths.get(name, 32)} [%0], {value};"
        for name, value in [*fields, ("global_address", "%1")]
    )
    for length in box:
        size *= length
    place = f"[%2, {{{', '.join(map(str, corner))}}}]"
    copy = f"cp.async.bulk.tensor.{len(box)}d."
    if loads:
        copy = f"mbarrier.arrive.expect_tx.shared.b64 _, [%1], {size}; {copy}"
        copy += f"shared::cluster.global.mbarrier::complete_tx::bytes [%0], {place}, [%1];"
        copy += "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%1], 0; @!done bra again; }"
    else:
        copy += f"global.shared::cta.bulk_group {place}, [%0]; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
    return f"""if (t == 0) asm volatile("{replaced}" :: "r"(draft), "l"({"in" if loads else "out"}) : "memory");
    __syncthreads();
    if (t < 32) asm volatile(
      "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;"
      "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(maps), "r"(draft) : "memory");
    __syncthreads();
    if (t == 0) asm volatile("{copy}" :: "r"(tile + 128), "r"(full), "l"(maps) : "memory");
    __syncthreads();
    if (t > 1 && t < 32) out[4064 + t] = map[t];
    for (int i = t; i < {4064 if loads else 0}; i += 128) out[i] = words[i];"""


SHAPES = [
    (7, [100], [32], [80], 0),
    (0, [200, 12], [48, 5], [176, 9], 0),
    (6, [101, 12], [16, 9], [88, 2], 1),
    (7, [64, 12], [16, 10], [8, 4], 2),
    (6, [128, 12, 2], [64, 11, 2], [8, 0, 1], 3),
    (9, [32, 12, 2, 1, 1], [16, 3, 2, 1, 2], [4, 1, 0, 0, 0], 3),
]
LAYOUTS = [(0, 0), (1, 1), (None, 1)]
FAMILIES = {
    "f16": [
        *((wgmma, "f32.f16.f16", swizzle, *layouts) for swizzle, layouts in product(range(4), LAYOUTS)),
        (wgmma, "f16.f16.f16", 1, 0, 1, True),
        (wgmma, "f32.f16.f16", 2, None, 0, True, False),
    ],
    "bf16": [(wgmma, "f32.bf16.bf16", 1, 1, 0), (wgmma, "f32.bf16.bf16", 3, None, 0, True)],
    "tf32": [(wgmma, "f32.tf32.tf32", 1, 0, 0, True), (wgmma, "f32.tf32.tf32", 0, None, 0)],
    "fp8": [
        (wgmma, "f32.e4m3.e4m3", 1, 0, 0, True),
        (wgmma, "f32.e5m2.e4m3", 0, None, 0),
        (wgmma, "f16.e4m3.e5m2", 2, 0, 0),
    ],
    "s8": [
        (wgmma, "s32.s8.u8", 2, 0, 0),
        (wgmma, "s32.u8.s8", 0, None, 0),
        *((tensor_copy, loads, *shape) for loads in (True, False) for shape in SHAPES),
        (tensor_copy, True, 7, [64, 12], [32, 4], [-8, -2], 3),
    ],
}


def finished(tool, device, *arguments):
    run = tool.json("run", *arguments, "--device", device, "--arch=sm_90a", "--save=out=out.npy")["run"]
    assert run["outcome"] == "finished", run


def run_family(tool, family, device):
    forms = FAMILIES[family]
    cases = "".join(f"\n  case {index}: {{ {make(*rest)} break; }}" for index, (make, *rest) in enumerate(forms))
    tool.write("in.npy", npy("I", small_numbers(family)))
    buffers = ["in=@in.npy", f"out=u32[{WORDS * len(forms)}]:0", f"maps=u32[{32 * len(forms)}]:0"]
    source = tool.write("forms.cu", KERNEL.format(cases))
    finished(tool, device, source, "--block=128", f"--grid={len(forms)}", *(f"--arg={each}" for each in buffers))
    out = npy_values(tool.folder / "out.npy", "I")
    return {str(form[1:]): tuple(out[WORDS * index : WORDS * (index + 1)]) for index, form in enumerate(forms)}

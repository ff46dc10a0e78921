"""Prints the PTX of a Triton kernel that scales each row by its sum of squares. Needs a GPU."""

import torch
import triton
import triton.language as tl


@triton.jit
def rows(x, out, n, block: tl.constexpr):
    places = tl.program_id(0) * n + tl.arange(0, block)
    inside = tl.arange(0, block) < n
    values = tl.load(x + places, mask=inside, other=0.0)
    centred = values - tl.max(values, axis=0)
    tl.store(out + places, centred * tl.sum(centred * centred, axis=0), mask=inside)


data = torch.zeros(1000, device="cuda")
print(rows[(1,)](data, data, 1000, block=1024).asm["ptx"])

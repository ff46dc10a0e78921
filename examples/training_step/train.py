"""A few steps of training a small language model, with an RMS norm in Triton. It knows nothing of ptxlab."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import nn

WIDTH, WORDS, TOKENS = 256, 512, 512


@triton.jit
def rms_norm(
    x: tl.tensor, weight: tl.tensor, y: tl.tensor, columns: tl.tensor, epsilon: tl.tensor, BLOCK: tl.constexpr
) -> None:
    column = tl.arange(0, BLOCK)
    is_inside = column < columns
    start = tl.program_id(0) * columns
    row = tl.load(x + start + column, mask=is_inside, other=0.0)
    size = tl.sqrt(tl.sum(row * row) / columns + epsilon)
    tl.store(y + start + column, row / size * tl.load(weight + column, mask=is_inside), mask=is_inside)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(x, weight)
        y = torch.empty_like(x)
        rms_norm[(len(x),)](x, weight, y, WIDTH, 1e-6, BLOCK=WIDTH)
        return y

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        inputs = [saved.detach().requires_grad_() for saved in context.saved_tensors]
        with torch.enable_grad():
            return torch.autograd.grad(torch.rms_norm(inputs[0], [WIDTH], inputs[1], 1e-6), inputs, gradient)


torch.manual_seed(0)
torch.set_default_device("cuda")
embedding, head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
layers = nn.ModuleList(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(4))
weights = nn.ParameterList(torch.ones(WIDTH) for _ in layers)
optimiser = torch.optim.AdamW(nn.ModuleList([embedding, head, layers, weights]).parameters())
text = torch.randint(WORDS, (TOKENS + 1,))
for step in range(5):
    state = embedding(text[:-1])
    for layer, weight in zip(layers, weights, strict=True):
        state = state + layer(RmsNorm.apply(state, weight))
    loss = nn.functional.cross_entropy(head(state), text[1:])
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(f"step {step}: loss {loss.item():.3f}")

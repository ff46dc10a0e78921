"""Puts back what calls leave in PyTorch's objects, such as the running mean of a batch norm in training mode."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any

from . import _arrays


def _reached_from(value: Any, depth: int = 3) -> Iterator[Any]:
    for _, leaf in _arrays.leaves(value, ""):
        yield leaf
        if isinstance(leaf, functools.partial):
            held = [leaf.func, leaf.args, leaf.keywords]
        elif inspect.ismethod(leaf):
            held = [leaf.__self__]
        elif inspect.isfunction(leaf):
            variables = inspect.getclosurevars(leaf)
            held = [
                each
                for each in (*variables.nonlocals.values(), *variables.globals.values())
                if callable(each) or _arrays.is_of_torch(each)
            ]
        else:
            held = []
        if depth > 0:
            yield from _reached_from(held, depth - 1)


@contextlib.contextmanager
def kept_state(roots: tuple[Any, ...]) -> Iterator[None]:
    """Of the modules and tensors that these are, or refer to by name: the modules' buffers, and all gradients."""
    torch = sys.modules.get("torch")
    reached = list(_reached_from(roots)) if torch else []
    modules = [each for each in reached if torch and isinstance(each, torch.nn.Module)]
    buffers = [(buffer, buffer.clone()) for module in modules for buffer in module.buffers()]
    tensors = [*filter(_arrays.is_of_torch, reached), *(each for module in modules for each in module.parameters())]
    gradients = [(each, None if each.grad is None else each.grad.clone()) for each in tensors if each.is_leaf]
    try:
        yield
    finally:
        # After a kernel's fault they are lost anyway.
        with contextlib.suppress(RuntimeError):
            for buffer, content in buffers:
                buffer.detach().copy_(content)
            for tensor, gradient in gradients:
                tensor.grad = gradient

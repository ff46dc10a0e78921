"""Two callables, as ptxlab._core calls them."""

import functools
import gc
import inspect
import numbers
import sys
from collections.abc import Callable
from typing import Any

from . import _arrays
from ._arrays import Described
from ._core import Error

Function = Callable[..., Any]
Inputs = Callable[[int], Any] | tuple[Any, ...] | list[Any]


def name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


def names_of(baseline: Function, candidate: Function) -> tuple[str, str]:
    first, second = name_of(baseline), name_of(candidate)
    return ("baseline", "candidate") if first == second or "<lambda>" in (first, second) else (first, second)


def parameter_names(function: Function) -> list[str]:
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except (TypeError, ValueError):
        return []
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]


def arguments_at(inputs: Inputs, n: int) -> tuple[Any, ...]:
    made = inputs(n) if callable(inputs) else inputs
    return tuple(made) if isinstance(made, tuple | list) else (made,)


class Sides:
    def __init__(self, baseline: Function, candidate: Function, inputs: Inputs, reference: Function | None) -> None:
        self.functions = (baseline, candidate)
        self.names = names_of(baseline, candidate)
        self.reference = reference
        self.is_isolated = False
        self.takes_sizes = callable(inputs)
        self._inputs = inputs
        self.progress: Callable[[str, int | None], None] = lambda activity, side: None
        self.free_blocks = _arrays.free_blocks_of_torch
        self._parameters = parameter_names(baseline) or parameter_names(candidate)
        self._makers: list[Callable[[], Any]] = []
        self._cubins: dict[int, bytes] = {}

    def arguments_at(self, n: int) -> tuple[Any, ...]:
        """An array that NumPy will not let be written is copied, so that it can take other values."""
        return tuple(
            value
            if all(map(_arrays.is_writable, dict(_arrays.leaves(value, "")).values()))
            else _arrays.mapped(value, lambda each: each if _arrays.is_writable(each) else each.copy())
            for value in arguments_at(self._inputs, n)
        )

    def _leaves(self, arguments: tuple[Any, ...]) -> list[tuple[str, Any]]:
        names = self._parameters + [f"arg{index}" for index in range(len(self._parameters), len(arguments))]
        return [leaf for name, value in zip(names, arguments, strict=False) for leaf in _arrays.leaves(value, name)]

    def arrays_among(self, arguments: tuple[Any, ...]) -> list[Described]:
        return [_arrays.describe(name, value) for name, value in self._leaves(arguments) if _arrays.is_array(value)]

    def scalars_among(self, arguments: tuple[Any, ...]) -> str:
        plain = (numbers.Number, str, type(None))
        return ", ".join(
            f"{name} = {value!r}" for name, value in self._leaves(arguments)[:32] if isinstance(value, plain)
        )

    def arrays_returned(self, returned: Any) -> list[Described]:
        leaves = [(name, value) for name, value in _arrays.leaves(returned, "result") if value is not None]
        for name, value in leaves:
            if not (_arrays.is_array(value) or isinstance(value, int | float) or hasattr(value, "dtype")):
                raise Error(f"{name} is a {type(value).__name__}, but only arrays and numbers can be compared")
        self._makers = [maker for _, value in leaves if (maker := _arrays.maker_of(value))]
        return [_arrays.describe(name, value) for name, value in leaves]

    def call_precisely(self, arguments: tuple[Any, ...]) -> list[Described]:
        copies: dict[int, Any] = {}

        def widen(value: Any) -> Any:
            if id(value) not in copies:
                copies[id(value)] = _arrays.in_float64(value)
            return copies[id(value)]

        wide = _arrays.mapped(arguments, widen)
        with _arrays.all_torch_in_float64():
            returned = (self.reference or self.functions[0])(*wide)
        makers = self._makers
        arrays = self.arrays_among(wide) + self.arrays_returned(returned)
        self._makers = makers
        return arrays

    def spare_arrays(self) -> list[Described]:
        """An allocator hands out next what it was last given back."""
        return [_arrays.describe("spare", make()) for make in self._makers for _ in range(3)]

    def cubin_of(self, function: int) -> bytes:
        """Triton loads a kernel once, perhaps long before ptxlab looks on, but keeps its cubin."""
        compiler = sys.modules.get("triton.compiler")
        if compiler and function not in self._cubins:
            self._cubins[function] = b""
            for kernel in gc.get_referrers(compiler.CompiledKernel):
                if type(kernel) is compiler.CompiledKernel and getattr(kernel, "function", None):
                    self._cubins[kernel.function] = kernel.asm["cubin"]
        return self._cubins.get(function, b"")

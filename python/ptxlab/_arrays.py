"""What ptxlab needs of a framework's arrays beyond DLPack. It imports none: each is used only if it is loaded."""

import array
import contextlib
import copy
import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

# A name, what has the data, the name of a type that DLPack cannot carry from there, and the address and size of its
# storage.
Described = tuple[str, Any, str, tuple[int, int]]


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, type)


def leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """All that is no container, each with its path."""
    if isinstance(value, Mapping):
        for key in sorted(value, key=repr):
            yield from leaves(value[key], f"{name}[{key!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{name}[{index}]")
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from leaves(getattr(value, field.name), f"{name}.{field.name}")
    else:
        yield name, value


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """The same containers, with each array changed."""
    if is_array(value):
        return change(value)
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [mapped(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        twin = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(twin, field.name, mapped(getattr(value, field.name), change))
        return twin
    return value


def is_writable(value: Any) -> bool:
    return not is_array(value) or getattr(getattr(value, "flags", None), "writeable", True)


def is_of_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def describe(name: str, value: Any) -> Described:
    if isinstance(value, int | float) and not hasattr(value, "dtype"):
        return name, array.array("d" if isinstance(value, float) or abs(value) >> 63 else "q", [value]), "", (0, 0)
    if is_of_torch(value):
        storage = value.untyped_storage()
        return name, value.detach().resolve_conj().resolve_neg(), "", (storage.data_ptr(), storage.nbytes())
    # NumPy's scalars have no DLPack, and nor have the types that ml_dtypes adds to it.
    value = value if is_array(value) else value[...]
    if value.dtype.name.startswith(("bfloat", "float8")):
        return name, value.view(f"u{value.dtype.itemsize}"), value.dtype.name, (0, 0)
    return name, value, "", (0, 0)


def in_float64(value: Any) -> Any:
    """A copy, if it holds floats."""
    kind = str(value.dtype).removeprefix("torch.")
    wide = "complex128" if kind.startswith("complex") else "float64" if "float" in kind else ""
    if not wide:
        return value
    if is_of_torch(value):
        return value.detach().to(getattr(sys.modules["torch"], wide), copy=True).requires_grad_(value.requires_grad)
    return value.astype(wide)


def all_torch_in_float64() -> contextlib.AbstractContextManager[Any]:
    """Also widens the tensors that a function does not get as arguments, such as a module's weights."""
    torch = sys.modules.get("torch")
    if not torch:
        return contextlib.nullcontext()

    def widen(value: Any) -> Any:
        return value.double() if is_of_torch(value) and value.is_floating_point() else value

    def widen_type(value: Any) -> Any:
        # A cast to FP8 is meant to quantise, and stays.
        return torch.float64 if any(value is narrow for narrow in (torch.half, torch.bfloat16, torch.float)) else value

    def call(_mode: Any, function: Any, _types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name in ("half", "bfloat16", "float"):
            return arguments[0].double()
        # What asks about a tensor, or writes it, must have the tensor itself.
        if (
            name in ("__get__", "__set__", "__setitem__", "data_ptr", "stride")
            or name.startswith("__i")
            or (name.endswith("_") and not name.endswith("__"))
            or "out" in (keywords or {})
        ):
            return function(*arguments, **(keywords or {}))
        arguments, keywords = mapped(arguments, widen), mapped(keywords or {}, widen)
        if name != "view":
            arguments = [widen_type(value) for value in arguments]
            keywords = {key: widen_type(value) for key, value in keywords.items()}
        return widen(function(*arguments, **keywords))

    mode: contextlib.AbstractContextManager[Any] = type(
        "Float64", (torch.overrides.TorchFunctionMode,), {"__torch_function__": call}
    )()
    return mode


def maker_of(value: Any) -> Callable[[], Any] | None:
    """Allocates as much as this array holds, from the same allocator, and does not keep it alive."""
    library = sys.modules.get(type(value).__module__.partition(".")[0])
    if is_of_torch(value):
        torch, device, size = sys.modules["torch"], value.device, value.numel() * value.element_size()
        return lambda: torch.empty(size, dtype=torch.uint8, device=device)
    if library and library.__name__ in ("numpy", "cupy") and is_array(value):
        size = value.nbytes
        return lambda: library.empty(size, dtype="u1")
    return None


def free_blocks_of_torch() -> list[tuple[int, int]]:
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized() or torch.cuda.get_allocator_backend() != "native":
        return []
    return [
        (block["address"], block["size"])
        for segment in torch.cuda.memory_snapshot()
        # A CUDA graph goes on using the free blocks of its own pool.
        if tuple(segment.get("segment_pool_id", (0, 0))) == (0, 0)
        for block in segment["blocks"]
        if block["state"] == "inactive" and "address" in block
    ]

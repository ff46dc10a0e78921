from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from . import _core, _kernels
from ._kernels import Source, is_source
from ._options import program, words_for
from ._report import Report
from ._sides import Function, Inputs, Sides, arguments_at
from ._state import kept_state

_OPTIONS_FOR_CALLABLES = {
    "only",
    "seed",
    "ulp",
    "rtol",
    "atol",
    "error_factor",
    "threshold",
    "max_time",
    "time_identical",
}


def _sizes_for(inputs: Inputs, sizes: Sequence[int] | int | None) -> list[int]:
    if not callable(inputs):
        if sizes is not None:
            raise _core.Error("sizes= needs inputs= to be a function of the size")
        return [1]
    wanted = [] if sizes is None else list(sizes) if isinstance(sizes, Iterable) else [sizes]
    if not wanted or min(wanted) < 1:
        raise _core.Error("give the sizes at which to call inputs, as in sizes=[4096]")
    return list(dict.fromkeys(map(int, wanted)))


def _compare_kernels_on(command: _kernels.Command, inputs: Inputs, sizes: list[int], options: dict[str, Any]) -> Report:
    """The report is of the first size, unless they turn out to differ at another, or on the user's own values."""
    first = command.run(options, command.argument_words(arguments_at(inputs, sizes[0]), keeps_values=False))
    is_identical = all(each["results"]["verdict"] == "identical" for each in first.to_dict()["comparisons"])
    around = (
        [n + step for n in sizes for step in (-1, 1) if n + step > 0]
        if callable(inputs) and "grid" not in options
        else []
    )
    trials = [(n, True) for n in sizes] + [(n, False) for n in sizes[1:] + around]
    for n, keeps_values in [] if is_identical or first.has_any("math", "accuracy") else trials:
        try:
            arguments = arguments_at(inputs, n)
        except Exception:
            if n in sizes:
                raise
            continue
        words = command.argument_words(arguments, keeps_values)
        report = command.run({**options, "only": "results", "proof_time": 0}, words)
        if report.has_any("math", "accuracy") or (report.has_any("results") and not first.has_any("results")):
            return report
    return first


def compare(
    baseline: Function | Source,
    candidate: Function | Source | None = None,
    *,
    inputs: Inputs | None = None,
    sizes: Sequence[int] | int | None = None,
    assume: str | Sequence[str] = (),
    reference: Function | None = None,
    isolate: bool = False,
    timeout: float | None = None,
    flags: Sequence[str] = (),
    **options: Any,
) -> Report:
    """Same code? Same results? Which is faster?

    The sides are two callables, or kernels: paths, source text or compiled Triton kernels.

    inputs: the arguments, or a function that makes them for a size.
    sizes: at which to compare. Sizes around them are tested too.
    assume: conditions such as "x >= 0" or "n % 8 == 0", outside which nothing is tried.
    reference: gives precise results for float64 arguments, where the baseline cannot.
    isolate: run the callables in a child process, so that a fault or a hang is a verdict.
    timeout: in seconds, for one isolated call (60) or one launch of a kernel (10).
    flags: for nvcc.
    options: any other of `ptxlab compare`, such as `rtol=1e-5` or `block=(16, 16)`.
    """
    sides = [baseline] if candidate is None else [baseline, candidate]
    if all(map(is_source, sides)):
        if reference or isolate:
            raise _core.Error("reference= and isolate= are for callables; kernels always run apart, and get shadows")
        options.update(assume=assume, timeout=timeout)
        with _kernels.command("compare", cast(list[Source], sides), flags) as command:
            if inputs is None:
                return command.run({**options, "size": sizes})
            return _compare_kernels_on(command, inputs, _sizes_for(inputs, sizes), options)
    if not callable(baseline) or not callable(candidate) or any(map(is_source, sides)):
        raise TypeError("compare takes two callables, or else paths, source text or compiled Triton kernels")
    if inputs is None:
        raise _core.Error("callables need inputs=: their arguments, or a function that makes them for a size")
    if unfit := sorted(options.keys() - _OPTIONS_FOR_CALLABLES) + ["flags"] * bool(flags):
        raise _core.Error(
            f"{unfit[0]}= cannot apply to callables, which take {', '.join(sorted(_OPTIONS_FOR_CALLABLES))}"
        )
    if timeout is not None and not isolate:
        raise _core.Error("timeout= needs isolate=True, since a call in this process cannot be stopped")
    words = words_for({**options, "assume": assume})
    functions = (baseline, candidate, inputs, reference)
    if isolate:
        from . import _isolation

        return _isolation.compare(functions, _sizes_for(inputs, sizes), words, timeout or 60)
    with kept_state(functions):
        return Report(_core.compare_callables(Sides(*functions), _sizes_for(inputs, sizes), words, program()))


def run(
    source: Source, *, inputs: tuple[Any, ...] | list[Any] | None = None, flags: Sequence[str] = (), **options: Any
) -> Report:
    """One launch, or a whole program. With no GPU it runs on the interpreter, which also finds races.

    `inputs` are the kernel's arguments, in order. The arrays among them get what the kernel wrote.
    """
    with _kernels.command("run", [source], flags) as command:
        return command.run(options) if inputs is None else command.run_on(arguments_at(inputs, 0), options)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _value_text(value: object) -> str:
    if isinstance(value, tuple):
        return "x".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def tune(
    *sources: Source,
    params: Mapping[str, Iterable[object]],
    baseline: Mapping[str, object] | None = None,
    inputs: tuple[Any, ...] | list[Any] | None = None,
    sizes: Sequence[int] | int | None = None,
    flags: Sequence[str] = (),
    **options: Any,
) -> Report:
    """Of many variants: which are the same, which are wrong, and which is fastest?

    sources: a path or source text, which a recording may come before.
    params: the values of each macro or template parameter; or flags, or for "block" shapes such as `(16, 16)`.
    baseline: the point whose results are right, if not the first.
    inputs: the kernel's arguments, in order, if they are not to be guessed.
    options: any other of `ptxlab tune`, such as `where="BX * BY <= 1024"` or `block=("BX", "BY")`.
    """
    words = [
        f"--param={name}={','.join(map(_value_text, values)) if _is_list(values) else _value_text(values)}"
        for name, values in params.items()
    ]
    if baseline:
        words.append("--baseline=" + ",".join(f"{name}={_value_text(value)}" for name, value in baseline.items()))
    with _kernels.command("tune", sources, flags) as command:
        if inputs is not None:
            words += command.argument_words(arguments_at(inputs, 0), keeps_values=True)
        return command.run({**options, "size": sizes}, words)


def explain(source: Source, *, flags: Sequence[str] = (), **options: Any) -> Report:
    """Where the parameters, registers and stack went, and what to do about it."""
    with _kernels.command("explain", [source], flags) as command:
        return command.run(options)


def diff(*sources: Source, flags: Sequence[str] = (), **options: Any) -> Report:
    """Which kernels changed from the first source to the second, or with `git="main..HEAD"` between two commits."""
    with _kernels.command("diff", sources, flags) as command:
        return command.run(options)

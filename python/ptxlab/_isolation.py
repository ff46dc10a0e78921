"""Compares two callables in a child process, so that a fault or a hang costs only that."""

import contextlib
import io
import linecache
import multiprocessing.connection
import os
import pickle
import signal
import socket
import subprocess
import sys
import traceback
from collections.abc import Sequence
from typing import Any, cast

from . import _core
from ._options import program
from ._report import Report
from ._sides import Function, Inputs, Sides, names_of


def _jit(function: Function, options: dict[str, Any]) -> Any:
    import triton

    return triton.jit(function, **options)


def _pickled(value: object) -> bytes:
    import cloudpickle

    def reduce(pickler: Any, item: Any) -> Any:
        # It holds locks and loaded modules, so it is made anew from its function.
        if type(item).__name__ == "JITFunction":
            kept = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
            return _jit, (item.fn, {name: getattr(item, name) for name in kept if hasattr(item, name)})
        return cloudpickle.Pickler.reducer_override(pickler, item)

    stream = io.BytesIO()
    type("Pickler", (cloudpickle.Pickler,), {"reducer_override": reduce})(stream).dump(value)
    return stream.getvalue()


def _ending(status: int) -> str:
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended the process with status {status}"


def compare(
    functions: tuple[Function, Function, Inputs, Function | None],
    sizes: Sequence[int],
    words: list[str],
    timeout: float,
) -> Report:
    names = names_of(functions[0], functions[1])
    try:
        job = _pickled((functions, sizes, words))
    except Exception as error:
        raise _core.Error(f"isolate=True cannot send the callables to another process: {error}") from error
    # Triton reads a kernel's source, which in a notebook is only in this cache.
    cells = {name: entry for name, entry in linecache.cache.items() if len(entry) == 4 and entry[1] is None}
    own, theirs = socket.socketpair()
    start = f"import sys; sys.path[:] = {sys.path!r}; from ptxlab._isolation import serve; serve({theirs.fileno()})"
    with theirs:
        child = subprocess.Popen(
            [sys.executable, "-c", start], pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, start_new_session=True
        )
    activity, side = "starting", None
    try:
        with multiprocessing.connection.Connection(own.detach()) as line:
            line.send((cells, job))
            while line.poll(None if side is None else timeout):
                kind, content = line.recv()
                if kind == "report":
                    return cast(Report, content)
                if kind == "error":
                    raise _core.Error(content)
                activity, side = content
            reason = f"{activity} did not finish within {timeout:g} s"
    except (EOFError, ConnectionError):
        reason = f"{activity} {_ending(child.wait())}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    if activity == "starting":
        raise _core.Error(f"the child process for isolate=True failed: {reason}")
    return Report(_core.ended_comparison(names, words, reason, side == 1))


def serve(descriptor: int) -> None:
    line = multiprocessing.connection.Connection(descriptor)
    try:
        cells, job = line.recv()
        linecache.cache.update(cells)
        functions, sizes, words = pickle.loads(job)
        sides = Sides(*functions)
        sides.is_isolated = True
        sides.progress = lambda activity, side: line.send(("progress", (activity, side)))
        answer: tuple[str, Any] = ("report", Report(_core.compare_callables(sides, sizes, words, program())))
    except Exception as error:
        answer = ("error", str(error) if isinstance(error, _core.Error) else traceback.format_exc())
    sys.stdout.flush()
    line.send(answer)

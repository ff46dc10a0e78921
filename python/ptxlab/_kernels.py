"""The commands on kernels: files, source strings and compiled Triton kernels."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from . import _arrays, _core
from ._options import program, words_for
from ._report import Report


class CompiledTritonKernel(Protocol):
    """What `triton.compile()` returns, and so does a launch."""

    asm: Any
    metadata: Any


Source = str | os.PathLike[str] | CompiledTritonKernel


def is_source(value: object) -> bool:
    return isinstance(value, str | os.PathLike) or (hasattr(value, "asm") and hasattr(value, "metadata"))


class Command:
    """One command, with a folder for what the user gave in memory."""

    def __init__(self, name: str, sources: Sequence[Source], flags: Sequence[str], folder: Path) -> None:
        self.name = name
        self.flags = [flags] if isinstance(flags, str) else list(flags)
        self.folder = folder
        self.shared: list[str] = []
        stems = {1: ["kernels"], 2: ["baseline", "candidate"]}.get(
            len(sources), [f"kernels{n}" for n in range(len(sources))]
        )
        self.files = [self._file_for(source, stem) for source, stem in zip(sources, stems, strict=False)]

    def _file_for(self, source: Source, stem: str) -> str:
        if not is_source(source):
            raise TypeError(f"{self.name} takes a path, source text or a compiled Triton kernel, not {source!r}")
        if isinstance(source, os.PathLike) or (isinstance(source, str) and not re.search(r"\n|__global__", source)):
            return os.path.abspath(source) if os.fspath(source).startswith("-") else os.fspath(source)
        if isinstance(source, str):
            path = self.folder / (stem + (".ptx" if re.search(r"(?m)^\s*\.version\s", source) else ".cu"))
            path.write_text(source, encoding="utf-8")
        else:
            path = self.folder / f"{stem}.cubin"
            path.write_bytes(source.asm["cubin"])
            side = "" if stem == "kernels" else f"{path.name}="
            self.shared.append(f"--shared={side}{source.metadata.shared}")
        return str(path)

    def run(self, options: Mapping[str, Any], more: Sequence[str] = ()) -> Report:
        shared = self.shared if self.name != "diff" and "shared" not in options else []
        words = [self.name, *self.files, *shared, *more, *words_for(options), "--", *self.flags]
        return Report(_core.run_command(words, program()))

    def argument_words(self, arguments: Sequence[Any], keeps_values: bool) -> list[str]:
        """An array gives its type and size, and with `keeps_values` its values too."""
        words = []
        for position, value in enumerate(arguments):
            if _arrays.is_array(value):
                if any(value is other for other in arguments[:position]):
                    raise _core.Error(f"argument {position} is an earlier one again, but each gets a buffer of its own")
                path = self.folder / f"{position}.npy"
                kind, count = _core.save_array(_arrays.describe(f"argument {position}", value), str(path))
                text = f"@{path}" if keeps_values else f"{kind}[{count}]"
            else:
                text = "null" if value is None else str(int(value) if isinstance(value, bool) else value)
            words.append(f"--arg={position}={text}")
        return words

    def run_on(self, arguments: Sequence[Any], options: Mapping[str, Any]) -> Report:
        """Leaves in the arrays what the kernel did."""
        saved = self.folder / "saved"
        report = self.run(options, [*self.argument_words(arguments, keeps_values=True), f"--save={saved}"])
        content = report.to_dict()
        changed = [buffer["name"] for buffer in content["run"]["buffers"] if buffer["changed"]]
        for value, parameter in zip(arguments, content["kernels"][0]["parameters"], strict=False):
            if _arrays.is_array(value) and (name := parameter["name"]) in changed:
                _core.load_array(_arrays.describe(name, value), str(saved / f"{name}.npy"))
        return report


@contextmanager
def command(name: str, sources: Sequence[Source], flags: Sequence[str]) -> Iterator[Command]:
    with tempfile.TemporaryDirectory(prefix="ptxlab-") as folder:
        yield Command(name, sources, flags, Path(folder))

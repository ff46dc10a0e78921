#!/usr/bin/env python3
"""Runs clang-tidy on all that a configured build folder compiles, or on the units that hold some files:

    scripts/tidy.py build [FILE...]

A layer is checked as one unit, as it is compiled. Some checks look only at the main file, so the sources are pasted
together and not included. Each finding is then given its own file and line again.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# dtl has a member that cannot compile and that nothing calls, and libstdc++ 12 uses its own deprecated functions.
LENIENT = [
    "-fdelayed-template-parsing",
    "-Wno-delayed-template-parsing-in-cxx20",
    "-Wno-deprecated-declarations",
    "-Wno-unknown-warning-option",
    "-fno-caret-diagnostics",
]


@dataclass
class Unit:
    file: Path
    sources: list[Path]
    flags: list[str]


def units_of(build: Path) -> list[Unit]:
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        included = re.findall(r'#include "(.*)"', file.read_text()) if file.suffix == ".cxx" else [file]
        words = shlex.split(entry["command"])
        units.append(Unit(file, [Path(source) for source in included], words[1 : words.index("-o")]))
    return sorted(units, key=lambda unit: -sum(source.stat().st_size for source in unit.sources))


def paste(sources: list[Path], target: Path) -> list[str]:
    """Returns the origin of each line."""
    lines: list[str] = []
    origins = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include")}
        for number, line in enumerate(source.read_text().splitlines(), 1):
            lines.append("" if line in included else line)
            origins.append(f"{source}:{number}")
    target.write_text("\n".join(lines) + "\n")
    return origins


def findings_in(unit: Unit) -> str:
    main = unit.file.with_suffix(".pasted.cpp") if unit.sources != [unit.file] else unit.file
    origins = paste(unit.sources, main) if main != unit.file else []
    flags = [*unit.flags, *LENIENT, f"-iquote{unit.sources[0].parent}"]
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(main), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    text = done.stdout + done.stderr if done.returncode != 0 else ""
    return re.sub(rf"{re.escape(str(main))}:(\d+)", lambda at: origins[int(at[1]) - 1] if origins else at[0], text)


def main() -> int:
    wanted = {Path(name).resolve() for name in sys.argv[2:]}
    units = [unit for unit in units_of(Path(sys.argv[1])) if not wanted or wanted & set(unit.sources)]
    tracked = subprocess.check_output(["git", "ls-files", "*.cpp"], cwd=ROOT, text=True).splitlines()
    missed = (wanted or {ROOT / name for name in tracked}) - {source for unit in units for source in unit.sources}
    findings = "".join(f"{path}: nothing compiles it\n" for path in sorted(missed))
    findings += "".join(ThreadPoolExecutor(os.cpu_count()).map(findings_in, units))
    print(findings or "clang-tidy found nothing.")
    return int(bool(findings))


if __name__ == "__main__":
    sys.exit(main())

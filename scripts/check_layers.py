#!/usr/bin/env python3
"""Checks that each folder of src/ includes only itself and folders of lower layers."""

import re
import sys
from pathlib import Path

LAYERS = [
    ["support"],
    ["term"],
    ["binary", "ptx", "sass", "stats", "launch"],
    ["toolchain", "semantics", "smt", "gpu"],
    ["infer", "cpu", "symbolic"],
    ["load", "exec"],
    ["diff", "prove", "bench", "cost", "explain"],
    ["report"],
    ["command"],
    ["cli"],
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}


def faults(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*.[ch]pp")):
        own = path.relative_to(source).parts[0]
        if own not in LEVEL:
            found.append(f"{path}: {own} is in no layer")
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            include = re.match(r'#include "([^/"]+)', line)
            if include and include[1] != own and LEVEL.get(include[1], len(LAYERS)) >= LEVEL[own]:
                found.append(f"{path}:{number}: {own} may not include {include[1]}")
    return found


if __name__ == "__main__":
    problems = faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1] / "src")
    print("\n".join(problems) or "The layers hold.")
    sys.exit(bool(problems))

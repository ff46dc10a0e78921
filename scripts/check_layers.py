#!/usr/bin/env python3
"""Checks that the code in src/ includes only what comes before it in LAYERS."""

import re
import sys
from pathlib import Path

# The folders of one row may not include each other.
LAYERS = [
    ["base"],
    ["code/binary", "code/ptx", "code/sass"],
    ["code/toolchain"],
    ["code/load"],
    ["model/term"],
    ["model/semantics"],
    ["model"],
    ["engine/algebra"],
    ["engine/cpu", "engine/gpu", "engine/smt", "engine/symbolic"],
    ["engine/exec"],
    ["workload/infer"],
    ["workload"],
    ["workload/host", "workload/capture"],
    ["analysis"],
    ["analysis/diff", "analysis/prove", "analysis/bench", "analysis/cost", "analysis/explain"],
    ["analysis/floats", "analysis/tune"],
    ["calls"],
    ["api/report"],
    ["api/command"],
    ["api"],
    ["app"],
    ["app/python"],
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}


def faults(source: Path) -> list[str]:
    found = []
    for path in sorted(source.rglob("*.[ch]pp")):
        own = str(path.relative_to(source).parent)
        if own not in LEVEL:
            found.append(f"{path}: {own} is in no layer")
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            include = re.match(r'#include "(.+)/', line)
            # The public headers in include/ need only the standard library, so any layer may use their types.
            # So do those in runtime/ and recorder/.
            if (
                include
                and include[1] not in (own, "ptxlab", "runtime", "recorder")
                and LEVEL.get(include[1], len(LAYERS)) >= LEVEL[own]
            ):
                found.append(f"{path}:{number}: {own} may not include {include[1]}")
    return found


if __name__ == "__main__":
    problems = faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1] / "src")
    print("\n".join(problems) or "The layers hold.")
    sys.exit(bool(problems))

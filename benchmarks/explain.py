#!/usr/bin/env python3
"""With no GPU: `explain` against ptxas and nvdisasm on CUB's and Thrust's kernels, and its cost for one of them."""

import re
import subprocess
import tempfile
from pathlib import Path

from common import PTXLAB, ROOT, Targets, peak_megabytes, ptxlab, tool, wall_seconds

PTXAS_REPORT = re.compile(
    r"Compiling entry function '(\S+)'.*?(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads"
    r".*?Used (\d+) registers",
    re.S,
)


def peaks(cubin: Path) -> dict[str, int]:
    text = subprocess.check_output([tool("nvdisasm"), "-c", "-lrm", "count", cubin], text=True)
    sections = re.split(r"^\s*\.section\s+\.text\.([^,]+),", text, flags=re.M)
    return {
        name: max(int(count) for count in re.findall(r";\s+// \|\s*(\d+)", body))
        for name, body in zip(sections[1::2], sections[2::2], strict=True)
    }


def main() -> None:
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        ptx, cubin = Path(folder) / "library.ptx", Path(folder) / "library.cubin"
        subprocess.run(
            [tool("nvcc"), "-ptx", "-arch=sm_90", ROOT / "benchmarks/kernels/library.cu", "-o", ptx], check=True
        )
        # A limit makes some of them spill. As a bare cubin, ptxlab cannot read the answers from ptxas.
        limit = ["--override-directive-values", "--maxrregcount=56"]
        build = [tool("ptxas"), "-v", "-arch=sm_90", *limit, str(ptx), "-o", str(cubin)]
        log = subprocess.run(build, check=True, capture_output=True, text=True).stderr
        live = peaks(cubin)
        expected = {name: (*map(int, numbers), live[name]) for name, *numbers in PTXAS_REPORT.findall(log)}
        kernels = ptxlab("explain", cubin, "--no-cache")["kernels"]
        fields = ("stack_bytes", "spill_store_bytes", "spill_load_bytes", "registers", "peak_live_registers")
        found = {kernel["symbol"]: tuple(kernel[field] for field in fields) for kernel in kernels}
        wrong = [name for name in expected if found[name] != expected[name]]
        for name in wrong[:5]:
            print(f"{name[:80]}: {found[name]}, not {expected[name]}")
        spilling = sum(numbers[1] > 0 for numbers in expected.values())
        figure = f"{len(expected) - len(wrong)} of {len(expected)} kernels agree ({spilling} of them spill)"
        targets.report(figure, "all, of at least 100", not wrong and len(expected) >= 100)

        chosen = sorted(kernels, key=lambda kernel: kernel["instructions"])[len(kernels) * 3 // 4]
        total = sum(kernel["instructions"] for kernel in kernels)
        print(f"one kernel of {chosen['instructions']} in {total} instructions")
        ours = [PTXLAB, "explain", cubin, "-k", chosen["symbol"], "--no-cache"]
        theirs = [tool("nvdisasm"), "-c", "-plr", cubin]
        for unit, measure in (("s", wall_seconds), ("MB", peak_megabytes)):
            own, other = measure(ours), measure(theirs)
            targets.report(f"{own:.1f} {unit} against {other:.1f} for nvdisasm -plr", "a quarter", own <= other / 4)
    targets.finish()


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""With no GPU: `compare --only code` against one nvcc call plus one nvdisasm call, first and repeated."""

import os
import tempfile

from common import PTXLAB, ROOT, Targets, median_seconds, tool, wall_seconds


def main() -> None:
    source = ROOT / "examples/shift_vs_divide/shift_vs_divide.cu"
    compare = [PTXLAB, "compare", source, "--only", "code", "--arch", "sm_90"]
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PTXLAB_CACHE_DIR"] = folder
        tools = median_seconds([tool("nvcc"), "-cubin", "-arch=sm_90", source, "-o", f"{folder}/k.cubin"])
        tools += median_seconds([tool("nvdisasm"), "-c", f"{folder}/k.cubin"])
        first = median_seconds([*compare, "--no-cache"])
        wall_seconds(compare)
        repeat = median_seconds(compare)
    print(f"nvcc -cubin plus nvdisasm: {tools:.2f} s")
    targets.report(f"first run: {first:.2f} s, {first / tools:.2f} times that", "1.5 times", first <= 1.5 * tools)
    targets.report(f"repeat: {repeat * 1000:.0f} ms, {repeat / first:.3f} of the first", "0.1", repeat <= first / 10)
    targets.finish()


if __name__ == "__main__":
    main()

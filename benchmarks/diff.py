#!/usr/bin/env python3
"""With no GPU: `diff` on NVIDIA's libraries, against `cuobjdump -sass` on both sides plus `diff`."""

import argparse
import re
import shutil
import struct
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import PTXLAB, Targets, median_seconds, ptxlab, tool, wall_seconds

LIBRARIES = Path(tool("nvcc")).resolve().parents[1] / "lib64"


def patch_one_instruction(library: Path, target: Path) -> None:
    """Changes an immediate in one sm_90 kernel. A packed entry is packed again, with the zstd program."""
    image = bytearray(library.read_bytes())
    for match in re.finditer(re.escape(bytes.fromhex("50ed55ba01001000")), image):
        entry = match.end() + 8
        end = entry + struct.unpack_from("<Q", image, match.end())[0]
        while entry < min(end, len(image) - 64):
            kind, _, header, size, packed = struct.unpack_from("<HHIQI", image, entry)
            (arch,) = struct.unpack_from("<I", image, entry + 28)
            start = entry + header
            if kind == 2 and arch == 90 and patch_entry(image, entry, start, size, packed):
                target.write_bytes(image)
                return
            entry = start + size if header else end
    raise SystemExit(f"found nothing to patch in {library}")


def patch_entry(image: bytearray, entry: int, start: int, size: int, packed: int) -> bool:
    def zstd(data: bytes, *options: str) -> bytes:
        return subprocess.run(["zstd", *options], input=data, capture_output=True, check=True).stdout

    cubin = bytearray(zstd(bytes(image[start : start + packed]), "-d") if packed else image[start : start + size])
    # An unguarded IADD3 with an immediate, a register for its first operand and none for its third.
    add = re.search(rb"\x10\x78[\x00-\x3f]{3}\x00\x00\x00\xff\xe0\xff\x07", cubin)
    if not add:
        return False
    cubin[add.start() + 4] ^= 1
    stored = zstd(bytes(cubin), "-19", f"--stream-size={len(cubin)}") if packed else bytes(cubin)
    if len(stored) > size:
        return False
    image[start : start + len(stored)] = stored
    struct.pack_into("<I", image, entry + 16, len(stored) if packed else 0)
    return True


def dump_and_diff(old: Path, new: Path, folder: Path, jobs: int) -> float:
    def dump(library: Path, name: str) -> None:
        with open(folder / name, "w") as output:
            subprocess.run([tool("cuobjdump"), "-sass", "-arch", "sm_90", library], stdout=output, check=True)

    start = time.perf_counter()
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(dump, (old, new), ("old.sass", "new.sass")))
    subprocess.run(["diff", folder / "old.sass", folder / "new.sass"], stdout=subprocess.DEVNULL, check=False)
    return time.perf_counter() - start


def race(targets: Targets, name: str, old: Path, new: Path, theirs: float, factor: int) -> float:
    options = [old, new, "--arch", "sm_90", "--no-cache"]
    ours = median_seconds([PTXLAB, "diff", *options], runs=3)
    changed = len(ptxlab("diff", *options)["comparisons"])
    figure = f"{name}, {changed} changed: {ours:.2f} s against {theirs:.0f} s, {theirs / ours:.0f} times"
    targets.report(figure, f"{factor} times", theirs / ours >= factor)
    return ours


def peak_heap_megabytes(command: list[object]) -> float:
    child = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        anonymous = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())
        peak = max(peak, int(anonymous[1]) if anonymous else 0)
        time.sleep(0.002)
    return peak / 1024


def speed(targets: Targets, folder: Path, older_cublas: Path | None) -> None:
    cublas, curand, patched = LIBRARIES / "libcublas.so", LIBRARIES / "libcurand.so", folder / "patched.so"
    patch_one_instruction(curand, patched)
    ours = race(targets, "libcurand", curand, patched, dump_and_diff(curand, patched, folder, jobs=1), 30)
    at_once = dump_and_diff(curand, patched, folder, jobs=2)
    print(f"      against both dumps at once: {at_once:.0f} s, {at_once / ours:.0f} times")
    patch_one_instruction(cublas, patched)
    # Dumping takes minutes whatever changed, so both sides run at once and this one time stands for all three.
    theirs = dump_and_diff(cublas, patched, folder, jobs=2)
    race(targets, "libcublas", cublas, patched, theirs, 200)
    race(targets, "libcublas", cublas, Path(shutil.copy(cublas, folder)), theirs, 200)
    if older_cublas:
        race(targets, "two cuBLAS releases", older_cublas, cublas, theirs, 20)


def scale(targets: Targets, folder: Path) -> None:
    large = LIBRARIES / "libcublasLt.so"
    heap = peak_heap_megabytes([PTXLAB, "diff", large, shutil.copy(large, folder), "--no-cache"])
    targets.report(f"libcublasLt against a copy: {heap:.0f} MB of heap", "500 MB", heap < 500)
    seconds = []
    for copies in (1, 10):
        tree = folder / f"copies{copies}"
        tree.mkdir()
        for number in range(copies):
            shutil.copy(LIBRARIES / "libcublas.so", tree / f"{number}.so")
        seconds.append(min(wall_seconds([PTXLAB, "diff", tree, tree, "--no-cache"]) for _ in range(2)))
    figure = f"ten times the kernels: {seconds[0]:.2f} s and {seconds[1]:.2f} s, {seconds[1] / seconds[0]:.1f} times"
    targets.report(figure, "about 10", seconds[1] / seconds[0] < 13)


def agreement(targets: Targets) -> None:
    for name in ("curand", "cublas", "cusparse", "cusolver", "cublasLt"):
        library = LIBRARIES / f"lib{name}.so"
        usage = subprocess.check_output([tool("cuobjdump"), "-res-usage", library], text=True)
        # Kernels have a bank for their parameters; other functions do not.
        rows = re.findall(r"Function (\S+):\n\s*REG:(\d+) STACK:(\d+) .*CONSTANT\[0\]", usage)
        theirs = Counter((symbol, int(registers), int(stack)) for symbol, registers, stack in rows)
        report = ptxlab("diff", library, library, "--all")
        kernels = [report["kernels"][comparison["candidate_index"]] for comparison in report["comparisons"]]
        ours = Counter((kernel["symbol"], kernel["registers"], kernel["stack_bytes"]) for kernel in kernels)
        figure = f"lib{name}: {(theirs & ours).total()} of cuobjdump's {theirs.total()} kernels agree"
        targets.report(f"{figure}; ptxlab sees {ours.total()}", "all", not theirs - ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "scale", "agreement"])
    parser.add_argument("--older-cublas", type=Path, help="libcublas.so.13 from an earlier nvidia-cublas wheel")
    arguments = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        if "speed" in arguments.parts:
            speed(targets, Path(folder), arguments.older_cublas)
        if "scale" in arguments.parts:
            scale(targets, Path(folder))
        if "agreement" in arguments.parts:
            agreement(targets)
    targets.finish()


if __name__ == "__main__":
    main()

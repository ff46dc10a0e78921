"""Changes that leave a kernel's own bytes alone, and other bytes that leave the kernel alone."""

import pytest
from harness import CASES, cases, words

ARCHS = "sm_80,sm_90,sm_120"
K = 'extern "C" __global__ void k(int* p) {{ {} }}\n'.format
OTHER = 'extern "C" __global__ void other(int* p) {{ {} }}\n'.format
SWITCH = (
    "switch (p[0]) {{ "
    + " ".join(f"case {{{n}}}: p[{n + 1}] += p[{n + 9}] / {n + 3}; break;" for n in range(7))
    + " }}"
)
TABLE = "__constant__ int c[4] = {{1, 2, 3, {}}};\n".format
PAD = "__constant__ int pad[16] = {9};\n"
GENERIC = "__device__ __noinline__ int get(const int* q) { return q[threadIdx.x]; }\n" + K("p[1] = get(*p ? c : p);")
STATIC = "static __device__ int s = 1;\nstatic __device__ __noinline__ int f() { return s++; }\n" + K("*p = f();")
POINTER = "__device__ int a = 1, b = 2; __device__ int* q = &{};\n".format
PRINT = "#include <cstdio>\n"
TRAPS = {
    "printf_format": (PRINT + K('printf("a %d", *p);'), PRINT + K('printf("b %d", *p);'), "", True),
    "pointer_init": (POINTER("a") + K("*p = *q;"), POINTER("b") + K("*p = *q;"), "", True),
    "other_callee_rdc": (
        "__device__ int f(int);" + K("*p = f(*p);"),
        "__device__ int g(int);" + K("*p = g(*p);"),
        "-rdc=true",
        True,
    ),
    "switch_table": (K(SWITCH.format(*range(7))), K(SWITCH.format(0, 1, 2, 3, 4, 6, 5)), "", True),
    "managed": ("__device__ int m;" + K("*p = m;"), "__device__ __managed__ int m;" + K("*p = m;"), "", True),
    "generic_pointer_to_constant": (TABLE(4) + GENERIC, TABLE(5) + GENERIC, "", True),
    "unrelated_global": (
        "__device__ int a;" + K("*p = a;"),
        "__device__ int z, a;" + OTHER("*p = z;") + K("*p = a;"),
        "",
        False,
    ),
    "unrelated_dynamic_shared": (
        K("*p = 1;"),
        K("*p = 1;") + OTHER("extern __shared__ int s[]; *p = s[*p];"),
        "",
        False,
    ),
    "indexed_constant_rdc": (TABLE(4) + K("*p = c[*p];"), TABLE(5) + K("*p = c[*p];"), "-rdc=true", True),
    "generic_pointer_rdc": (TABLE(4) + GENERIC, TABLE(5) + GENERIC, "-rdc=true", True),
    "unrelated_constant_rdc": (
        TABLE(4) + PAD + K("*p = pad[*p];"),
        TABLE(5) + PAD + K("*p = pad[*p];"),
        "-rdc=true",
        False,
    ),
    "static_rdc": (STATIC, STATIC, "-rdc=true", False),
    "unrelated_constant_beside_an_indexed_one": (
        TABLE(4) + K("*p = c[threadIdx.x];"),
        TABLE(4) + PAD + OTHER("*p = pad[*p];") + K("*p = c[threadIdx.x];"),
        "",
        False,
    ),
}


def verdicts(ptxlab, old, new, archs, flags):
    done = ptxlab.run("diff", old, new, "-k", "k", "--arch", archs, "--all", "--csv", "-", "--", *flags, status=None)
    rows = [line.split(",") for line in done.stdout.splitlines()[1:]]
    assert sorted(row[2] for row in rows) == sorted(archs.split(",")), done.stderr
    return {row[4] == "identical" for row in rows}, done.returncode


@pytest.mark.parametrize("case", cases("builds"), ids=lambda case: case["name"])
def test_known_builds(ptxlab, case):
    old, new = (CASES / "builds" / case["name"] / side for side in ("old.cu", "new.cu"))
    is_same = case["kernel_k"] == "same"
    assert verdicts(ptxlab, old, new, case["archs"], words(case["flags"])) == ({is_same}, int(not is_same))


@pytest.mark.parametrize("name", TRAPS)
def test_further_traps(ptxlab, name):
    old, new, flags, is_changed = TRAPS[name]
    archs = ARCHS + (",sm_75,sm_86,sm_89,sm_100" if name.startswith("generic") else "")
    found = verdicts(ptxlab, ptxlab.write("old.cu", old), ptxlab.write("new.cu", new), archs, flags.split())
    assert found == ({not is_changed}, int(is_changed))

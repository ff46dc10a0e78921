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


def known_build(case):
    old, new = ((CASES / "builds" / case["name"] / side).read_text() for side in ("old.cu", "new.cu"))
    return old, new, case["archs"], words(case["flags"]), case["kernel_k"] != "same"


def further_trap(name):
    old, new, flags, is_changed = TRAPS[name]
    return (
        old,
        new,
        ARCHS + (",sm_75,sm_86,sm_89,sm_100" if name.startswith("generic") else ""),
        flags.split(),
        is_changed,
    )


BUILDS = {case["name"]: known_build(case) for case in cases("builds")} | {name: further_trap(name) for name in TRAPS}


def folder_of(name):
    old, new, archs, flags, _ = BUILDS[name]
    needs_headers = any(mark in old + new for mark in ("#include", "<<<", "sqrt"))
    return "_".join([*archs.split(","), *flags, str(needs_headers)]).replace("=", "")


@pytest.fixture(scope="module")
def prepared(module_ptxlab):
    """Builds with the same options are first compared as folders, which fills the cache with few runs of nvdisasm."""
    for name, (old, new, *_) in BUILDS.items():
        for side, source in ("old", old), ("new", new):
            module_ptxlab.write(f"{side}/{folder_of(name)}/{name}/{side}.cu", source)
    for folder, (_, _, archs, flags, _) in {folder_of(name): build for name, build in BUILDS.items()}.items():
        module_ptxlab.run(
            "diff", f"old/{folder}", f"new/{folder}", "-k", "k", "--arch", archs, "--full", "--", *flags, status=None
        )
    return module_ptxlab


@pytest.mark.xdist_group("builds")
@pytest.mark.parametrize("name", BUILDS)
def test_builds(prepared, name):
    _, _, archs, flags, is_changed = BUILDS[name]
    old, new = (f"{side}/{folder_of(name)}/{name}/{side}.cu" for side in ("old", "new"))
    done = prepared.run(
        "diff", old, new, "-k", "k", "--arch", archs, "--all", "--csv", "-", "--", *flags, status=int(is_changed)
    )
    rows = [line.split(",") for line in done.stdout.splitlines()[1:]]
    assert sorted(row[2] for row in rows) == sorted(archs.split(",")), done.stderr
    assert {row[4] != "identical" for row in rows} == {is_changed}

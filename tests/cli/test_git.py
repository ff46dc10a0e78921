"""diff --git in the repositories that projects and their CI really have."""

import json
import subprocess

import pytest
from harness import BINARY, FEW_HEADERS

KERNEL = "__global__ void k(int* p) {{ *p = {}; }}".format
LAST = ("diff", "--arch", "sm_90", "--git", "HEAD~..HEAD")


def git(ptxlab, *words, check=True):
    settings = ("-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always")
    environment = {**ptxlab.environment, "NVCC_APPEND_FLAGS": FEW_HEADERS}
    return subprocess.run(
        ["git", *settings, *map(str, words)],
        cwd=ptxlab.folder,
        env=environment,
        check=check,
        capture_output=True,
        text=True,
    )


def commit(ptxlab, folder, files):
    for name, text in files.items():
        ptxlab.write(f"{folder}/{name}", text)
    if not (ptxlab.folder / folder / ".git").exists():
        git(ptxlab, "init", "-q", "-b", "main", folder)
    git(ptxlab, "-C", folder, "add", "-A")
    git(ptxlab, "-C", folder, "commit", "-qm", "step")


@pytest.fixture
def project(ptxlab):
    """Its last commit changes only the kernel of its submodule."""
    commit(ptxlab, "library", {"lib.cu": KERNEL(1)})
    commit(ptxlab, "project", {"src/own.cu": KERNEL(7).replace(" k(", " own(")})
    git(ptxlab, "-C", "project", "submodule", "add", "../library", "third party")
    commit(ptxlab, "project", {})
    commit(ptxlab, "project/third party", {"lib.cu": KERNEL(2)})
    commit(ptxlab, "project", {})
    ptxlab.folder /= "project"
    return ptxlab


def changed(text):
    return [each["candidate"] for each in json.loads(text)["comparisons"]]


def test_submodules(project):
    assert changed(project.run(*LAST, "--json", "-", status=1).stdout) == ["k"]
    project.write("third party/lib.cu", KERNEL(3))
    project.run(*LAST[:-1], "HEAD", status=1)
    git(project, "submodule", "deinit", "-f", "third party")
    assert "third party changed, but is not checked out" in project.json(*LAST, status=2)["unreadable"]


@pytest.mark.parametrize(("folder", "git_folder"), [(".", ".git"), ("src", "../.git"), (".git", ".")])
def test_the_environment_of_a_hook(project, folder, git_folder):
    project.folder /= folder
    assert changed(project.run(*LAST, "--json", "-", status=1, GIT_DIR=git_folder).stdout) == ["k"]


def test_a_hook_that_refuses_a_push(ptxlab):
    commit(ptxlab, "work", {"k.cu": KERNEL(1)})
    git(ptxlab, "clone", "-q", "--bare", "work", "server")
    hook = ptxlab.write("server/hooks/update", f'#!/bin/sh\nexec "{BINARY}" diff --arch sm_90 --git "$2..$3"\n')
    (ptxlab.folder / hook).chmod(0o755)
    commit(ptxlab, "work", {"k.cu": KERNEL(2)})
    pushed = git(ptxlab, "-C", "work", "push", "../server", "main", check=False)
    assert pushed.returncode != 0 and "1 of 1 kernel changed" in pushed.stderr


def test_a_shallow_clone_says_what_to_fetch(ptxlab):
    commit(ptxlab, "work", {"k.cu": KERNEL(1)})
    git(ptxlab, "-C", "work", "branch", "old")
    commit(ptxlab, "work", {"k.cu": KERNEL(2)})
    commit(ptxlab, "work", {"k.cu": KERNEL(3)})
    git(ptxlab, "clone", "-q", "--depth=1", "--no-single-branch", (ptxlab.folder / "work").as_uri(), "ci")
    ptxlab.folder /= "ci"
    for commits in ("origin/old...HEAD", "HEAD~..HEAD"):
        assert "git fetch --unshallow" in ptxlab.error("diff", "--git", commits)


def test_host_flags_and_what_the_build_leaves_out(ptxlab):
    files = {
        "k.cu": '#include "by.h"\n' + KERNEL("BY"),
        "unused.cu": "",
        "CMakeLists.txt": "",
        "inc/by.h": "#define BY 1",
    }
    commit(ptxlab, ".", files)
    commit(ptxlab, ".", {"inc/by.h": "#define BY 2", "CMakeLists.txt": "# other flags"})

    def with_commands(**commands):
        entries = [
            {"directory": str(ptxlab.folder), "file": f"{name}.cu", "command": text} for name, text in commands.items()
        ]
        return ("diff", "--git", "HEAD~..HEAD", "-p", ptxlab.write("commands.json", json.dumps(entries)))

    command = "nvcc -Xcompiler=-iquote,inc -c k.cu"
    notes = " ".join(ptxlab.json(*with_commands(k=command), status=1)["notes"])
    assert "CMakeLists.txt changed" in notes and "unused.cu" in notes
    assert "unused.cu" in ptxlab.json(*with_commands(k=command, unused="clang++ -c unused.cu"), status=2)["unreadable"]
    assert "configure a build of this checkout" in ptxlab.error(*with_commands(**{"../elsewhere/k": command}))


READS_V = '#include "v.h"\n' + KERNEL("V")


def database(ptxlab, command, file="src/k.cu", build="build"):
    entry = {"directory": str(ptxlab.folder), "file": file, "command": command}
    ptxlab.write(f"{build}/compile_commands.json", json.dumps([entry]))
    return "-p", build


@pytest.mark.parametrize(
    ("before", "after", "command"),
    [
        (
            {"src/k.cu": '#if __has_include("t.h")\n' + KERNEL(2) + "\n#else\n" + KERNEL(1) + "\n#endif"},
            {"inc/t.h": ""},
            "nvcc -Iinc -c src/k.cu",
        ),
        ({"src/k.cu": KERNEL("V"), "f.rsp": "-DV=1"}, {"f.rsp": "-DV=2"}, "nvcc --options-file f.rsp -c src/k.cu"),
        ({"src/k.cu": READS_V, "inc/v.h": "#define V 1"}, {"inc/v.h": "#define V 2"}, "cd src && nvcc -I../inc k.cu"),
    ],
)
def test_each_commit_is_built_from_its_own_files(ptxlab, before, after, command):
    commit(ptxlab, ".", before)
    commit(ptxlab, ".", after)
    assert changed(ptxlab.run(*LAST, *database(ptxlab, command), "--json", "-", status=1).stdout) == ["k"]


def test_a_deleted_file_of_another_extension(ptxlab):
    commit(ptxlab, ".", {"k.cpp": KERNEL(1), "gone.cpp": KERNEL(1).replace(" k(", " gone(")})
    git(ptxlab, "rm", "gone.cpp")
    commit(ptxlab, ".", {})
    assert changed(ptxlab.run(*LAST, *database(ptxlab, "nvcc -x cu k.cpp", "k.cpp"), "--json=-", status=1).stdout) == [
        "gone"
    ]


def test_headers_that_both_sides_would_share_are_refused(ptxlab):
    for tree, value in (("old", 1), ("new", 2)):
        files = {"src/k.cu": READS_V, "inc/v.h": f"#define V {value}"}
        commit(ptxlab, "repository", files)
        for name, text in files.items():
            ptxlab.write(f"{tree}/{name}", text)
    for command in ("diff", "compare"):
        assert "in place of its own" in ptxlab.error(command, "old/src/k.cu", "new/src/k.cu", "--", "-Inew/inc")
    ptxlab.folder /= "repository"
    assert "its copy" in ptxlab.error(*LAST, *database(ptxlab, "nvcc -I../new/inc src/k.cu"))
    assert "sets CPATH" in ptxlab.error(*LAST, *database(ptxlab, "CPATH=inc nvcc src/k.cu"))
    other_checkout = database(ptxlab, "nvcc -I../new/inc ../new/src/k.cu", "../new/src/k.cu")
    assert "configure a build of this checkout" in ptxlab.error(*LAST, *other_checkout, "src/k.cu")

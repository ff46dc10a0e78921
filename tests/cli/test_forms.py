"""The meaning of each instruction, against what a GPU computed."""

import pytest
from forms import FAMILIES
from recording import faults, recorded, run_family, summary, with_one_nan


@pytest.mark.parametrize("family", FAMILIES)
def test_the_interpreter_gives_what_was_recorded(ptxlab, family):
    for form, ours in run_family(ptxlab, family, "cpu").items():
        values, inexact, _ = ours
        if form.is_exact:
            assert summary(form, values) == recorded()[form.name], form.name
            assert all(with_one_nan(form.result, values[lane])[1] for lane in inexact), form.name
        else:
            assert faults(form, ours, recorded()[form.name]) == []


@pytest.mark.parametrize("form", ["vadd.s32.s32.s32.sat.max", "vsub.u32.u32.u32.min", "vmad.s32.s32.s32.shr7"])
def test_a_form_on_which_the_manual_and_the_gpu_disagree_is_refused(ptxlab, form):
    ptxlab.write("k.cu", f'__global__ void k(int* x) {{ asm("{form} %0, %0, %0, %0;" : "+r"(x[threadIdx.x])); }}')
    run = ptxlab.json("run", "k.cu", "--device", "cpu", status=None)["run"]
    assert run["outcome"] != "finished" and form in run["reason"]


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_the_interpreter_gives_what_this_gpu_does(ptxlab, family):
    theirs = run_family(ptxlab, family, 0, lanes=8192, seed=2)
    ours = run_family(ptxlab, family, "cpu", lanes=8192, seed=2)
    assert [fault for form in ours for fault in faults(form, ours[form], theirs[form][0])[:2]] == []

"""A seeded few of the mutants. Without a GPU, proofs are held against the interpreter on other inputs."""

import pytest
from harness import has_gpu, has_solver
from mutants import check, mutants

# Model-labelled from each mutant's source: does it compute what its original does, at the sizes that are tried?
EQUAL = {2, 3, 4, 6, 10, 11, 14, 15}


@pytest.mark.parametrize(("number", "mutant"), list(enumerate(mutants(16))), ids=range(16))
def test_the_verdict_is_right_and_no_run_contradicts_it(ptxlab, number, mutant):
    verdict, contradiction = check(ptxlab, mutant, 0 if has_gpu() else "cpu")
    assert contradiction is None
    if has_solver():
        assert verdict in (("proved", "bounded") if number in EQUAL else ("differ",))
    else:
        assert verdict in (("tested",) if number in EQUAL else ("differ", "tested"))

"""A seeded few of the mutants. Without a GPU, proofs are held against the interpreter on other inputs."""

import pytest
from harness import has_gpu, has_solver
from mutants import check, mutants

# Model-labelled from each mutant's source. The others differ.
EQUAL = {2, 4, 6, 8, 12, 13, 15}
DIFFERS_AT_AN_UNTRIED_SIZE = 5


@pytest.mark.parametrize(("number", "mutant"), list(enumerate(mutants(16))), ids=range(16))
def test_the_verdict_is_right_and_no_run_contradicts_it(ptxlab, number, mutant):
    verdict, contradiction = check(ptxlab, mutant, 0 if has_gpu() else "cpu")
    assert contradiction is None
    if not has_solver():
        assert verdict in (("tested",) if number in EQUAL else ("differ", "tested"))
    elif number == DIFFERS_AT_AN_UNTRIED_SIZE:
        assert verdict == "bounded"
    else:
        assert verdict in (("proved", "bounded") if number in EQUAL else ("differ",))

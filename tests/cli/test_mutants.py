"""A seeded few of the mutants. Without a GPU, proofs are held against the interpreter on other inputs."""

import pytest
from harness import has_gpu
from mutants import check, mutants


@pytest.mark.parametrize("mutant", mutants(16), ids=range(16))
def test_no_run_contradicts_the_verdict(ptxlab, mutant):
    assert check(ptxlab, mutant, 0 if has_gpu() else "cpu")[1] is None

"""A seeded few of the generated pairs, with this processor as the oracle."""

from generated import check
from harness import has_solver
from oracle import Host


def test_no_verdict_is_contradicted(ptxlab):
    outcomes = check(ptxlab, range(16), Host)
    assert [(pair.number, wrong) for pair, _, wrong in outcomes if wrong] == []
    verdicts = {results["verdict"] for _, results, _ in outcomes}
    assert "unknown" not in verdicts
    assert verdicts >= ({"differ", "proved", "bounded"} if has_solver() else {"differ"})

"""For pytest and unittest."""

from typing import Any

from ._commands import compare
from ._kernels import Source
from ._report import Report
from ._sides import Function


def assert_same(
    baseline: Function | Source, candidate: Function | Source | None = None, *, exact: bool = False, **options: Any
) -> Report:
    """Fails unless the candidate is safe, has the same mathematics, and is not less accurate. With `exact`, it must
    also give the same bits. It takes the options of `compare`, and does not time."""
    __tracebackhide__ = True
    report = compare(baseline, candidate, **{"only": "code,results", **options})
    all_results = [each["results"] for each in report.to_dict()["comparisons"]]
    agree = all(results["verdict"] in ("identical", "proved", "bounded", "tested") for results in all_results)
    is_unknown = any(results["math"]["verdict"] == "unknown" for results in all_results)
    is_tolerated = agree and bool(options.keys() & {"ulp", "rtol", "atol"})
    if not is_tolerated and (is_unknown or report.has_any("math", "accuracy") or (exact and not agree)):
        raise AssertionError(f"\n{report}")
    return report

"""Settles by experiment whether a change to a GPU kernel matters.

report = ptxlab.compare(torch_softmax, triton_softmax, inputs=lambda n: (torch.rand(64, n).cuda(),), sizes=[4096])
print(report)
"""

from . import testing
from ._commands import compare, diff, explain, run, tune
from ._core import Error
from ._core import version as __version__
from ._report import Report

__all__ = ["Error", "Report", "__version__", "compare", "diff", "explain", "run", "testing", "tune"]

import html
import json
from typing import Any, Literal

from . import _core

Format = Literal["terminal", "json", "markdown", "csv", "html"]
Finding = Literal["code", "results", "math", "accuracy", "slower", "unknown", "spills"]
_FORMATS: list[Format] = ["terminal", "json", "markdown", "csv", "html"]


class Report:
    """All that one call found, as the command line would give it."""

    def __init__(self, result: _core.Result) -> None:
        self._result = result

    def render(self, format: Format = "terminal", full: bool = False) -> str:
        """With `full`, nothing is left out of diffs and tables."""
        return self._result.render(_FORMATS.index(format), full).decode(errors="replace")

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `--json`."""
        return dict(json.loads(self.render("json")))

    def has_any(self, *findings: Finding) -> bool:
        """Whether `--fail-on` with these would fail."""
        return self._result.has_any(findings)

    @property
    def is_complete(self) -> bool:
        """False if part of the question has no answer, as when a machine was lost."""
        return self._result.is_complete()

    def __repr__(self) -> str:
        return self.render().rstrip("\n")

    def _repr_html_(self) -> str:
        # In a frame, the page's styles leave the notebook alone.
        return (
            f'<iframe srcdoc="{html.escape(self.render("html"))}" width="100%" height="600" style="border: 0"></iframe>'
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (self.render("json"),)


def _from_json(text: str) -> Report:
    return Report(_core.Result.from_json(text))

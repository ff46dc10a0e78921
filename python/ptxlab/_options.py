"""From keyword arguments to the words of the command line, and where that program is."""

import functools
import os
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._core import Error

_SHAPES = ("grid", "block", "cluster")


def words_for(options: Mapping[str, Any]) -> list[str]:
    """`max_time=2` is `--max-time=2`. A list repeats the option, and a dict gives NAME=VALUE for each item."""
    words = []
    for key, value in options.items():
        option = "--" + key.rstrip("_").replace("_", "-")
        if key in ("json", "md", "csv", "html", "help", "fail_on"):
            raise Error(f"{key}= cannot apply here; the report has render() and has_any()")
        if isinstance(value, Mapping):
            words += [f"{option}={name}={item}" for name, item in value.items()]
        elif isinstance(value, tuple | list) and (key == "only" or (key in _SHAPES and isinstance(value, tuple))):
            words.append(f"{option}={','.join(map(str, value))}")
        elif isinstance(value, tuple | list):
            words += [f"{option}={item}" for item in value]
        elif value is not None and value is not False:
            words.append(option if value is True else f"{option}={value}")
    return words


@functools.cache
def program() -> str:
    """The one of the same build, which does the commands' work on a GPU."""
    packages = Path(__file__).parents[1]
    places = [packages / "ptxlab.scripts", packages / "bin", packages.parent / "bin"]
    places += [Path(sysconfig.get_path("scripts", scheme)) for scheme in (sysconfig.get_default_scheme(), "posix_user")]
    return next((str(place / "ptxlab") for place in places if os.access(place / "ptxlab", os.X_OK)), "")

"""Batch evaluation of retrieval-augmented QA, and the same stages on one's own documents."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sigmavortex.errors import InputError
    from sigmavortex.library.pipeline import Pipeline
    from sigmavortex.library.result import Result
    from sigmavortex.library.runs import Run, load, run
    from sigmavortex.plugins.query import Answer, Query

if sys.platform == "win32":  # here, as locks and Ray's start-up would fail later with less to go on
    raise ImportError("sigmavortex runs on Linux and macOS. On Windows, install it in WSL.")

__version__ = "0.3.0"
__all__ = ["Answer", "InputError", "Pipeline", "Query", "Result", "Run", "load", "run"]

# Imported on first use, so that the package and `--help` load at once.
_MODULES = {
    "InputError": "errors",
    "Pipeline": "library.pipeline",
    **dict.fromkeys(["Answer", "Query"], "plugins.query"),
    "Result": "library.result",
    **dict.fromkeys(["Run", "load", "run"], "library.runs"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

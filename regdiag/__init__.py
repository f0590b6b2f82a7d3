"""Regression diagnostics with a verdict, and validation reports in HTML and PDF."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from regdiag.errors import InputError, OutputError
from regdiag.version import VERSION as __version__

if TYPE_CHECKING:
    from regdiag.api import Result, Validation, compare, monitor, predict, validate, verify
    from regdiag.inventory import batch

__all__ = [
    "InputError",
    "OutputError",
    "Result",
    "Validation",
    "__version__",
    "batch",
    "compare",
    "monitor",
    "predict",
    "validate",
    "verify",
]


def __getattr__(name: str) -> Any:
    # Deferred, so that `regdiag --help` loads no numerical library.
    if name in __all__:
        return getattr(import_module("regdiag.inventory" if name == "batch" else "regdiag.api"), name)
    raise AttributeError(f"module 'regdiag' has no attribute {name!r}")

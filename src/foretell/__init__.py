"""Foretell: from a table of events to what happens next, when, how likely, and why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foretell.base.errors import ForetellError

if TYPE_CHECKING:
    from foretell.backtesting.run import backtest
    from foretell.data.events import Events
    from foretell.data.reading import read
    from foretell.data.simulator import simulate
    from foretell.distributed.session import cluster
    from foretell.extraction.extract import extract
    from foretell.forecaster.batch import batch
    from foretell.forecaster.forecaster import Forecaster, fit, load
    from foretell.models.registry import settings
    from foretell.results.cases import Cases
    from foretell.results.expectation import Expectation
    from foretell.results.explanation import Explanation
    from foretell.results.report import Report
    from foretell.results.timeline import Timeline

__all__ = [
    "Cases",
    "Events",
    "Expectation",
    "Explanation",
    "Forecaster",
    "ForetellError",
    "Report",
    "Timeline",
    "backtest",
    "batch",
    "cluster",
    "extract",
    "fit",
    "load",
    "read",
    "settings",
    "simulate",
]

# Loaded on first use, so that `import foretell` and `foretell --help` answer at once.
_HOMES = {
    "Cases": "results.cases",
    "Expectation": "results.expectation",
    "Explanation": "results.explanation",
    "Timeline": "results.timeline",
    "Events": "data.events",
    "Forecaster": "forecaster.forecaster",
    "Report": "results.report",
    "backtest": "backtesting.run",
    "batch": "forecaster.batch",
    "cluster": "distributed.session",
    "extract": "extraction.extract",
    "fit": "forecaster.forecaster",
    "load": "forecaster.forecaster",
    "read": "data.reading",
    "settings": "models.registry",
    "simulate": "data.simulator",
}
_MODULES = {"datasets": "data.datasets"}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        value: Any = import_module(f"foretell.{_MODULES[name]}")
    elif name in _HOMES:
        value = getattr(import_module(f"foretell.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module 'foretell' has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return list(__all__)

"""Real-time risk decisions: sliding-window features, models and rules."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tidegate.errors import TidegateError

if TYPE_CHECKING:
    from tidegate.engine.answers import Decision
    from tidegate.engine.engine import Engine
    from tidegate.models.model import Model
    from tidegate.offline.backtesting import backtest

__all__ = ["Decision", "Engine", "Model", "TidegateError", "backtest"]

# Imported on first use, so that `tidegate --help` does not wait for Numba and Polars.
_HOMES = {
    "Decision": "tidegate.engine.answers",
    "Engine": "tidegate.engine.engine",
    "Model": "tidegate.models.model",
    "backtest": "tidegate.offline.backtesting",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tidegate' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value

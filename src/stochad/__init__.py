"""Online learning with i.i.d. inputs and adversarial labels."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Auto": "spaces.auto",
    "BanditEStochAd": "learners.bandit",
    "EStochAd": "learners.classifier",
    "EStochAdRegressor": "learners.regressor",
    "Exp4": "exp4",
    "Finite": "spaces.finite",
    "GridTooLarge": "spaces.base",
    "Halfspaces": "spaces.halfspaces",
    "Hedge": "hedge",
    "Intervals": "spaces.intervals",
    "Linear": "spaces.linear",
    "Monotone": "spaces.monotone",
    "Stumps": "spaces.stumps",
    "Thresholds": "spaces.thresholds",
    "best_in_hindsight": "hindsight",
    "load": "checkpoint",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"stochad.{_HOMES[name]}"), name)

"""Online learning with i.i.d. inputs and adversarial labels."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from stochad import bounds
from stochad.checkpoint import load
from stochad.checkpoint.moved import answer_to_old_names as _answer_to_old_names
from stochad.learners.bandit import BanditEStochAd
from stochad.learners.classifier import EStochAd
from stochad.learners.evaluation import evaluate
from stochad.learners.exp4 import Exp4
from stochad.learners.hedge import Hedge
from stochad.learners.recommender import Recommender
from stochad.learners.regressor import EStochAdRegressor
from stochad.spaces.auto import Auto
from stochad.spaces.base import GridTooLarge
from stochad.spaces.custom import as_space
from stochad.spaces.finite import Finite
from stochad.spaces.halfspaces import Halfspaces
from stochad.spaces.hindsight import best_in_hindsight
from stochad.spaces.intervals import Intervals
from stochad.spaces.linear import Linear
from stochad.spaces.monotone import Monotone
from stochad.spaces.stumps import Stumps
from stochad.spaces.thresholds import Thresholds

__version__ = "0.3.0"
__all__ = [
    "Auto",
    "BanditEStochAd",
    "EStochAd",
    "EStochAdRegressor",
    "Exp4",
    "Finite",
    "GridTooLarge",
    "Halfspaces",
    "Hedge",
    "Intervals",
    "Linear",
    "Monotone",
    "Recommender",
    "Stumps",
    "Thresholds",
    "as_space",
    "best_in_hindsight",
    "bounds",
    "evaluate",
    "load",
]

_answer_to_old_names()


def __getattr__(name: str) -> _ModuleType:
    # These load other libraries, so they wait until they are asked for.
    if name in ("baselines", "games", "sim"):
        return _import_module(f"stochad.{name}")
    raise AttributeError(f"module 'stochad' has no attribute {name!r}")

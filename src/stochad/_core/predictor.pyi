from typing import final

from typing_extensions import disjoint_base

from stochad._core.lane import Lane
from stochad._core.target_loss import TargetLoss

TREES: int
SPREAD_TREES: int

@final
class Predictor(Lane):
    def __init__(self, width: int, loss: TargetLoss, history: int, seed: int) -> None: ...

@disjoint_base
class Echo(Lane):
    def __init__(self, width: int) -> None: ...

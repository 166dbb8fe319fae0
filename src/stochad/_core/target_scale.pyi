from typing_extensions import disjoint_base

from stochad._core.target_loss import TargetLoss

@disjoint_base
class TargetScale:
    @property
    def loss(self) -> TargetLoss: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...
    @property
    def unit(self) -> float: ...
    @property
    def steepness(self) -> float: ...
    def __init__(
        self, loss: TargetLoss, low: float, high: float, unit: float, steepness: float
    ) -> None: ...

@disjoint_base
class Dice:
    round: int
    def __init__(self, key: int) -> None: ...

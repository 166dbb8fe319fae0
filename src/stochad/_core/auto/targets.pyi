from typing import final

from typing_extensions import disjoint_base

from stochad._core.auto.stacking import TargetStack
from stochad._core.base.extras import ExtrasCursor
from stochad._core.base.lane import Lane
from stochad._core.base.losses import TargetLoss

@final
class AutoRegressorLane(Lane):
    def __init__(
        self,
        width: int,
        extras: ExtrasCursor,
        loss: TargetLoss,
        history: int,
        seed: int,
        params: dict[str, float],
        widest: int = 8,
    ) -> None: ...
    def effect_of_words(self) -> float: ...
    def review_first_targets(self) -> None: ...
    @property
    def model(self) -> TargetStack: ...

@disjoint_base
class LastTargetLane(Lane):
    def __init__(self, width: int) -> None: ...

from typing import final

from typing_extensions import disjoint_base

from stochad._base.types import Floats, Indices
from stochad._core.auto.stacking import ClassStack, TargetStack
from stochad._core.base.extras import ExtrasCursor
from stochad._core.base.lane import Lane, VotingLane
from stochad._core.base.losses import TargetLoss

@final
class AutoClassifierLane(VotingLane):
    def sorted_rows(self) -> tuple[Floats, Indices, Floats] | None: ...
    def relearned(self, rows: Floats, labels: Indices, weights: Floats) -> AutoClassifierLane: ...
    def __init__(
        self,
        width: int,
        extras: ExtrasCursor,
        outputs: int,
        costs: Floats | None,
        history: int,
        seed: int,
        params: dict[str, float],
        widest: int = 8,
    ) -> None: ...
    @property
    def stack(self) -> ClassStack: ...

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
    @property
    def model(self) -> TargetStack: ...

@disjoint_base
class LastTargetLane(Lane):
    def __init__(self, width: int) -> None: ...

@final
class AutoBanditLane(Lane):
    def __init__(
        self,
        width: int,
        extras: ExtrasCursor,
        actions: int,
        history: int,
        seed: int,
        params: dict[str, float],
    ) -> None: ...

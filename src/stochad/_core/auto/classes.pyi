from typing import final

from stochad._base.types import Floats, Indices
from stochad._core.auto.stacking import ClassStack
from stochad._core.base.extras import ExtrasCursor
from stochad._core.base.lane import VotingLane

@final
class AutoClassifierLane(VotingLane):
    def effect_of_words(self) -> float: ...
    def lasting_stack(self) -> ClassStack: ...
    def relearned(
        self, rows: Floats, labels: Indices, weights: Floats
    ) -> tuple[ClassStack, Indices]: ...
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

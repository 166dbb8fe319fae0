from collections.abc import Sequence
from typing import final

from stochad._core.base.lane import Lane

@final
class QuantileLane(Lane):
    def __init__(
        self, width: int, levels: Sequence[float], history: int, seed: int, params: dict[str, float]
    ) -> None: ...

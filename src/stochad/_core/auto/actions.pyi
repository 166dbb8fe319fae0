from typing import final

from stochad._core.base.extras import ExtrasCursor
from stochad._core.base.lane import Lane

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

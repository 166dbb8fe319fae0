from collections.abc import Sequence

from typing_extensions import disjoint_base

from stochad._base.types import Floats, State
from stochad._core.base.lane import Lane

@disjoint_base
class Mixer(Lane):
    @property
    def lanes(self) -> dict[str, Lane]: ...
    @property
    def weights(self) -> Floats: ...
    @property
    def forecast_weights(self) -> Floats: ...
    def own_state(self) -> State: ...
    def __init__(
        self, width: int, outputs: int, lanes: dict[str, Lane], prior: Sequence[float]
    ) -> None: ...

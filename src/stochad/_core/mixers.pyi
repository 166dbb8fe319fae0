from collections.abc import Sequence

from typing_extensions import disjoint_base

from stochad._base.types import Floats, State
from stochad._core.base.lane import Lane
from stochad._core.base.losses import TargetLoss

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

@disjoint_base
class ClassMixer(Mixer):
    def __init__(
        self,
        width: int,
        outputs: int,
        lanes: dict[str, Lane],
        prior: Sequence[float],
        may_rest: Sequence[int] = (),
    ) -> None: ...

@disjoint_base
class TargetMixer(Mixer):
    def __init__(
        self,
        width: int,
        lanes: dict[str, Lane],
        prior: Sequence[float],
        loss: TargetLoss,
        seed: int,
    ) -> None: ...

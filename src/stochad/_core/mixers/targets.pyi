from collections.abc import Sequence

from typing_extensions import disjoint_base

from stochad._core.base.lane import Lane
from stochad._core.base.losses import TargetLoss
from stochad._core.mixers.mixer import Mixer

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

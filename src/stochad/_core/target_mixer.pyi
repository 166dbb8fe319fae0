from collections.abc import Sequence

from typing_extensions import disjoint_base

from stochad._core.lane import Lane
from stochad._core.mixer import Mixer
from stochad._core.target_loss import TargetLoss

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

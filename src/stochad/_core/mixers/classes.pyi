from collections.abc import Sequence

from typing_extensions import disjoint_base

from stochad._core.base.lane import Lane
from stochad._core.mixers.mixer import Mixer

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

from collections.abc import Sequence

from typing_extensions import disjoint_base

from stochad._core.lane import Lane
from stochad._types import Floats

@disjoint_base
class Mixer(Lane):
    @property
    def lanes(self) -> dict[str, Lane]: ...
    @property
    def weights(self) -> Floats: ...
    def __init__(
        self, width: int, outputs: int, lanes: dict[str, Lane], prior: Sequence[float]
    ) -> None: ...

@disjoint_base
class BanditMixer(Mixer): ...

from collections.abc import Sequence

from stochad._core.lane import Lane
from stochad._types import Floats

class Mixer(Lane):
    @property
    def lanes(self) -> dict[str, Lane]: ...
    @property
    def weights(self) -> Floats: ...
    def __init__(
        self, width: int, outputs: int, lanes: dict[str, Lane], prior: Sequence[float]
    ) -> None: ...

class BanditMixer(Mixer): ...

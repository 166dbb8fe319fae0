from collections.abc import Sequence

from stochad._core.lane import Lane
from stochad._core.mixer import Mixer

class ClassMixer(Mixer):
    def __init__(
        self,
        width: int,
        outputs: int,
        lanes: dict[str, Lane],
        prior: Sequence[float],
        may_rest: bool,
    ) -> None: ...

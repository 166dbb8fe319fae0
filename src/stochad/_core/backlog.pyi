from typing import final

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, Indices
from stochad._core.base.extras import Extras
from stochad._core.loop import Loop

@final
class Backlog:
    @property
    def delay(self) -> int: ...
    @property
    def due(self) -> int: ...
    def __init__(self, delay: int) -> None: ...
    def begin(
        self, table: Floats, extras: Extras, given: object, outputs: int
    ) -> tuple[Indices, Floats, Floats]: ...
    def catch_up(self, loop: Loop) -> None: ...
    def learn(
        self,
        loop: Loop,
        X: Floats,
        extras: Extras,
        source: object,
        first: int,
        given: Floats,
        labels: Indices,
        weights: Floats | None,
        unlabelled: NDArray[np.uint8] | None,
    ) -> None: ...

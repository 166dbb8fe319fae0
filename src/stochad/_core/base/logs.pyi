from typing import final

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import Floats, State

@final
class LogWeights:
    def __init__(self, count: int) -> None: ...
    def state(self) -> State: ...
    def restore(self, state: State | None) -> None: ...

@final
class Stretches:
    def learned(
        self,
        contexts: NDArray[np.uint64],
        actions: NDArray[np.uint64],
        chances: Floats,
        outcomes: Floats,
    ) -> NDArray[np.bool_]: ...
    def state(self) -> State: ...
    def frozen_state(self) -> State: ...
    def restore(self, state: State | None) -> None: ...

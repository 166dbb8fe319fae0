from typing import final

import numpy as np
from numpy.typing import NDArray

from stochad._base.types import State

@final
class CategoryIndex:
    def state(self) -> NDArray[np.uint64]: ...
    def restore(self, state: State, name: str) -> int: ...

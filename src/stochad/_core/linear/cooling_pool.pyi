from typing import final

from stochad._base.types import Floats
from stochad._core.linear.gaussian import GaussianPool

@final
class CoolingPool(GaussianPool):
    def __init__(
        self, width: int, outputs: int, eta: float, block: int, widest: int = 4
    ) -> None: ...
    def paid(self, X: Floats, losses: Floats) -> Floats: ...

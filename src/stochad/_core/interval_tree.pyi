from typing_extensions import disjoint_base

from stochad._core.cell_pool import CellPool
from stochad._types import Floats

@disjoint_base
class IntervalTree(CellPool):
    def __init__(self, classes: int, eta: float, cuts: Floats, most_cuts: int) -> None: ...
    def best_share(self) -> float: ...

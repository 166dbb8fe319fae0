from typing import final

from stochad._core.base.lane import Lane
from stochad._core.categories.cells import Cells

MOST_COLUMNS: int

@final
class CategoryLane(Lane):
    @property
    def most_categories(self) -> int: ...
    def __init__(self, width: int, outputs: int, kind: type[Cells]) -> None: ...

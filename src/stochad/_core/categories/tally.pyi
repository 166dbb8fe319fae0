from typing import final

from stochad._core.base.tally import Tally

MOST_CATEGORIES: int

@final
class CategoryTally(Tally):
    def least_loss(self) -> float: ...
    def covered(self) -> list[int]: ...
    def left_out(self) -> list[int]: ...

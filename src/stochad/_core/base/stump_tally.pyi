from typing import final

from stochad._base.types import Floats
from stochad._core.base.tally import Tally

@final
class StumpTally(Tally):
    def table(self, column: int) -> Floats: ...
    def least_loss(self, oriented: bool) -> float: ...

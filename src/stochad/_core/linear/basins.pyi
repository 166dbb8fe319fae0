from stochad._base.types import Floats
from stochad._core.linear.cooling_pool import CoolingPool

SEARCH_PASSES: int

def summarise(X: Floats, losses: Floats, most: int, near: float) -> tuple[Floats, Floats]: ...
def search(pool: CoolingPool, points: Floats, losses: Floats, starts: int, key: int) -> float: ...

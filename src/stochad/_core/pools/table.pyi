from collections.abc import Callable

from typing_extensions import disjoint_base

from stochad._base.types import Floats, Indices
from stochad._core.base.pool import Pool

@disjoint_base
class TablePool(Pool):
    def __init__(
        self,
        evaluate: Callable[[Floats], Indices],
        size: int,
        width: int,
        outputs: int,
        eta: float,
        log_prior: Floats | None = None,
    ) -> None: ...

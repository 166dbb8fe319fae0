from collections.abc import Callable

from typing_extensions import disjoint_base

from stochad._types import Floats

FORMS: dict[str, int]

@disjoint_base
class TargetLoss:
    @property
    def kind(self) -> str: ...
    @property
    def quantile(self) -> float: ...
    @property
    def convex(self) -> bool: ...
    @property
    def function(self) -> Callable[[float, float], float] | None: ...
    def __init__(
        self,
        loss: str | Callable[[float, float], float] = "absolute",
        quantile: float = 0.5,
        convex: bool = False,
    ) -> None: ...
    def values(self, predictions: Floats, targets: Floats) -> Floats: ...

from typing import final

from stochad._base.types import Floats, Indices, State
from stochad._core.auto.ensemble import Ensemble

@final
class Fitting:
    def __init__(
        self,
        ensemble: Ensemble,
        importance: Floats,
        is_regression: bool,
        robust: bool,
        params: dict[str, float],
    ) -> None: ...
    def begin(self, span: int, classes: list[int], victims: Indices, key: int) -> None: ...
    def finish(self) -> None: ...
    def state(self) -> State: ...
    def restore(self, state: State) -> None: ...

from typing import Any, final

from numpy.typing import NDArray

from stochad._base.types import Floats, Indices

@final
class Exp4Kernel:
    key: int
    def __init__(
        self,
        experts: int,
        actions: int,
        eta: float,
        gamma: float,
        implicit: bool,
        loss_range: tuple[float, float],
        key: int,
        widest: int = 8,
    ) -> None: ...
    @property
    def rounds(self) -> int: ...
    @property
    def draws(self) -> int: ...
    def weights(self) -> Floats: ...
    def totals(self) -> Floats: ...
    def restore(self, totals: Floats, rounds: int, draws: int) -> None: ...
    def policy(self, advice: NDArray[Any], out: Floats) -> bool: ...
    def draw(self, policy: Floats) -> int: ...
    def learn(self, advice: NDArray[Any], action: int, loss: float, probability: float) -> None: ...
    def play(
        self,
        advice: NDArray[Any],
        losses: NDArray[Any],
        policies: Floats,
        chosen: Indices,
        probabilities: Floats,
        paid: Floats,
        expected: Floats,
    ) -> int: ...

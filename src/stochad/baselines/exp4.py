"""Exp4 on a fixed list of hypotheses."""

import math
from typing import Any

from stochad._base.checks import whole_number
from stochad._base.seeds import Seed
from stochad._base.types import Floats
from stochad.baselines._hypotheses import Experts
from stochad.baselines._steps import Bandit
from stochad.learners import exp4


class Exp4(Bandit):
    """Exponential weights on estimated losses, with uniform exploration (Auer and others, 2002).

    This is `stochad.Exp4(ix=False)`, with advice from hypotheses.

    Args:
        experts: A `Finite`, a list of functions, or a grid such as `Thresholds().grid(X)`.
        actions: The actions, or their number.
        rounds: The horizon n, which sets eta = sqrt(2 ln N / (n m)) and
            gamma = min(1/2, sqrt(m ln N / n)), and gives `bounds.exp4`. Without it both shrink as
            rounds pass.
        seed: Fixes the draws.

    Example:
        >>> bandit = Exp4([lambda x: 0, lambda x: 1], rounds=100, seed=0)
        >>> bandit.learn(0.0, action=0, loss=1.0, probability=0.5)
        >>> bandit.policy(0.0).round(2).tolist()
        [0.46, 0.54]
    """

    def __init__(
        self, experts: Any, actions: Any = 2, *, rounds: int | None = None, seed: Seed = None
    ) -> None:
        super().__init__(actions, seed)
        self._experts = Experts(experts, self._labels)
        size = self._experts.size
        count = len(self._labels)
        eta = None
        if rounds is not None:
            eta = math.sqrt(2 * math.log(size) / (whole_number("rounds", rounds, 1) * count))
        self._kernel = exp4.Exp4(size, count, eta or None, ix=False, seed=0)

    def _policy(self, row: Floats) -> Floats:
        return self._kernel.policy(self._experts.outputs(row))

    def _learn(self, row: Floats, action: int, loss: float, probability: float) -> None:
        self._kernel.learn(self._experts.outputs(row), action, loss, probability)

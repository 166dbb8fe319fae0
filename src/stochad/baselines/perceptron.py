"""The perceptron."""

from typing import Any

import numpy as np

from stochad._base.seeds import Seed
from stochad._base.types import Floats
from stochad.baselines._steps import Classifier


class Perceptron(Classifier):
    """Predict the sign of w.x, and add y x to w when y w.x <= 0 (Rosenblatt, 1958).

    A 1 is appended to x, and the second class is y = +1. Given losses, the cheaper class is the
    label. Its mistakes are bounded by a rival's hinge loss, not by the rival's mistakes.

    Args:
        classes: The labels, or their number.
        seed: Fixes every random choice.

    Example:
        >>> learner = Perceptron()
        >>> for x, y in [(2, 1), (-2, 0)]:
        ...     learner.learn(x, y)
        >>> learner.predict(1), learner.predict(-1)
        (1, 0)
    """

    def __init__(self, classes: Any = 2, *, seed: Seed = None) -> None:
        super().__init__(classes, seed)
        self._require_two_classes()
        self._weights = np.empty(0)

    @np.errstate(all="ignore")
    def _score(self, row: Floats) -> float:
        return float(self._finite(self._weights @ np.append(row, 1))) if self.rounds else 0.0

    def _policy(self, row: Floats) -> Floats:
        return self._certainly(self._score(row) > 0)

    def _learn(self, row: Floats, losses: Floats) -> None:
        y = np.sign(losses[0] - losses[1])
        x = np.append(row, 1)
        if y * self._score(row) <= 0:
            with np.errstate(over="ignore"):
                self._weights = self._finite(y * x + (self._weights if self.rounds else 0))

"""Selective sampling with a ridge model."""

from typing import Any

import numpy as np

from stochad._base.checks import positive_number
from stochad._base.seeds import Seed
from stochad._base.types import Floats
from stochad.baselines._steps import Classifier


class BBQ(Classifier):
    """Ridge regression that uses a label only when unsure (Cesa-Bianchi and others, 2009).

    It predicts the sign of x' A^-1 b, with a 1 appended to x and the second class as y = +1. In
    round t, if v = x' A^-1 x has v / (1 + v) > t^-kappa, it adds x x' to A and y x to b. It is made
    for adversarial inputs whose labels follow a linear model.

    Attributes:
        queries: How many labels it has used.

    Args:
        classes: The labels, or their number.
        kappa: How fast the threshold for a query falls.
        seed: Fixes every random choice.

    Example:
        >>> learner = BBQ()
        >>> for x, y in [(2, 1), (-2, 0)] * 50:
        ...     learner.learn(x, y)
        >>> learner.predict(1), learner.queries < 25
        (1, True)
    """

    def __init__(self, classes: Any = 2, *, kappa: float = 0.5, seed: Seed = None) -> None:
        super().__init__(classes, seed)
        self._require_two_classes()
        self._kappa = positive_number("kappa", kappa)
        self.queries = 0
        self._root = np.empty((0, 0))  # A^-1 = root root', which rounding cannot make indefinite
        self._weights = np.empty(0)  # A^-1 b

    @np.errstate(all="ignore")
    def _policy(self, row: Floats) -> Floats:
        score = float(self._finite(self._weights @ np.append(row, 1))) if self.queries else 0.0
        return self._certainly(score > 0)

    @np.errstate(all="ignore")
    def _learn(self, row: Floats, losses: Floats) -> None:
        y = np.sign(losses[0] - losses[1])
        x = np.append(row, 1)
        root = self._root if self.queries else np.eye(len(x))
        weights = self._weights if self.queries else np.zeros(len(x))
        whitened = x @ root
        v = self._finite(whitened @ whitened)
        if v / (1 + v) > (self.rounds + 1) ** -self._kappa:
            gain = root @ whitened / (1 + v)
            self._weights = self._finite(weights + gain * (y - weights @ x))
            self._root = root - np.outer(gain, whitened) / (1 + (1 + v) ** -0.5)
            self.queries += 1

"""Hallucination, for inputs known in advance."""

import math
from typing import Any

import numpy as np

from stochad._base.arrays import number_table
from stochad._base.seeds import Seed
from stochad.baselines.erm import OnlineERM
from stochad.spaces.base import first_occurrences


class KakadeKalai(OnlineERM):
    """ERM on the past rounds and on random labels for the inputs to come (Kakade and Kalai, 2005).

    Each distinct input gets a whole number r, uniform in [-R, R] with R = ceil(n^(1/4)), and counts
    as |r| rounds of the second class if r > 0, or else of the first. These are drawn once, so the
    policy is certain, and the n^(3/4) rate holds only against labels fixed in advance.

    Args:
        space: The hypotheses.
        known_inputs: All n inputs, in any order.
        classes: The two labels.
        seed: Fixes the random labels.

    Example:
        >>> import stochad as sa
        >>> learner = KakadeKalai(sa.Thresholds(), known_inputs=[0, 1] * 10, seed=0)
        >>> for x in [0, 1] * 5:
        ...     learner.learn(x, x)
        >>> learner.predict(0), learner.predict(1)
        (0, 1)
    """

    def __init__(
        self, space: Any, known_inputs: Any, classes: Any = 2, *, seed: Seed = None
    ) -> None:
        super().__init__(space, classes, seed=seed)
        self._require_two_classes()
        rows = number_table("known_inputs", known_inputs)
        if len(rows) == 0:
            raise ValueError("known_inputs has no rows")
        most = math.isqrt(math.isqrt(len(rows) - 1)) + 1
        rows = rows[first_occurrences(rows)]
        copies = self._generator(0).integers(-most, most, len(rows), endpoint=True)
        for row, count in zip(rows, copies, strict=True):
            self._past.add(row, np.maximum([count, -count], 0.0))
        self._leader = self._past.leader(rows[0])
        self._width = rows.shape[1]

"""Explore once, then exploit for longer and longer."""

import math
from typing import Any

import numpy as np

from stochad._base.checks import positive_number
from stochad._base.seeds import Seed
from stochad._base.types import Floats
from stochad.baselines._hypotheses import Past, output
from stochad.baselines._steps import Bandit
from stochad.spaces.base import Hypothesis
from stochad.spaces.finite import Finite


class EpochGreedy(Bandit):
    """A bandit for i.i.d. inputs and losses, with rate n^(2/3) (Langford and Zhang, 2007).

    Cycle j tries one uniform action. Then for ceil(c sqrt(j / (m ln N))) rounds it plays the
    hypothesis with the most estimated reward on all the uniform rounds. N is the size of a
    `Finite`, and for other spaces the most ways in which they can label j inputs.

    Args:
        space: The hypotheses to compete with.
        actions: The actions, or their number.
        c: Scales the spells between exploring rounds.
        seed: Fixes every random choice.

    Example:
        >>> import stochad as sa
        >>> bandit = EpochGreedy(sa.Thresholds(), actions=2, seed=0)
        >>> bandit.policy(0.3).tolist()
        [0.5, 0.5]
        >>> bandit.learn(0.3, action=1, loss=0.0, probability=0.5)
        >>> bandit.choose(0.3)
        (1, 1.0)
    """

    def __init__(self, space: Any, actions: Any = 2, *, c: float = 1.0, seed: Seed = None) -> None:
        super().__init__(actions, seed)
        self._c = positive_number("c", c)
        self._past = Past(space, self._labels)
        self._leader: Hypothesis | None = None
        self._exploit_until = 0.0

    def _policy(self, row: Floats) -> Floats:
        if self._leader is None or self.rounds >= self._exploit_until:
            return np.full(len(self._labels), 1 / len(self._labels))
        return self._certainly(output(self._leader, row))

    def _learn(self, row: Floats, action: int, loss: float, probability: float) -> None:
        if self.rounds < self._exploit_until:
            return
        self._leader = self._past.add_and_lead(
            row, self._certainly(action) * (loss - 1) / probability
        )
        space = self._past.space
        cycle = self._past.count
        actions = len(self._labels)
        if isinstance(space, Finite):
            size = len(space.functions)
        else:
            size = space.patterns(cycle, len(row), actions)
        length = self._c * math.sqrt(cycle / (actions * math.log(max(size, 2))))
        self._exploit_until = self.rounds + 1 + length

"""Agnostic Online Learning, for a small class on a small domain."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from stochad._base.arrays import number_table
from stochad._base.checks import RowError, whole_number
from stochad._base.seeds import Seed
from stochad._base.types import Floats
from stochad.baselines._hypotheses import checked_space
from stochad.baselines._steps import Classifier
from stochad.spaces.base import GridTooLarge

_MOST_PATTERNS = 256
_MOST_SUBSETS = 100_000


class AgnosticOnline(Classifier):
    """Exponential weights over runs of the optimal online learner (Ben-David and others, 2009).

    There is an expert for each set of at most Ldim rounds. It keeps the hypotheses that agree with
    its own predictions, and predicts the class whose part of them has the larger Littlestone
    dimension, except that in those rounds it predicts the other. Experts in the same state are
    added up, so their number, about rounds^Ldim, costs nothing.

    Args:
        space: The hypotheses. They may label `domain` in at most 256 ways.
        domain: Every input that can occur.
        rounds: The horizon, past which it cannot play.
        classes: The two labels.
        seed: Fixes the draws.

    Attributes:
        littlestone_dimension: That of `space` on `domain`.

    Example:
        >>> import stochad as sa
        >>> learner = AgnosticOnline(sa.Thresholds(oriented=True), domain=range(7), rounds=100)
        >>> learner.littlestone_dimension
        3
    """

    def __init__(
        self, space: Any, domain: Any, rounds: int, classes: Any = 2, *, seed: Seed = None
    ) -> None:
        super().__init__(classes, seed)
        self._require_two_classes()
        self._horizon = whole_number("rounds", rounds, 1)
        rows = number_table("domain", domain)
        grid = checked_space(space, self._labels).grid(rows)
        if grid.size > _MOST_PATTERNS:
            raise GridTooLarge(
                f"{space!r} labels this domain in {grid.size:,} ways; {_MOST_PATTERNS} would fit"
            )
        # A set of hypotheses is an int with a bit for each.
        self._positive = {
            tuple(row): sum(bit << member for member, bit in enumerate(column))
            for row, column in zip(rows.tolist(), grid.predict(rows).T.tolist(), strict=True)
        }
        self._width = rows.shape[1]
        self._dimensions = {0: -1}
        everything = 2**grid.size - 1
        self.littlestone_dimension = self._dimension(everything)
        experts = self._log_plans(self._horizon, self.littlestone_dimension)
        self._eta = math.sqrt(8 * experts / self._horizon)
        # By (hypotheses kept, flips left), the log of the total weight of the pasts that led there.
        self._states = {(everything, self.littlestone_dimension): 0.0}

    def _dimension(self, kept: int) -> int:
        if kept not in self._dimensions:
            if len(self._dimensions) > _MOST_SUBSETS:
                raise GridTooLarge(
                    "the Littlestone dimension is out of reach; use a smaller domain"
                )
            parts = {kept & positive for positive in self._positive.values()}
            parts = {min(part, kept ^ part, key=int.bit_count) for part in parts}
            depth = 0
            for part in sorted(parts, key=int.bit_count, reverse=True):
                # A set of k hypotheses has a dimension of at most log2(k).
                if part.bit_count().bit_length() <= depth:
                    break
                depth = max(depth, 1 + min(self._dimension(part), self._dimension(kept ^ part)))
            self._dimensions[kept] = depth
        return self._dimensions[kept]

    @staticmethod
    def _log_plans(rounds: int, flips: int) -> float:
        return math.log(sum(math.comb(rounds, count) for count in range(flips + 1)))

    def _moves(self, row: Floats) -> Iterator[tuple[int, int, int, float]]:
        """For each state, without and with a flip: its output, its next state, its log weight."""
        positive = self._positive.get(tuple(row.tolist()))
        if positive is None:
            raise RowError(self.rounds, f"x = {row.tolist()} is not in the domain")
        if self.rounds == self._horizon:
            raise RowError(self.rounds, f"the learner was set up for {self._horizon:,} rounds")
        for (kept, flips), log_weight in self._states.items():
            parts = kept & ~positive, kept & positive
            usual = int(self._dimension(parts[1]) > self._dimension(parts[0]))
            yield usual, parts[usual], flips, log_weight
            if flips:
                yield 1 - usual, parts[1 - usual], flips - 1, log_weight

    def _policy(self, row: Floats) -> Floats:
        outputs, _, flips, logs = zip(*self._moves(row), strict=True)
        later = self._horizon - self.rounds - 1
        plans = np.array([self._log_plans(later, left) for left in range(max(flips) + 1)])
        log_weights = plans[list(flips)] + logs
        mass = np.bincount(outputs, np.exp(log_weights - log_weights.max()), 2)
        return mass / mass.sum()

    def _learn(self, row: Floats, losses: Floats) -> None:
        states: dict[tuple[int, int], float] = {}
        for output, kept, flips, log_weight in self._moves(row):
            charged = log_weight - self._eta * losses[output]
            states[kept, flips] = np.logaddexp(states.get((kept, flips), -math.inf), charged)
        self._states = states

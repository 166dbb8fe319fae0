"""What a policy would have earned, from another policy's log, with an interval."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from stochad._base.saved import saved_array
from stochad._base.types import Floats, State

BINS = 256
HEAVIEST = 1e100
FEW_ROWS = 30
OCTAVES = 64  # of the weights of actions that the log did not try
SURE = 2.6  # standard errors by which the weights must fall short before coverage is doubted


@dataclass(frozen=True)
class Estimate:
    """A policy's mean reward a round, or a page, as a log shows it.

    Attributes:
        value: The self-normalised estimate. If the log never tried what the policy plays, it is
            only `logged_value`.
        low: The interval's lower end.
        high: Its upper end.
        effective_rows: How many of the policy's own rounds the log is worth.
        logged_value: The mean reward in the log.
        alpha: The chance that the interval misses. It is approximate.
        caveat: Why the log cannot support the estimate, or "" if it can.
        learned_rows: How many rows were left out because the policy had learned them.
    """

    value: float
    low: float
    high: float
    effective_rows: float
    logged_value: float
    alpha: float
    caveat: str
    learned_rows: int = 0

    def __str__(self) -> str:
        left_out = ""
        if self.learned_rows:
            left_out = f"{self.learned_rows:,} rows that the policy had learned were left out. "
        return (
            f"{self.value:.4g} ({1 - self.alpha:.0%} interval {self.low:.4g} to {self.high:.4g}), "
            f"from {self.effective_rows:,.0f} effective rows; the log's own value is "
            f"{self.logged_value:.4g}. {left_out}{self.caveat}"
        ).strip()


class LogSums:
    """A log in bounded memory. A row's weight is the policy's probability over the log's."""

    def __init__(self, low: float, high: float) -> None:
        self._low = low
        self._span = high - low
        # By reward r, scaled to [0, 1], the sums of 1, r, w, w r, w^2, w^2 r and w^2 r^2.
        self._sums = np.zeros((BINS, 7))
        self._heaviest = 0.0
        # By octave of weight, the policy's chances of the actions that were not tried.
        self._untried = np.zeros(OCTAVES)

    @property
    def rows(self) -> int:
        return int(self._sums[:, 0].sum())

    def add(self, own: Floats, logged: Floats, rewards: Floats) -> None:
        w = importance_weights(own, logged)
        r = (rewards - self._low) / self._span
        terms = np.column_stack([np.ones(len(r)), r, w, w * r, w * w, w * w * r, (w * r) ** 2])
        np.add.at(self._sums, np.minimum(r * BINS, BINS - 1).astype(np.intp), terms)
        self._heaviest = float(w.max(initial=self._heaviest))
        # The rest of the policy had at most the rest of the log's chance, so it weighs this much.
        rest = np.maximum(1 - own, 0)
        weights = rest / np.maximum(1 - logged, 2.0 ** (1 - OCTAVES))
        np.add.at(self._untried, np.log2(np.maximum(weights, 1)).astype(np.intp), rest)

    def _unseen_weight(self) -> float:
        """The most that rows could weigh which are so rare that this log may well have none."""
        at_least = self._untried[::-1].cumsum()[::-1]
        return float(np.minimum(2.0 ** np.arange(OCTAVES), at_least).max())

    def estimate(self, alpha: float, design_effect: float = 1) -> Estimate:
        """`design_effect` is how much larger the variance is than if rows were independent."""
        rows, rewards, weight, earned, squares = self._sums.sum(axis=0)[:5].tolist()
        if squares == 0:
            caveat = "The log never tried what the policy plays, so it cannot say what that earns."
            return self._in_units(rewards / rows, 0, 1, 0, alpha, caveat)
        value = min(earned / weight, 1)
        effective = weight * weight / squares
        caveat = ""
        low, high = (self._end(value, extreme, alpha, design_effect) for extreme in (0, 1))
        # Weights average 1 if the log could try all that the policy plays.
        covered = weight / rows
        error = math.sqrt(design_effect * max(squares / rows - covered**2, 0) / rows)
        if covered + SURE * (error + self._heaviest / rows) < 1:
            least = max(covered - SURE * error, 0)
            low = least * low
            high = least * high + 1 - least
            caveat = (
                f"The log seems never to have tried about {1 - covered:.0%} of what the policy "
                "plays; the interval lets that part earn anything."
            )
        elif effective < FEW_ROWS * design_effect:
            caveat = "Too few of the log's rows agree with the policy to support an answer."
        elif covered - 2 * SURE * error > 1.001:
            caveat = f"The weights average {covered:.3g}, not 1: check the log's probabilities."
        return self._in_units(value, low, high, effective, alpha, caveat)

    def _end(self, value: float, extreme: float, alpha: float, design_effect: float) -> float:
        """The value towards `extreme` that the log only just fails to reject.

        The weighted excesses of reward above a value and below it are each taken as a gamma
        variable, after Fay and Feuer (1997). One more row is counted, as heavy as any that was seen
        or missed, with the extreme reward. With equal weights and clicks this is Clopper and
        Pearson's interval.
        """
        from scipy.special import betainc

        heaviest = max(self._heaviest, self._unseen_weight())
        w, wr, ww, wwr, wwrr = (self._sums[:, 2:] / heaviest ** np.array([1, 1, 2, 2, 2])).T

        def is_plausible(guess: float) -> bool:
            excess = np.append(wr - guess * w, extreme - guess) * (1 if extreme else -1)
            squares = np.append(wwrr - 2 * guess * wwr + guess**2 * ww, (extreme - guess) ** 2)
            means = np.array([excess[excess > 0].sum(), -excess[excess < 0].sum()])
            variances = np.array([squares[excess > 0].sum(), squares[excess < 0].sum()])
            if not (means * variances > 0).all():
                return bool(means[0] >= means[1])
            shapes = means**2 / variances / design_effect
            scales = variances / means
            return bool(betainc(shapes[1], shapes[0], scales[0] / scales.sum()) > alpha / 2)

        near = value
        far = extreme
        for _ in range(50):
            middle = (near + far) / 2
            near, far = (middle, far) if is_plausible(middle) else (near, middle)
        return far

    def _in_units(
        self, value: float, low: float, high: float, effective: float, alpha: float, caveat: str
    ) -> Estimate:
        logged = float(self._sums[:, 1].sum()) / self.rows
        value, low, high, logged = (self._low + self._span * v for v in (value, low, high, logged))
        return Estimate(value, low, high, effective, logged, alpha, caveat)

    def state(self) -> State:
        return {
            "sums": self._sums.copy(),
            "heaviest": self._heaviest,
            "untried": self._untried.copy(),
        }

    def restore(self, state: State) -> None:
        self._sums = saved_array(state, "sums", BINS, 7)
        self._heaviest = float(state["heaviest"])
        if state["untried"] is not None:
            self._untried = saved_array(state, "untried", OCTAVES)


def importance_weights(own: Floats, logged: Floats) -> Floats:
    return own / np.maximum(logged, 1 / HEAVIEST)

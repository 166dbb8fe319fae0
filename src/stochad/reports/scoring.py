"""The losses and the calibration of some rounds, for classes and for targets."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stochad._base.types import Floats
from stochad._core.base.losses import TargetLoss

LEAST_CHANCE = 1e-6  # so that a class that was not yet known has a finite loss
LEAST_EXCEPTIONS = 5  # to the usual label, in rounds from which anything is concluded


class Rounds(NamedTuple):
    """The columns of a journal's entries."""

    said: Floats
    truth: Floats
    top: Floats
    weight: Floats

    def mean(self, values: ArrayLike) -> float:
        return float(np.average(np.asarray(values, float), weights=self.weight))


class Scoring(ABC):
    measure: str

    @abstractmethod
    def losses(self, rounds: Rounds) -> tuple[Floats, Floats]:
        """In each round, the learner's and that of the best constant."""

    @abstractmethod
    def calibration(self, rounds: Rounds) -> tuple[float, float, str]:
        """What was expected, what was observed, and a sentence on them."""

    def is_telling(self, rounds: Rounds) -> bool:
        """Whether the labels vary enough for the guess to be a yardstick."""
        usual = np.unique(rounds.truth, return_counts=True)[1].max()
        return bool(len(rounds.truth) - usual >= LEAST_EXCEPTIONS)


class ClassScoring(Scoring):
    """`classes` are in the lanes' order."""

    measure = "log loss"

    def __init__(self, classes: Sequence[Hashable]) -> None:
        self._classes = classes

    def losses(self, rounds: Rounds) -> tuple[Floats, Floats]:
        labels = np.unique(rounds.truth, return_inverse=True)[1]
        frequencies = np.bincount(labels, rounds.weight) / rounds.weight.sum()
        own, guess = np.clip([rounds.said, frequencies[labels]], LEAST_CHANCE, 1)
        return np.log(1 / own), np.log(1 / guess)

    def calibration(self, rounds: Rounds) -> tuple[float, float, str]:
        if len(self._classes) != 2:
            expected = rounds.mean(rounds.top)
            observed = rounds.mean(rounds.said >= rounds.top)
            words = f"It gave its likeliest class {expected:.1%} on average, and that was right"
        else:
            rarer = int(rounds.mean(rounds.truth) <= 0.5)
            label = self._classes[rarer]
            is_rarer = rounds.truth == rarer
            expected = rounds.mean(np.where(is_rarer, rounds.said, 1 - rounds.said))
            observed = rounds.mean(is_rarer)
            words = f"Its mean forecast of class {label!r} was {expected:.1%}, and that came"
        return expected, observed, f"{words} {observed:.1%} of the time."


class TargetScoring(Scoring):
    def __init__(self, loss: TargetLoss) -> None:
        self._loss = loss
        self.measure = "loss" if loss.function else f"{loss.kind} loss"

    def losses(self, rounds: Rounds) -> tuple[Floats, Floats]:
        said, targets = np.ascontiguousarray([rounds.said, rounds.truth])
        constants = [rounds.mean(targets), *np.quantile(targets, [0.5, self._loss.quantile])]
        guesses = [self._loss.values(np.full(len(targets), one), targets) for one in constants]
        return self._loss.values(said, targets), min(guesses, key=rounds.mean)

    def calibration(self, rounds: Rounds) -> tuple[float, float, str]:
        if self._loss.kind not in ("absolute", "pinball"):
            expected = rounds.mean(rounds.said)
            observed = rounds.mean(rounds.truth)
            words = f"Its predictions averaged {expected:.4g}, and the targets {observed:.4g}."
            return expected, observed, words
        expected = 1 - self._loss.quantile if self._loss.kind == "pinball" else 0.5
        observed = rounds.mean(rounds.truth > rounds.said)
        words = f"{observed:.1%} of targets were above its prediction; it aims for {expected:.1%}."
        return expected, observed, words

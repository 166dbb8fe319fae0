"""What classifiers and bandits share: finitely many outputs, and games played on them."""

from abc import abstractmethod
from typing import Any

import numpy as np

from stochad._base.types import Floats, Indices
from stochad._core.adversary import play_adaptive
from stochad.data.losses import LossRange
from stochad.learners.base import Learner, Lessons
from stochad.spaces.base import Space
from stochad.spaces.custom import CustomSpace


class DiscreteLearner(Learner):
    """Its plain-named methods are for the rest of the package, and are not public."""

    _range: LossRange

    @abstractmethod
    def _matrix(self, classes: int) -> Floats:
        """The loss of each output for each true class, in the user's units."""

    def _cold_space(self) -> Space:
        return self._settings.recipe.cold_space(self._labels.values)

    def _in_units(self, loss: float, weight: float) -> float:
        return self._range.unscaled(loss, weight)

    def policy_many(self, X: Any) -> Floats:
        """`policy` for each row."""
        with self._lock:
            return self._predict_rows(X, drawing=False)[1][:, self._labels.order]

    def look_ahead(self, X: Floats) -> int:
        """Let a space written in Python take a block of the coming rows. Returns its length."""
        if not isinstance(self._cold_space(), CustomSpace):
            return len(X)
        with self._lock:
            return self._loop.look_ahead(X) if self.rounds else 1

    def play_game(
        self, X: Floats, labels: Indices, turns: Indices, confidence: float
    ) -> tuple[Indices, Floats]:
        """The choices and policies of a whole game. `labels` is left with what `react` gave."""
        costs = self._matrix(len(self._labels))
        if not self._range.low <= costs.min() <= costs.max() <= self._range.high:
            raise ValueError("a label's losses, 0 and 1, are outside the learner's loss_range")
        costs = self._range.scaled(costs)
        with self._lock:
            batch = self._read_table(X, learning=True)
            if labels.min() >= 0 and np.array_equal(labels, turns):
                (record,) = self._play(
                    batch, Lessons(costs.take(labels, axis=0), labels), 0, len(X)
                )
                return record.choices, record.policies
            self._resize(batch.arrivals.get(0, self._schema))
            if self._settings.paper:
                self._cold.check_ahead(batch.table)
            self._load_from_batch(batch, 0)
            return play_adaptive(self._loop, batch.table, labels, turns, confidence, costs)

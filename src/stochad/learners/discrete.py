"""What classifiers and bandits share: finitely many outputs, and games played on them."""

from typing import Any, TypeVar

import numpy as np

from stochad._base.types import Floats, Indices
from stochad._core.adversary import play_adaptive
from stochad.learners.base import Learner
from stochad.learners.lessons import Lessons
from stochad.learners.predictors import DiscretePredictor
from stochad.spaces.custom import CustomSpace

Own = TypeVar("Own", bound=DiscretePredictor)


class DiscreteLearner(Learner[Own]):
    """Its plain-named methods are for the rest of the package, and are not public."""

    def policy_many(self, X: Any) -> Floats:
        """`policy` for each row."""
        return self._predictor.policy_many(X)

    def look_ahead(self, X: Floats) -> int:
        """Let a space written in Python take a block of the coming rows. Returns its length."""
        if not isinstance(self._predictor.cold_space(), CustomSpace):
            return len(X)
        with self._lock:
            return self._loop.look_ahead(X) if self.rounds else 1

    def play_game(
        self, X: Floats, labels: Indices, turns: Indices, confidence: float
    ) -> tuple[Indices, Floats]:
        """The choices and policies of a whole game. `labels` is left with what `react` gave."""
        predictor = self._predictor
        costs = predictor.matrix(len(predictor.labels))
        if not predictor.range.low <= costs.min() <= costs.max() <= predictor.range.high:
            raise ValueError("a label's losses, 0 and 1, are outside the learner's loss_range")
        costs = predictor.range.scaled(costs)
        with self._lock:
            batch = predictor.read_table(X, learning=True)
            if labels.min() >= 0 and np.array_equal(labels, turns):
                given = costs.take(labels, axis=0)
                (record,) = self._play(batch, Lessons(given, labels), 0, len(X))
                return record.choices, record.policies
            predictor.fit(batch.arrivals.get(0, predictor.built_schema))
            if predictor.settings.paper:
                predictor.cold.check_ahead(batch.table)
            predictor.load_from_batch(batch, 0)
            return play_adaptive(self._loop, batch.table, labels, turns, confidence, costs)

"""What the predictors of classes and of actions share."""

from __future__ import annotations

from abc import abstractmethod

from stochad._base.types import Floats
from stochad.data.losses import LossRange
from stochad.learners.predictors.base import Predictor
from stochad.spaces.base import Space


class DiscretePredictor(Predictor):
    """It has finitely many outputs, and losses in a range."""

    range: LossRange

    @abstractmethod
    def matrix(self, classes: int) -> Floats:
        """The loss of each output for each true class, in the user's units."""

    def cold_space(self) -> Space:
        return self.settings.recipe.cold_space(self.labels.values)

    def in_units(self, loss: float, weight: float) -> float:
        return self.range.unscaled(loss, weight)

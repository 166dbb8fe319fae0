"""What a regression pool knows of its learner: the range of the targets, and the round."""

from stochad._core.draws cimport keyed_uniform
from stochad._core.target_loss cimport CUSTOM, PINBALL

cdef double LARGEST_COST = 1e100


cdef class TargetScale:
    """A loss on one range of targets."""

    def __init__(self, TargetLoss loss not None, low, high, unit, steepness):
        self.loss, self.low, self.high, self.unit, self.steepness = loss, low, high, unit, steepness

    cdef double cost(self, double prediction, double target) except? -1 nogil:
        cdef double span = self.high - self.low
        if self.loss.form == CUSTOM:
            return min(self.loss.value(prediction, target) / self.unit, LARGEST_COST)
        return self.cost_at((prediction - self.low) / span, target) if span > 0 else 0

    cdef double cost_at(self, double position, double target) except? -1 nogil:
        cdef double span = self.high - self.low, cost
        if self.loss.form == CUSTOM:
            return self.cost(self.value_at(position), target)
        if span == 0:
            return 0
        # Dividing first keeps the square of a tiny span from underflowing. A target outside the
        # range ends the pool, so its cost need only be finite.
        cost = self.loss.value(position, min(max((target - self.low) / span, -1.0), 2.0))
        if self.loss.form == PINBALL:
            cost /= max(self.loss.quantile, 1 - self.loss.quantile)
        return cost


cdef class Dice:
    """One random number for each round."""

    def __init__(self, uint64_t key):
        self.key = key

    cdef double uniform(self) noexcept nogil:
        return keyed_uniform(self.key, self.round, 0)

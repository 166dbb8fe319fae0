"""The losses of regression, and what a pool knows of the targets' range and of the round."""

from libc.math cimport INFINITY, fabs

from stochad._core.base.random cimport keyed_uniform

import numpy as np

from stochad._base.checks import as_number, open_fraction

FORMS = {"absolute": ABSOLUTE, "squared": SQUARED, "pinball": PINBALL}


cdef class TargetLoss:
    """A named loss, or a callable `loss(prediction, target)` that may be declared `convex`."""

    def __init__(self, loss="absolute", quantile=0.5, convex=False):
        if callable(loss):
            self.kind = "custom"
            self.form = CUSTOM
            self.function = loss
            self.convex = convex
        elif isinstance(loss, str) and loss in FORMS:
            self.kind = str(loss)
            self.form = FORMS[loss]
            self.convex = True
        else:
            raise ValueError(
                "loss must be 'absolute', 'squared', 'pinball' or a callable "
                f"loss(prediction, target), not {loss!r}"
            )
        self.quantile = open_fraction("quantile", quantile)
        if self.form != PINBALL and self.quantile != 0.5:
            raise ValueError(f"quantile={quantile!r} needs loss='pinball'")

    cdef double value(self, double prediction, double target) except? -1 nogil:
        cdef double error = target - prediction
        if self.form == ABSOLUTE:
            return fabs(error)
        if self.form == SQUARED:
            return error * error
        if self.form == PINBALL:
            return self.quantile * error if error >= 0 else (self.quantile - 1) * error
        with gil:
            return self.call_function(prediction, target)

    cdef double call_function(self, double prediction, double target) except? -1:
        result = self.function(prediction, target)
        number = result if isinstance(result, float) else as_number(result)
        if number is None or not 0 <= number < INFINITY:
            raise ValueError(
                f"loss({prediction!r}, {target!r}) gave {result!r}; "
                "it must be a finite number, at least 0"
            )
        return number

    def stand_in(self, function):
        """Measure by `function(prediction, target)` until this is called with what it returned."""
        before = self.function
        self.function = function
        self.form = FORMS[self.kind] if function is None else CUSTOM
        return before

    def values(self, const double[::1] predictions, const double[::1] targets):
        """The loss of each prediction against its target."""
        cdef Py_ssize_t row
        if predictions.shape[0] != targets.shape[0]:
            raise ValueError("there must be one target for each prediction")
        result = np.empty(targets.shape[0])
        cdef double[::1] out = result
        for row in range(targets.shape[0]):
            out[row] = self.value(predictions[row], targets[row])
        return result


cdef double LARGEST_COST = 1e100


cdef class TargetScale:
    """A loss on one range of targets."""

    def __init__(self, TargetLoss loss not None, low, high, unit, steepness):
        self.loss = loss
        self.low = low
        self.high = high
        self.unit = unit
        self.steepness = steepness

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


cdef class RoundRandom:
    """One random number for each round."""

    def __init__(self, uint64_t key):
        self.key = key

    cdef double uniform(self) noexcept nogil:
        return keyed_uniform(self.key, self.round, 0)

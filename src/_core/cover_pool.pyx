"""Exponential weights over a list of real-valued functions."""

from libc.math cimport INFINITY, exp, fabs
from libc.string cimport memcmp, memcpy

from stochad._core.draws cimport pick
from stochad._core.pool cimport Pool
from stochad._core.target_scale cimport Dice, TargetScale
from stochad._core.whitening cimport Whitening

import numpy as np

from stochad._saved import saved_between

# The weights are remade from the losses before any two can have moved apart by exp(DRIFT), and
# at least every 4,096 rounds. Those below exp(-CUTOFF) then count as 0.
cdef double DRIFT = 100
cdef double LEAST_DRIFT = DRIFT / 4096
cdef double CUTOFF = 200
cdef double WORK_BETWEEN_SIGNALS = 1e7
cdef double LARGEST_SAVED = 1e290


cdef class CoverPool(Pool):
    """Plays the weighted mean if the loss is convex, and otherwise one function drawn by weight.

    Its `best_loss` is in the scale's units, less all that the list can have lost to its space.
    """

    cdef TargetScale scale
    cdef Dice dice
    cdef Py_ssize_t size
    cdef double[::1] losses, weights
    cdef double drift, slack

    # At `row`, function i predicts values[choices[i]], and the list may lose `row_slack`.
    cdef double[::1] row, values
    cdef int[::1] choices
    cdef double row_slack
    cdef bint filled
    cdef double[:, ::1] charges  # for each value, its cost and the factor for its weight

    def __init__(self, width, eta, TargetScale scale not None, Dice dice not None, size, values):
        super().__init__(width, 1, eta)
        self.scale, self.dice, self.size = scale, dice, size
        self.losses, self.weights = np.zeros(size), np.ones(size)
        self.row, self.values = np.empty(width), values
        self.choices = np.arange(size, dtype=np.intc)
        self.charges = np.empty((len(values), 2))

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        return min(rows, 1 + <Py_ssize_t>(WORK_BETWEEN_SIGNALS / self.size))

    cdef int evaluate(self) except -1 nogil:
        raise NotImplementedError

    cdef int look(self, const double* x) except -1 nogil:
        if not self.filled or memcmp(x, &self.row[0], self.width * sizeof(double)):
            self.filled = False
            memcpy(&self.row[0], x, self.width * sizeof(double))
            self.evaluate()
            self.filled = True
        return 0

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t index
        cdef double total = 0, mean = 0, low = self.scale.low
        cdef const double* weights = &self.weights[0]
        cdef const double* values = &self.values[0]
        cdef const int* choices = &self.choices[0]
        self.look(x)
        # In twos, which halves the chain of additions that each must wait for the last.
        if self.size % 2:
            total, mean = weights[0], weights[0] * (values[choices[0]] - low)
        for index in range(self.size % 2, self.size, 2):
            total += weights[index] + weights[index + 1]
            mean += (
                weights[index] * (values[choices[index]] - low)
                + weights[index + 1] * (values[choices[index + 1]] - low)
            )
        if self.scale.loss.convex:
            out[0] = min(low + mean / total, self.scale.high)
        else:
            index = pick(&self.weights[0], self.size, total * self.dice.uniform())
            out[0] = self.values[self.choices[index]]
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef Py_ssize_t index
        cdef double least = INFINITY, most = 0
        cdef double* losses = &self.losses[0]
        cdef double* weights = &self.weights[0]
        cdef const double* charges = &self.charges[0, 0]
        cdef const double* charge
        cdef const int* choices = &self.choices[0]
        self.look(x)
        for index in range(self.values.shape[0]):
            self.charges[index, 0] = self.scale.cost(self.values[index], loss[0])
            least, most = min(least, self.charges[index, 0]), max(most, self.charges[index, 0])
        for index in range(self.values.shape[0]):
            self.charges[index, 1] = exp(self.eta * (least - self.charges[index, 0]))
        for index in range(self.size):
            charge = charges + 2 * choices[index]
            losses[index] += charge[0]
            weights[index] *= charge[1]
        self.slack += self.row_slack
        self.drift += max(self.eta * (most - least), LEAST_DRIFT)
        if self.drift > DRIFT:
            self.reweigh()
        return 0

    cdef void reweigh(self) noexcept nogil:
        cdef Py_ssize_t index
        cdef double least = INFINITY, exponent
        for index in range(self.size):
            least = min(least, self.losses[index])
        for index in range(self.size):
            exponent = self.eta * (self.losses[index] - least)
            self.weights[index] = exp(-exponent) if exponent < CUTOFF else 0
        self.drift = 0

    def heaviest(self, count):
        """At most `count` pairs (share of the weight, index of the function)."""
        weights = np.asarray(self.weights)
        order = np.argsort(self.losses, kind="stable")[:count]
        return list(zip((weights[order] / weights.sum()).tolist(), order.tolist()))

    def best_loss(self):
        return float(np.min(self.losses)) - self.slack

    def state(self):
        return {"losses": np.array(self.losses), "slack": np.array(self.slack)}

    def restore(self, state):
        self.losses = saved_between(state, "losses", 0, LARGEST_SAVED, self.size)
        self.slack = saved_between(state, "slack", 0, LARGEST_SAVED)
        self.reweigh()


cdef class FunctionPool(CoverPool):
    """Python functions, held to the range. `checked(index, x, output)` reads an unusual output."""

    cdef tuple functions
    cdef object checked

    def __init__(self, width, eta, scale, dice, functions, checked):
        super().__init__(width, eta, scale, dice, len(functions), np.empty(len(functions)))
        self.functions, self.checked = tuple(functions), checked

    cdef int evaluate(self) except -1 nogil:
        cdef Py_ssize_t index
        cdef double value
        with gil:
            # Over bytes, so that no function can change the row.
            x = np.frombuffer((<char*>&self.row[0])[:self.width * sizeof(double)])
            for index in range(self.size):
                output = self.functions[index](x)
                value = output if isinstance(output, float) else INFINITY
                if not fabs(value) < INFINITY:
                    value = self.checked(index, x, output)
                self.values[index] = min(max(value, self.scale.low), self.scale.high)
        return 0


cdef class LatticePool(CoverPool):
    """Affine functions whose coefficients are multiples of `spacing`, with the range as [0, 1].

    Each row of `slopes` goes with every constant up to its `reaches` steps from the middle of the
    range. Outputs are rounded to `levels` steps, so a round takes only that many losses and exps.
    """

    cdef Whitening frame
    cdef const int[:, ::1] slopes
    cdef const int[::1] reaches
    cdef double spacing
    cdef int levels

    def __init__(
        self, width, eta, TargetScale scale not None, dice, frame, slopes, reaches, spacing, levels
    ):
        values = np.array([scale.value_at(position) for position in np.linspace(0, 1, levels + 1)])
        super().__init__(width, eta, scale, dice, int((2 * reaches + 1).sum()), values)
        self.frame, self.slopes, self.reaches = frame, slopes, reaches
        self.spacing, self.levels = spacing, levels

    cdef int evaluate(self) except -1 nogil:
        cdef const double* point = self.frame.coordinates(&self.row[0])
        cdef Py_ssize_t run, axis
        cdef int* choices = &self.choices[0]
        cdef int step, reach, length, levels = self.levels
        cdef double top = self.levels, stride = self.spacing * self.levels, middle, error = 1
        for run in range(self.reaches.shape[0]):
            middle, reach = 0, self.reaches[run]
            for axis in range(self.frame.rank):
                middle += self.slopes[run, axis] * point[axis]
            middle = middle * stride + (top + 1) / 2
            # A far run is all at one end. Moved closer, it can be clipped as integers, which the
            # compiler vectorises.
            middle = min(max(middle, -1 - reach * stride), top + 1 + reach * stride)
            length = 2 * reach + 1
            for step in range(length):
                choices[step] = min(max(<int>(middle + (step - reach) * stride), <int>0), levels)
            choices += length
        for axis in range(self.frame.rank):
            error += fabs(point[axis])
        error = (error * self.spacing + 1 / top) / 2 if self.frame.on_hull else 1
        self.row_slack = self.scale.steepness * min(error, 1.0)
        return 0

"""The shape of a regressor's errors, and the one target that may come again and again."""

cimport cython
from libc.math cimport asinh, exp, fabs, sinh

import numpy as np

from stochad._base.saved import saved_array, saved_between

cdef double KNEE = 0.25   # the error from which bins begin to widen
cdef double STEP = 0.07   # of a bin, so that they reach about 1,000 spreads
cdef double PRIOR = 2     # rows of Laplace's distribution
cdef double PERIOD = 16   # rows between sums


cdef inline double error_at(double edge) noexcept nogil:
    return KNEE * sinh(STEP * (edge - BINS // 2))


cdef void sum_up(Histogram self) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(BINS):
        self.below[place + 1] = self.below[place] + self.masses[place]
    cdef double scale = 1 / self.below[BINS]
    for place in range(1, BINS + 1):
        self.below[place] *= scale


@cython.final
cdef class Histogram:
    def __init__(self, double memory):
        self.memory = memory
        self.clear()

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t place
        for place in range(BINS):
            self.masses[place] = PRIOR / 2 * fabs(
                exp(-fabs(error_at(place))) - exp(-fabs(error_at(place + 1)))
            )
        self.rows = 0
        sum_up(self)

    cdef void add(self, double error, double weight, double redundancy) noexcept nogil:
        cdef Py_ssize_t place
        cdef double edge = BINS // 2 + asinh(error / KNEE) / STEP
        self.masses[<Py_ssize_t>min(edge, BINS - 1.0) if edge > 0 else 0] += weight
        self.rows += 1
        if self.rows % PERIOD == 0:
            for place in range(BINS):
                self.masses[place] *= 1 - PERIOD / (self.memory * redundancy)
                self.masses[place] *= self.masses[place] > 1e-200
        if self.rows < 4 * PERIOD or self.rows % PERIOD == 0:
            self.masses[BINS // 2] += 1e-100
            sum_up(self)

    cdef double quantile(self, double level) noexcept nogil:
        cdef Py_ssize_t place = 0, step = BINS // 2
        while step:
            place += step * (self.below[place + step] < level)
            step >>= 1
        cdef double mass = self.below[place + 1] - self.below[place]
        return error_at(place + (min((level - self.below[place]) / mass, 1.0) if mass > 0 else 0.5))

    def state(self):
        tables = {"masses": np.array(self.masses), "below": np.array(self.below)}
        return tables | {"rows": np.array(self.rows)}

    def restore(self, state):
        self.masses = saved_between(state, "masses", 0, 1e100, BINS).tolist()
        self.below = [0, *saved_between(state, "below", 0, 2, BINS + 1)[1:]]
        self.rows = saved_between(state, "rows", 0, 2**62)


cdef double MEMORY = 500
cdef double TRIAL = 32    # rows, before a value can be taken for an atom or be given up
cdef double ENTRY = 0.25  # the share at which it becomes one,
cdef double EXIT = 0.15   # and at which it is given up


@cython.final
cdef class Atom:
    cdef bint add(self, double target, double weight) noexcept nogil:
        cdef bint existed = self.exists
        if self.rows == 0 or (self.rows >= TRIAL and self.share < EXIT):
            self.value = target
            self.rows = self.others = 0
            self.exists = False
        self.rows += 1
        self.share += min(weight / min(self.rows, MEMORY), 1.0) * (
            (target == self.value) - self.share
        )
        if target != self.value:
            self.others += 1
            self.below += ((target < self.value) - self.below) / min(self.others, MEMORY)
        self.exists |= self.rows >= TRIAL and self.share > ENTRY
        return self.exists != existed

    def state(self):
        shares = np.array([self.share, self.below])
        counts = np.array([self.rows, self.others])
        return {"exists": self.exists, "value": np.array(self.value)} | {
            "shares": shares, "counts": counts
        }

    def frozen_state(self):
        """A value on trial may be one row's."""
        return self.state() | {"value": np.array(self.value * self.exists)}

    def restore(self, state):
        self.exists = state["exists"] is True
        self.value = saved_array(state, "value")
        self.share, self.below = saved_between(state, "shares", 0, 1, 2)
        self.rows, self.others = saved_between(state, "counts", 0, 2**62, 2)

"""A forecast of the label from a policy, which is far too sure to be one."""

cimport cython

from stochad._core.base.arrays cimport doubles, load_doubles

import numpy as np

from stochad._base.saved import saved_between

cdef enum:
    KNOTS = 11

# A mass counts towards the two knots around it. Most masses are near 0 or 1, so most knots are.
cdef double[KNOTS] MASSES = [0, 0.001, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.999, 1]
cdef double PRIOR_ROUNDS = 2  # what a knot's own mass is worth, beside its counts
cdef double DOUBT = 0.2       # of that mass, spread over all classes, so that none is ruled out
cdef double MEMORY = 2 ** 14  # a knot's counts are halved here, so that it follows a change


cdef inline Py_ssize_t knot_below(double mass, double* beyond) noexcept nogil:
    # `beyond` gets the share that goes to the next knot.
    cdef Py_ssize_t index, knot = 0
    for index in range(1, KNOTS - 1):
        knot += mass >= MASSES[index]
    beyond[0] = min(max((mass - MASSES[knot]) / (MASSES[knot + 1] - MASSES[knot]), 0.0), 1.0)
    return knot


cdef inline double frequency(const double* counts, double prior) noexcept nogil:
    return (counts[0] + PRIOR_ROUNDS * prior) / (counts[1] + PRIOR_ROUNDS)


cdef inline void count(double* counts, bint came, double weight) noexcept nogil:
    counts[0] += came * weight
    counts[1] += weight
    if counts[1] > MEMORY:
        counts[0] /= 2
        counts[1] /= 2


@cython.final
cdef class Calibration:
    def __init__(self, outputs):
        self.grow(outputs)

    cdef void apply(self, double* masses) noexcept nogil:
        cdef Py_ssize_t label, knot
        cdef double beyond = 0, lower, upper, total = 0
        cdef double kept = 1 - DOUBT, spread = DOUBT / self.outputs
        cdef const double* counts
        if self.labels == 0:
            return
        for label in range(self.outputs):
            knot = knot_below(masses[label], &beyond)
            counts = &self.counts[2 * (label * KNOTS + knot)]
            lower = frequency(counts, kept * MASSES[knot] + spread)
            upper = frequency(counts + 2, kept * MASSES[knot + 1] + spread)
            masses[label] = lower + beyond * (upper - lower)
            total += masses[label]
        for label in range(self.outputs):
            masses[label] /= total

    cdef void observe(self, const double* masses, Py_ssize_t label, double weight) noexcept nogil:
        cdef Py_ssize_t output, knot
        cdef double beyond = 0
        cdef double* counts
        for output in range(self.outputs):
            knot = knot_below(masses[output], &beyond)
            counts = &self.counts[2 * (output * KNOTS + knot)]
            count(counts, output == label, weight * (1 - beyond))
            count(counts + 2, output == label, weight * beyond)
        self.labels += weight

    def grow(self, Py_ssize_t outputs):
        """Add classes after the known ones."""
        self.counts.resize(2 * KNOTS * outputs)
        self.outputs = outputs

    def state(self):
        counts = doubles(self.counts).reshape(self.outputs, KNOTS, 2)
        return {"counts": counts, "labels": np.array(self.labels)}

    def restore(self, state):
        load_doubles(self.counts, saved_between(state, "counts", 0, 1e100, self.outputs, KNOTS, 2))
        self.labels = saved_between(state, "labels", 0, 1e100)

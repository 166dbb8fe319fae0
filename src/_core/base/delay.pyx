"""What the loop measures of labels that come late."""

cimport cython

import numpy as np

from stochad._base.saved import saved_between

cdef enum:
    CLASSES = 16  # more share these places

cdef double PRIOR = 16  # labels of evenly spread classes

# A series' fields: the mean square of its residuals and of their running sum, then that sum.
cdef enum:
    SQUARES
    SUM_SQUARES
    SUMS


cdef double correlation_time(
    double* series, const double* residual, double window, double rounds
) noexcept nogil:
    # The variance of a running sum, over what it would be if its terms were independent.
    cdef Py_ssize_t place
    cdef double square = 0, sum_square = 0, step = 1 / min(rounds, 64 + 8 * window)
    for place in range(CLASSES):
        series[SUMS + place] += residual[place] - series[SUMS + place] / window
        square += residual[place] * residual[place]
        sum_square += series[SUMS + place] * series[SUMS + place]
    series[SQUARES] += step * (square - series[SQUARES])
    series[SUM_SQUARES] += step * (sum_square - series[SUM_SQUARES])
    return series[SUM_SQUARES] / max(series[SQUARES] * max(min(window, rounds) / 2, 1.0), 1e-100)


@cython.final
cdef class Redundancy:
    """Labels that come late and in runs tell the same news many times before anyone can act on it.

    Weights that took each at face value would chase a run that is already over. So this estimates
    the correlation time, within one delay, of the errors and of the labels, and gives the lesser.
    """

    def __cinit__(self):
        self.series = np.zeros((2, SUMS + CLASSES))
        self.counts.resize(CLASSES)
        self.residual.resize(CLASSES)

    cdef double observe(self, Memo memo, Py_ssize_t label, int64_t rounds) except -1 nogil:
        # In regression `label` is 0 or 1, for the side of the prediction on which the target fell.
        cdef Py_ssize_t place, known = memo.forecast.size()
        cdef Py_ssize_t used = min(max(known, 2), <Py_ssize_t>CLASSES)
        cdef double* residual = self.residual.data()
        cdef double delay = max(rounds - memo.rounds, 0), window, errors, labels
        self.rounds += 1
        self.runs += label != self.last
        self.last = label
        self.delay += (delay - self.delay) / min(self.rounds, 64.0)
        window = self.delay + 1
        for place in range(CLASSES):
            residual[place] = place == label % CLASSES
            # The prior makes a first run count as one, though it is all that has been seen.
            residual[place] -= (self.counts[place] + PRIOR * (place < used) / used) / (
                self.rounds - 1 + PRIOR
            )
        self.counts[label % CLASSES] += 1
        errors = labels = correlation_time(&self.series[1, 0], residual, window, self.rounds)
        if known > 1:
            for place in range(CLASSES):
                residual[place] = place == label % CLASSES
            for place in range(known):
                residual[place % CLASSES] -= memo.forecast[place]
            errors = correlation_time(&self.series[0, 0], residual, window, self.rounds)
        return min(max(min(errors, labels), 1.0), delay + 1)

    def state(self):
        counts = np.r_[self.rounds, self.delay, self.counts]
        runs = np.array([self.runs, self.last])
        return {"counts": counts, "series": np.array(self.series), "runs": runs}

    def restore(self, state):
        self.rounds, self.delay, *counts = saved_between(state, "counts", 0, 2**63, 2 + CLASSES)
        self.counts = counts
        self.runs, self.last = saved_between(state, "runs", 0, 2**63, 2)
        self.series = saved_between(state, "series", -1e100, 1e100, 2, SUMS + CLASSES)

"""What the loop measures of labels that come late."""

cimport cython

from stochad._core.base.cells cimport bits_of
from stochad._core.base.random cimport scramble
from stochad._core.base.extras cimport Extra

import warnings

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
        return {"counts": counts, "series": np.array(self.series)}

    def restore(self, state):
        self.rounds, self.delay, *counts = saved_between(state, "counts", 0, 2**63, 2 + CLASSES)
        self.counts = counts
        self.series = saved_between(state, "series", -1e100, 1e100, 2, SUMS + CLASSES)


cdef enum:
    SLOTS = 512
    STRIKES = 50
    PATIENCE = 100_000  # rounds, after which a predicted row is taken to have no label coming


cdef inline uint64_t fingerprint(vector[double]& row, ExtrasCursor extras) except 0:
    cdef uint64_t state = 0
    cdef Py_ssize_t index
    cdef const Extra* entries = extras.entries()
    for index in range(<Py_ssize_t>row.size()):
        state = (state ^ bits_of(row[index]) ^ (state >> 29)) * 0x9E3779B97F4A7C15ULL
    for index in range(extras.count()):
        state = scramble(state ^ entries[index].key ^ <uint64_t>hash(<object>entries[index].text))
    return scramble(state) | 1


@cython.final
cdef class LateWatch:
    """Warns once if rows keep being learned some rounds after they were predicted."""

    cdef int predicted(self, vector[double]& row, ExtrasCursor extras, int64_t rounds) except -1:
        cdef uint64_t mark = fingerprint(row, extras)
        cdef size_t slot = (mark >> 1) % SLOTS
        if self.rows.empty():
            self.rows.resize(SLOTS)
            self.asked.resize(SLOTS)
        if self.rows[slot] in (0, mark) or rounds - self.asked[slot] > PATIENCE:
            self.rows[slot], self.asked[slot] = mark, rounds
        return 0

    cdef int learning(self, vector[double]& row, ExtrasCursor extras, int64_t rounds) except -1:
        if self.rows.empty() or self.strikes < 0:
            return 0
        cdef uint64_t mark = fingerprint(row, extras)
        cdef size_t slot = (mark >> 1) % SLOTS
        if self.rows[slot] == mark:
            self.rows[slot] = 0
            self.strikes = self.strikes + 1 if self.asked[slot] < rounds else 0
        if self.strikes == STRIKES:
            self.strikes = -1
            warnings.warn(
                "labels are arriving after other rows have been learned, so the learner is scored "
                "on predictions that nobody received. Call decide(x) in place of predict(x), and "
                "pass its result to learn(x, y, decision=)",
                stacklevel=2,
            )
        return 0

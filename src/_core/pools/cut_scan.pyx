"""Exponential weights over one-cut hypotheses with many classes, by a scan of the cuts."""

from libc.math cimport INFINITY, exp, log

from stochad._core.pools.cells cimport ALL_CLASSES, NO_CLASS, CellPool
from stochad._core.pools.decay cimport Decay, decay

import numpy as np

from stochad._core.pools.cells import best_pieces

# The weights are remade from the losses before any two can have moved apart by exp(SCAN_DRIFT), and
# before rounding errors have had this many rounds to add up.
cdef double SCAN_DRIFT = 30
cdef Py_ssize_t ROUNDS_BETWEEN_REBUILDS = 1024
# The most weight that the cuts left out of the scan can have together.
cdef double SCAN_NEGLIGIBLE = 1e-12


cdef inline double least_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double least = INFINITY
    cdef Py_ssize_t index
    for index in range(count):
        least = min(least, values[index])
    return least


cdef inline double least_unlike(
    const double* below, const double* above, Py_ssize_t classes
) noexcept nogil:
    # The least below[a] + above[b] with a != b.
    cdef double least = INFINITY, least_below = INFINITY, least_above = INFINITY
    cdef Py_ssize_t label
    for label in range(classes):
        least = min(least, min(least_below + above[label], below[label] + least_above))
        least_below = min(least_below, below[label])
        least_above = min(least_above, above[label])
    return least


cdef inline double weigh(
    const Decay* rate, const double* losses, Py_ssize_t count, double scale, double* out
) noexcept nogil:
    cdef double least = least_of(losses, count), total = 0
    cdef Py_ssize_t index
    for index in range(count):
        out[index] = scale * decay(rate, losses[index] - least)
        total += out[index]
    return total


cdef class CutScan(CellPool):
    """Every class, and each cut with each two different classes.

    A hypothesis's weight is the product of a factor for each side of its cut, so a cut costs
    O(classes) in time and memory. Cuts that are far behind are left out until the next rebuild.
    """

    cdef double[:, :, ::1] sides      # by scanned cut, side (below, above) and class
    cdef double[:, ::1] side_sums
    cdef double[::1] constants
    cdef Py_ssize_t[::1] ranks        # each scanned cut's place in its column
    cdef Py_ssize_t[::1] scan_starts  # as `starts`, for the scanned cuts
    cdef double[::1] cut_losses       # each cut's least, at the last rebuild
    cdef double[::1] factors
    cdef double drift
    cdef Py_ssize_t rounds

    def __init__(self, width, classes, eta, features, starts, cuts):
        CellPool.__init__(self, width, classes, eta, features, starts, cuts, cutoff=200)
        self.sides = np.empty((len(cuts), 2, classes))
        self.side_sums = np.empty((len(cuts), 2))
        self.constants, self.factors = np.empty((2, classes))
        self.ranks = np.empty(len(cuts), dtype=np.intp)
        self.scan_starts = np.zeros(len(starts), dtype=np.intp)
        self.cut_losses = np.empty(len(cuts))
        self.round_cost = (1.0 + len(cuts)) * classes
        with nogil:
            self.rebuild()

    cdef double sum_sides(self) noexcept nogil:
        # Fill `sides` with losses, for every cut, and return the least loss of any hypothesis.
        cdef Py_ssize_t column, cut, label, first, stop, classes = self.classes
        cdef double least = least_of(&self.totals[0], classes)
        for column in range(self.columns):
            first = self.starts[column]
            stop = self.starts[column + 1]
            for label in range(classes):
                self.sides[first, 0, label] = self.losses[first + column, label]
                self.sides[stop - 1, 1, label] = self.losses[stop + column, label]
            for cut in range(first + 1, stop):
                for label in range(classes):
                    self.sides[cut, 0, label] = (
                        self.sides[cut - 1, 0, label] + self.losses[cut + column, label]
                    )
            for cut in range(stop - 2, first - 1, -1):
                for label in range(classes):
                    self.sides[cut, 1, label] = (
                        self.sides[cut + 1, 1, label] + self.losses[cut + column + 1, label]
                    )
            for cut in range(first, stop):
                self.cut_losses[cut] = least_unlike(
                    &self.sides[cut, 0, 0], &self.sides[cut, 1, 0], classes
                )
                least = min(least, self.cut_losses[cut])
        return least

    cdef int rebuild(self) except -1 nogil:
        cdef Py_ssize_t column, cut, label, kept = 0, classes = self.classes
        cdef double least = self.sum_sides(), lag
        cdef double reach = SCAN_DRIFT + log(
            (1.0 + self.cuts.shape[0]) * classes * classes / SCAN_NEGLIGIBLE
        )
        cdef const double* below
        cdef const double* above
        for label in range(classes):
            self.constants[label] = decay(&self.rate, self.totals[label] - least)
        for column in range(self.columns):
            for cut in range(self.starts[column], self.starts[column + 1]):
                if self.eta * (self.cut_losses[cut] - least) > reach:
                    continue
                below = &self.sides[cut, 0, 0]
                above = &self.sides[cut, 1, 0]
                lag = max(0.0, least_of(below, classes) + least_of(above, classes) - least)
                self.side_sums[kept, 0] = weigh(
                    &self.rate, below, classes, 1, &self.sides[kept, 0, 0]
                )
                self.side_sums[kept, 1] = weigh(
                    &self.rate, above, classes, decay(&self.rate, lag), &self.sides[kept, 1, 0]
                )
                self.ranks[kept] = cut - self.starts[column]
                kept += 1
            self.scan_starts[column + 1] = kept
        self.drift = 0
        self.rounds = 0
        return 0

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t column, cut, label, side, classes = self.classes
        cdef const double* here
        cdef const double* there
        cdef double others, total = 0
        for label in range(classes):
            out[label] = self.constants[label]
        for column in range(self.columns):
            for cut in range(self.scan_starts[column], self.scan_starts[column + 1]):
                side = self.ranks[cut] < cells[column]
                here = &self.sides[cut, side, 0]
                there = &self.sides[cut, 1 - side, 0]
                others = self.side_sums[cut, 1 - side]
                for label in range(classes):
                    out[label] += here[label] * (others - there[label])
        for label in range(classes):
            out[label] = max(out[label], 0.0)
            total += out[label]
        for label in range(classes):
            # Only a saved state whose totals disagree with its cells can leave no weight.
            out[label] = out[label] / total if total > 0 else 1.0 / classes
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t label, changed = self.record(cells, loss)
        cdef double least, spread = 0
        if changed == NO_CLASS:
            return 0
        least = least_of(&self.step[0], self.classes)
        for label in range(self.classes):
            spread = max(spread, self.step[label] - least)
        self.drift += self.eta * spread
        self.rounds += 1
        if self.drift > SCAN_DRIFT or self.rounds >= ROUNDS_BETWEEN_REBUILDS:
            return self.rebuild()
        if changed != ALL_CLASSES and self.step[changed] < 0:
            self.reward(cells, changed, exp(self.eta * spread))
            return 0
        for label in range(self.classes):
            self.factors[label] = decay(&self.rate, self.step[label] - least)
        self.multiply(cells)
        return 0

    cdef void reward(self, const Py_ssize_t* cells, Py_ssize_t label, double factor) noexcept nogil:
        # One weight grows, so the sums can follow it without cancellation.
        cdef Py_ssize_t column, cut, side
        cdef double before
        self.constants[label] *= factor
        for column in range(self.columns):
            for cut in range(self.scan_starts[column], self.scan_starts[column + 1]):
                side = self.ranks[cut] < cells[column]
                before = self.sides[cut, side, label]
                self.sides[cut, side, label] = before * factor
                self.side_sums[cut, side] += before * factor - before

    cdef void multiply(self, const Py_ssize_t* cells) noexcept nogil:
        cdef Py_ssize_t column, cut, label, side, classes = self.classes
        cdef const double* factors = &self.factors[0]
        cdef double* here
        cdef double total
        for label in range(classes):
            self.constants[label] *= factors[label]
        for column in range(self.columns):
            for cut in range(self.scan_starts[column], self.scan_starts[column + 1]):
                side = self.ranks[cut] < cells[column]
                here = &self.sides[cut, side, 0]
                total = 0
                for label in range(classes):
                    here[label] *= factors[label]
                    total += here[label]
                self.side_sums[cut, side] = total

    def best_loss(self):
        cdef Py_ssize_t column, first, last
        least = min(self.totals)
        for column in range(self.columns):
            first = self.starts[column] + column
            last = self.starts[column + 1] + column
            least = min(least, best_pieces(self.losses[first:last + 1], 1)[0])
        return self.shared + least

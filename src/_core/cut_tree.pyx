"""Exponential weights over one-cut hypotheses, in O(log cuts) a round."""

from libc.math cimport INFINITY

from stochad._core.cut_forest cimport CutForest, Ways
from stochad._core.decay cimport decay

import numpy as np

# The most weight that the trees left out of a query can have together.
cdef double NEGLIGIBLE = 1e-15


cdef class CutTree(CutForest):
    """The first `constants` classes, and each cut with each two different classes.

    If `oriented`, the lower class is always below the cut.
    """

    def __init__(self, width, classes, eta, features, starts, cuts, constants, oriented):
        self.constant_count, self.oriented = constants, oriented
        pairs = np.transpose(np.triu_indices(classes if len(cuts) else 2, 1))
        CutForest.__init__(self, width, classes, eta, features, starts, cuts, pairs)

    cdef double least_constant(self) noexcept nogil:
        cdef double least = INFINITY
        cdef Py_ssize_t label
        for label in range(self.constant_count):
            least = min(least, self.totals[label])
        return least

    cdef void weigh_roots(self) noexcept nogil:
        cdef double least = self.least_constant()
        cdef Py_ssize_t column, pair, label
        cdef Ways losses, sums
        for column in range(self.columns):
            for pair in range(self.pairs.shape[0]):
                least = min(least, self.lesser(self.root_losses(column, pair)))
        for column in range(self.columns):
            for pair in range(self.pairs.shape[0]):
                losses, sums = self.root_losses(column, pair), self.root_sums(column, pair)
                sums.forward *= decay(&self.rate, losses.forward - least)
                sums.backward *= 0 if self.oriented else decay(&self.rate, losses.backward - least)
                self.tops[column, pair, 0], self.tops[column, pair, 1] = sums.forward, sums.backward
        self.constants[:] = 0
        for label in range(self.constant_count):
            self.constants[label] = decay(&self.rate, self.totals[label] - least)

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef const Py_ssize_t* cells = self.locate(x)
        cdef Py_ssize_t column, pair, label, pairs = self.pairs.shape[0]
        cdef double forward, backward, floor, total = 0
        cdef Ways passed
        if self.cursor == 0:
            self.fetch_paths(cells)
        for label in range(self.classes):
            out[label] = self.constants[label]
            total += out[label]
        for column in range(self.columns):
            for pair in range(pairs):
                total += self.tops[column, pair, 0] + self.tops[column, pair, 1]
        floor = total * (NEGLIGIBLE / (1 + self.columns * pairs))
        for column in range(self.columns):
            for pair in range(pairs):
                forward, backward = self.tops[column, pair, 0], self.tops[column, pair, 1]
                if forward + backward > floor:
                    passed = self.passed(column, pair, cells[column])
                    out[self.pairs[pair, 0]] += passed.backward + max(0.0, forward - passed.forward)
                    out[self.pairs[pair, 1]] += passed.forward
                    out[self.pairs[pair, 1]] += max(0.0, backward - passed.backward)
        total = 0
        for label in range(self.classes):
            total += out[label]
        for label in range(self.classes):
            out[label] /= total
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        self.charge_trees(x, loss)
        return 0

    def best_loss(self):
        cdef double least = self.least_constant()
        cdef Py_ssize_t column, pair
        with nogil:
            for column in range(self.columns):
                for pair in range(self.pairs.shape[0]):
                    least = min(least, self.lesser(self.least_losses(column, pair)))
        return self.shared + least

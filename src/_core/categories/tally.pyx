"""Sums of the losses in each category, which give the loss of the best rule on one column."""

cimport cython
from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.base.arrays cimport doubles, integers, load_doubles, load_integers
from stochad._core.base.cells cimport is_category
from stochad._core.base.tally cimport Tally
from stochad._core.categories.index cimport CategoryIndex, key_of

import numpy as np

from stochad._base.saved import saved_between, saved_indices

cdef int32_t CATEGORIES = 1024   # the most in a column
cdef size_t MOST_SUMS = 2 ** 22  # in all columns together
MOST_CATEGORIES = CATEGORIES


@cython.final
cdef class CategoryTally(Tally):
    """A column's numbers and missing values together count as one more category.

    A column with too many categories is left out from then on.
    """

    cdef CategoryIndex index
    cdef vector[double] sums     # for each category in the index, laid out as `total` is
    cdef vector[int32_t] owners  # each category's column
    cdef vector[int32_t] counts  # each column's categories, or -1 if it is left out

    def __cinit__(self):
        self.index = CategoryIndex()

    cdef int record(self, const double* x) except -1 nogil:
        cdef Py_ssize_t column, place, output, stride = self.total.size()
        cdef uint64_t key
        for column in range(self.width):
            if not is_category(x[column]) or self.counts[column] < 0:
                continue
            key = key_of(column, x[column])
            place = self.index.find(key)
            if place < 0:
                if self.counts[column] == CATEGORIES or self.sums.size() >= MOST_SUMS:
                    self.counts[column] = -1
                    continue
                self.sums.resize(self.sums.size() + stride)
                self.owners.push_back(<int32_t>column)
                self.counts[column] += 1
                place = self.index.add(key)
            for output in range(stride):
                self.sums[place * stride + output] += self.excess[output]
        return 0

    cdef table(self):
        return doubles(self.sums).reshape(-1, 1 + self.outputs)

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        if outputs > self.outputs:
            table = self.table()
            load_doubles(self.sums, np.hstack([table, table[:, [0] * (outputs - self.outputs)]]))
        self.counts.resize(width)
        super().grow(width, outputs)

    def least_loss(self):
        """No rule that gives a class to each category of one column loses less."""
        sums = self.table()[:, 1:]
        owners = integers(self.owners)
        total = doubles(self.total)[1:]
        best = total.min()
        for column in np.flatnonzero(integers(self.counts) > 0):
            own = sums[owners == column]
            others = np.maximum(total - own.sum(axis=0), 0)
            best = min(best, own.min(axis=1).sum() + others.min())
        return self.least + float(best)

    def covered(self):
        """The places of the columns of categories that `least_loss` covers."""
        return np.flatnonzero(integers(self.counts) > 0).tolist()

    def left_out(self):
        """The places of those that it does not."""
        return np.flatnonzero(integers(self.counts) < 0).tolist()

    def state(self):
        return super().state() | {
            "keys": self.index.state(),
            "sums": self.table(),
            "owners": integers(self.owners),
            "counts": integers(self.counts),
        }

    def restore(self, state):
        super().restore(state)
        size = self.index.restore(state, "keys")
        load_doubles(self.sums, saved_between(state, "sums", 0, 1e300, size, 1 + self.outputs))
        load_integers(self.owners, saved_indices(state, "owners", 0, self.width, size))
        load_integers(self.counts, saved_indices(state, "counts", -1, CATEGORIES + 1, self.width))

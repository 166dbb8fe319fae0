"""The dense engine for grids that are evaluated in Python, a block of rows at a time."""

from libc.math cimport INFINITY, exp
from libc.stdint cimport int16_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from stochad._core.base.pool cimport Pool

import numpy as np

from stochad._base.saved import saved_array

cdef Py_ssize_t TABLE_CELLS = 1 << 22
cdef Py_ssize_t TABLE_ROWS = 4096

# Weights are remade from the losses before they can fall by more than exp(-FADE), so one that
# has underflowed is back long before it matters, and rounding cannot build up.
cdef double FADE = 64
cdef Py_ssize_t STALE_ROUNDS = 1024


cdef class TablePool(Pool):
    """`evaluate(rows)` gives a (size, len(rows)) table of outputs, already checked for range.

    `log_prior` has an entry for each hypothesis, which is -inf for one that has no weight.
    """

    cdef object evaluate
    cdef Py_ssize_t size
    cdef double[::1] losses
    cdef const double[::1] log_prior  # or None
    cdef vector[double] weights  # exp(-eta * loss), up to one factor
    cdef vector[double] factors
    cdef double faded
    cdef Py_ssize_t stale
    cdef const double[:, ::1] rows
    cdef const int16_t[:, ::1] table  # one line for each of `rows`
    cdef Py_ssize_t cursor, count

    def __init__(self, evaluate, Py_ssize_t size, width, outputs, eta, log_prior=None):
        super().__init__(width, outputs, eta)
        self.evaluate = evaluate
        self.size = size
        self.losses = np.zeros(size)
        self.log_prior = None if log_prior is None else np.reshape(log_prior, size)
        self.weights.resize(size)
        self.factors.resize(self.outputs)
        self.reweigh()

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        cdef Py_ssize_t kept = min(rows, self.count - self.cursor)
        cdef size_t length = kept * self.width * sizeof(double)
        if kept > 0 and memcmp(X, &self.rows[self.cursor, 0], length) == 0:
            return kept
        rows = min(rows, TABLE_ROWS, max(1, TABLE_CELLS // self.size))
        block = np.array(<double[:rows, :self.width]> <double*> X)
        block.flags.writeable = False
        table = np.ascontiguousarray(self.evaluate(block).T, dtype=np.int16)
        if table.shape != (rows, self.size):
            raise ValueError("the table does not fit the pool")
        self.table = table
        self.rows = block
        self.cursor = 0
        self.count = rows
        return rows

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        cdef const int16_t* line = &self.table[self.cursor, 0]
        cdef Py_ssize_t index
        cdef double total = 0
        for index in range(self.outputs):
            out[index] = 0
        for index in range(self.size):
            out[line[index]] += self.weights[index]
        for index in range(self.outputs):
            total += out[index]
        for index in range(self.outputs):
            out[index] /= total
        return 0

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        cdef const int16_t* line = &self.table[self.cursor, 0]
        cdef Py_ssize_t index
        cdef double largest = 0
        for index in range(self.outputs):
            self.factors[index] = exp(-self.eta * loss[index])
            largest = max(largest, loss[index])
        for index in range(self.size):
            self.losses[index] += loss[line[index]]
            self.weights[index] *= self.factors[line[index]]
        self.cursor += 1
        self.faded += self.eta * largest
        self.stale += 1
        if self.faded > FADE or self.stale == STALE_ROUNDS:
            self.reweigh()
        return 0

    cdef void reweigh(self) noexcept nogil:
        cdef Py_ssize_t index
        cdef double least = INFINITY, largest = -INFINITY
        for index in range(self.size):
            if self.log_prior is None or self.log_prior[index] > -INFINITY:
                least = min(least, self.losses[index])
        for index in range(self.size):
            self.weights[index] = -self.eta * max(self.losses[index] - least, 0.0)
            if self.log_prior is not None:
                self.weights[index] += self.log_prior[index]
            largest = max(largest, self.weights[index])
        for index in range(self.size):
            self.weights[index] = exp(self.weights[index] - largest)
        self.faded = 0
        self.stale = 0

    cdef bint restart(self) except -1:
        self.losses[:] = 0
        self.reweigh()
        return True

    def best_loss(self):
        return float(np.min(self.losses))

    def state(self):
        return {"losses": np.array(self.losses)}

    def restore(self, state):
        self.losses = saved_array(state, "losses", self.size)
        self.reweigh()

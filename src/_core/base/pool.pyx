"""The interface of every engine: exponential weights over a grid."""

from cpython.exc cimport PyErr_CheckSignals
from libcpp.vector cimport vector

from stochad._core.base.fields cimport Findings
from stochad._core.base.rows cimport RowReader, reader_of_numbers

import numpy as np

# Rows between checks for Ctrl-C.
cdef Py_ssize_t BLOCK = 256


cdef class Pool:
    """Exponential weights over a grid. A pool sees losses and never a label."""

    def __cinit__(self):
        self.share = 1

    def __init__(self, Py_ssize_t width, Py_ssize_t outputs, double eta):
        self.width = width
        self.outputs = outputs
        self.eta = eta

    cdef Py_ssize_t prepare(self, const double* X, Py_ssize_t rows) except -1:
        return rows

    cdef int mass(self, const double* x, double* out) except -1 nogil:
        raise NotImplementedError

    cdef int charge(self, const double* x, const double* loss) except -1 nogil:
        raise NotImplementedError

    cdef bint restart(self) except -1:
        return False

    cdef int play(
        self, const double* X, const double* losses, Py_ssize_t rows, double* out
    ) except -1 nogil:
        cdef Py_ssize_t row
        for row in range(rows):
            if out != NULL:
                self.mass(X + row * self.width, out + row * self.outputs)
            self.charge(X + row * self.width, losses + row * self.outputs)
        return 0

    def mass_at(self, const double[::1] x):
        """The weight on each output at one row."""
        if x.shape[0] != self.width:
            raise ValueError(f"the pool takes {self.width} features, not {x.shape[0]}")
        result = np.empty(self.outputs)
        cdef double[::1] out = result
        self.prepare(&x[0], 1)
        self.mass(&x[0], &out[0])
        return result

    def replay(self, const double[:, ::1] X, const double[:, ::1] losses, double[:, ::1] out=None):
        """Charge each row in turn, writing the mass before each charge to `out` if given."""
        cdef Py_ssize_t done = 0, rows, total = X.shape[0]
        cdef double* masses = NULL
        if X.shape[1] != self.width or (losses.shape[0], losses.shape[1]) != (total, self.outputs):
            raise ValueError("the rows and losses do not fit this pool")
        if out is not None and (out.shape[0], out.shape[1]) != (total, self.outputs):
            raise ValueError("`out` must have the shape of the losses")
        while done < total:
            rows = self.prepare(&X[done, 0], min(BLOCK, total - done))
            if out is not None:
                masses = &out[done, 0]
            with nogil:
                self.play(&X[done, 0], &losses[done, 0], rows, masses)
            done += rows
            PyErr_CheckSignals()

    def best_loss(self):
        """The least total loss of any hypothesis, exactly."""
        raise NotImplementedError

    def state(self):
        """The losses so far, in terms of the grid and not of this engine."""
        raise NotImplementedError

    def restore(self, state):
        """Load `state`, from any engine on the same grid, into a new pool."""
        raise NotImplementedError


cdef class PoolCalls:
    """A pool's two calls, for one row at a time. Each declines what it cannot read quickly."""

    cdef readonly Pool pool
    cdef RowReader reader, loss_reader
    cdef Findings findings
    cdef vector[double] row, values

    def __init__(self, Pool pool not None):
        self.pool = pool
        self.findings = Findings(False, False)
        self.reader = reader_of_numbers(pool.width)
        self.loss_reader = reader_of_numbers(pool.outputs)
        self.row.resize(pool.width)
        self.values.resize(pool.outputs)

    cdef bint read(self, RowReader reader, x, double* out) except -1:
        self.findings.restart(False)
        return type(x) is not dict and reader.read(x, out, self.findings)

    def mass(self, x):
        if not self.read(self.reader, x, self.row.data()):
            return None
        self.pool.prepare(self.row.data(), 1)
        self.pool.mass(self.row.data(), self.values.data())
        return np.array(self.values)

    def charge(self, x, losses):
        if not (
            self.read(self.reader, x, self.row.data())
            and self.read(self.loss_reader, losses, self.values.data())
        ):
            return False
        for loss in self.values:
            if not 0 <= loss <= 1e100:
                return False
        self.pool.prepare(self.row.data(), 1)
        self.pool.charge(self.row.data(), self.values.data())
        return True
